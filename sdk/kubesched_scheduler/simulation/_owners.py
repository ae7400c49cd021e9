"""The workloads of a file, and what each says about its pods."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from kubesched import Pod
from kubesched._internal import InputError
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests import training
from kubesched_scheduler.manifests.defaults import Manifest
from kubesched_scheduler.manifests.objects import Warn
from kubesched_scheduler.manifests.problems import FieldError, format_path, quote
from kubesched_scheduler.manifests.workloads import read_fields
from kubesched_scheduler.simulation._pods import JOB_LABEL
from kubesched_scheduler.simulation._rules import JobRules, rules_of

# The workloads that own a pod's own controller. They name that controller NAME-SUFFIX.
_PARENTS = {"ReplicaSet": ("Deployment", "Rollout"), "Job": ("CronJob",)}
_TRAINING = {kind.partition(".")[0] for kind in training.KINDS}
_WORKLOADS = {
    *("CronJob", "DaemonSet", "Deployment", "Job"),
    *("ReplicaSet", "ReplicationController", "Rollout", "StatefulSet"),
    *_TRAINING,
}


class _Address(NamedTuple):
    kind: str
    namespace: str
    name: str


class Lineage(NamedTuple):
    """What a pod has from its workloads."""

    annotations: list[Manifest]
    """Those of each workload, the nearest first."""
    rules: JobRules | None
    is_training: bool
    """Whether it is part of a JobSet or a Kubeflow job whose pods start together."""
    has_rounds: bool
    """Whether its Job has more completions than it runs at once."""


def job_of(pod: Pod) -> str:
    labels = pod.metadata.labels
    keys = training.JOB_SET_LABEL, training.KUBEFLOW_LABEL, JOB_LABEL
    return next(filter(None, map(labels.get, keys)), "")


class Owners:
    def __init__(self, file: str, objects: Iterable[ApiObject], warn: Warn) -> None:
        self._file, self._warn = file, warn
        self._data = {
            _Address(each.kind, each.namespace or "default", each.name): each.data
            for each in objects
            if each.kind in _WORKLOADS
        }
        self._lineages: dict[tuple[_Address, ...], Lineage] = {}
        self._warned: set[str] = set()

    def lineage(self, pod: Pod) -> Lineage:
        namespace, labels = pod.metadata.namespace, pod.metadata.labels
        key = tuple(_Address(x.kind, namespace, x.name) for x in pod.metadata.owner_references)
        if key not in self._lineages:
            job_set = _Address("JobSet", namespace, labels.get(training.JOB_SET_LABEL, ""))
            owners = {each: self._read(each) for each in (*self._chain(key), job_set)}
            found = {address.kind: fields for address, fields in owners.items() if fields}
            part = labels.get(training.REPLICATED_JOB_LABEL, "")
            self._lineages[key] = self._lineage(found, part)
        return self._lineages[key]

    def _chain(self, owners: Iterable[_Address]) -> Iterator[_Address]:
        for owner in owners:
            yield owner
            # A dump's Job called train-1 does not belong to a CronJob called train.
            own = self._read(owner) if owner.kind == "Job" else None
            if not own or own["metadata"].get("ownerReferences"):
                parent = owner.name.rpartition("-")[0]
                for kind in _PARENTS.get(owner.kind, ()):
                    yield _Address(kind, owner.namespace, parent)

    def _read(self, address: _Address) -> Manifest | None:
        if address not in self._data:
            return None
        try:
            value: Any = json.loads(self._data[address])
            fields = read_fields(value)
        except FieldError as error:
            place = f"{address.kind} {quote(address.name)}: {format_path(error.path)}"
            raise InputError(f"{self._file}: {place}: {error}") from error
        return fields | {"elastic": "elasticPolicy" in (value.get("spec") or {})}

    def _lineage(self, found: dict[str, Manifest], part: str) -> Lineage:
        job_set = found.get("JobSet", {}).get("spec", {})
        parts = job_set.get("replicatedJobs", ())
        template = next((x.get("template", {}) for x in parts if x.get("name") == part), None)
        cron = found.get("CronJob", {}).get("spec", {}).get("jobTemplate")
        holders = [each for each in (template, *found.values()) if each]
        annotations = [each.get("metadata", {}).get("annotations", {}) for each in holders]
        ordered = job_set.get("startupPolicy", {}).get("startupPolicyOrder") == "InOrder"
        if staged := ordered or any(each.get("dependsOn") for each in parts):
            self._warn_of_stages(found["JobSet"]["metadata"].get("name", ""))
        is_training = any(k in _TRAINING and not x["elastic"] for k, x in found.items())
        if not (job := found.get("Job") or template or cron):
            return Lineage(annotations, None, is_training, False)
        spec, dumped = job.get("spec", {}), any(x.get("status") for x in found.values())
        specs = [each.get("template", {}).get("spec", {}) for each in parts] or [spec]
        has_rounds = any(x.get("completions", 0) > x.get("parallelism", 1) for x in specs)
        rules = rules_of(spec, dumped=dumped, job_set=job_set, part=part)
        return Lineage(annotations, rules, is_training and not (staged or has_rounds), has_rounds)

    def _warn_of_stages(self, name: str) -> None:
        if name not in self._warned:
            self._warned.add(name)
            self._warn(
                f"{self._file}: the Jobs of the JobSet {quote(name)} all arrive with it here, and"
                " not in its order; to delay one, give its template a later kubesched.io/arrival"
            )
