"""Makes the JobSet of a TrainJob from its runtime, as Kubeflow Trainer's controller does."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

from kubesched_scheduler.manifests import training, workloads
from kubesched_scheduler.manifests.checking import Checker
from kubesched_scheduler.manifests.defaults import Manifest
from kubesched_scheduler.manifests.documents import ItemType
from kubesched_scheduler.manifests.entries import Address, Entry
from kubesched_scheduler.manifests.notes import Notes
from kubesched_scheduler.manifests.problems import quote
from kubesched_scheduler.manifests.schema import declare

_GROUP = "trainer.kubeflow.org"
TRAIN_JOB = f"TrainJob.{_GROUP}"
_FOR_ALL, _FOR_A_NAMESPACE = f"ClusterTrainingRuntime.{_GROUP}", f"TrainingRuntime.{_GROUP}"
RUNTIMES = _FOR_ALL, _FOR_A_NAMESPACE
_JOB_SET = ItemType("jobset.x-k8s.io/v1alpha2", "JobSet")
_STEP = f"{_GROUP}/trainjob-ancestor-step"
_REPLACED_BY_PATCHES = "podTemplateOverrides", "podSpecOverrides", "labels", "annotations"
_SCHEMA = declare(
    Whole={"metadata": "ObjectMeta", "spec": "Spec"},
    Spec={
        "mlPolicy": "Policy",
        "runtimePatches": "list Patch",
        "suspend": "bool",
        "trainer": "Trainer",
    },
    Policy={"numNodes": "count", "mpi": "Mpi"},
    Mpi={"runLauncherAsNode": "bool"},
    Trainer={"image": "string", "numNodes": "count", "resourcesPerNode": "ResourceRequirements"},
    Patch={"trainingRuntimeSpec": "RuntimePatch"},
    RuntimePatch={"template": "Template"},
    Template={"metadata": "ObjectMeta", "spec": "Parts"},
    Parts={"replicatedJobs": "list Part"},
    Part={"name": "string", "template": "JobPatch"},
    JobPatch={"metadata": "ObjectMeta", "spec": "JobSpecPatch"},
    JobSpecPatch={"template": "PodPatch"},
    PodPatch={"metadata": "ObjectMeta", "spec": "PodSpec"},
)


class Runtimes:
    def __init__(self, notes: Notes, namespace: str) -> None:
        self._notes, self._namespace = notes, namespace
        self._found: dict[Address, Entry] = {}

    def add(self, entry: Entry) -> None:
        self._found[self._address(entry.kind, entry, entry.address.name)] = entry

    def job_set(self, job: Entry) -> Entry | None:
        """Return the JobSet, at the TrainJob's place in its file, or warn that there is none."""
        kind = job.text("spec", "runtimeRef", "kind") or "ClusterTrainingRuntime"
        name = job.text("spec", "runtimeRef", "name")
        runtime = self._found.get(self._address(f"{kind}.{_GROUP}", job, name))
        own = self._checked(job)
        old = next(filter((job.value.get("spec") or {}).get, _REPLACED_BY_PATCHES), None)
        if runtime is None or old:
            fix = f"add the output of kubectl get {kind.lower()} {name} -o yaml"
            why = f"the input lacks its {kind} {quote(name)}: {fix}"
            why = f"spec.{old} is not read: write it as runtimePatches" if runtime else why
            left_out = f"the pods of {quote(job.address.name)} are left out, as {why}"
            self._notes.add(why, job.document.where(*job.path), left_out)
            return None
        spec, policies = own["spec"], self._checked(runtime).get("spec", {})
        made = self._template(runtime)
        for patch in spec.get("runtimePatches", ()):
            made = _merged(made, patch.get("trainingRuntimeSpec", {}).get("template", {}))
        for part in made["spec"]["replicatedJobs"]:
            _fill(part, policies.get("mlPolicy"), spec.get("trainer", {}))
        # Our own annotations, such as a duration, are written on the TrainJob.
        metadata = _merged(made.get("metadata"), own.get("metadata", {}))
        made["spec"]["suspend"] = spec.get("suspend", False)
        return _as_job_set(job, made | {"metadata": metadata, "status": job.value.get("status")})

    def _template(self, runtime: Entry) -> Manifest:
        """Check the template where it stands, so that an error names its line."""
        template = (runtime.value.get("spec") or {}).get("template")
        value = deepcopy(template) if isinstance(template, dict) else {}
        there = replace(runtime, path=(*runtime.path, "spec", "template"))
        named = _as_job_set(there, value | {"metadata": {"name": runtime.address.name}})
        with self._notes.checking(runtime.document) as checker:
            workloads.read_workload(checker, named, 0)
        return value

    def _checked(self, entry: Entry) -> Manifest:
        with self._notes.checking(entry.document):
            return Checker(_SCHEMA).message("Whole", entry.value, entry.path)

    def _address(self, kind: str, beside: Entry, name: str) -> Address:
        namespace = beside.text("metadata", "namespace") or self._namespace
        return Address(kind, "" if kind == _FOR_ALL else namespace, name)


def _as_job_set(place: Entry, value: Manifest) -> Entry:
    return replace(place, value=value, stated=_JOB_SET, kind=training.JOB_SET)


def _fill(part: Manifest, policy: Manifest | None, trainer: Manifest) -> None:
    """Give one replicated Job its number of pods, and its main container what the TrainJob says."""
    template = part.get("template") or {}
    job = template.get("spec") or {}
    trains = ((template.get("metadata") or {}).get("labels") or {}).get(_STEP) == "trainer"
    mpi, is_node = (policy or {}).get("mpi"), part.get("name") == "node"
    shares = bool(mpi and mpi.get("runLauncherAsNode"))
    count = policy.get("numNodes", 1) if trains and policy is not None else job.get("parallelism")
    if "numNodes" in trainer and (trains if mpi is None else is_node):
        count = max(trainer["numNodes"] - 1, 1) if shares else trainer["numNodes"]
    job["parallelism"] = job["completions"] = 1 if count is None else count
    changes = {"image": trainer["image"]} if trains and "image" in trainer else {}
    if (trains and policy is not None) or (shares and is_node):
        changes["resources"] = trainer.get("resourcesPerNode", {})
    if trains:
        part["replicas"] = 1
    for each in ((job.get("template") or {}).get("spec") or {}).get("containers") or ():
        if each.get("name") == "node":
            each |= _merged(each, changes)


def _merged(base: Any, patch: Any) -> Any:
    """Apply a strategic merge patch, in which lists of named things merge by name."""
    if isinstance(base, dict) and isinstance(patch, dict):
        return base | {key: _merged(base.get(key), value) for key, value in patch.items()}
    lists = isinstance(base, list) and isinstance(patch, list)
    if lists and all(isinstance(each, dict) and "name" in each for each in (*base, *patch)):
        return list(_merged(*({x["name"]: x for x in side} for side in (base, patch))).values())
    return patch
