"""The workloads with several kinds of pod: JobSet, and the jobs of Kubeflow's training operator."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from kubesched_scheduler.manifests import scalars
from kubesched_scheduler.manifests.defaults import Manifest
from kubesched_scheduler.manifests.entries import Entry
from kubesched_scheduler.manifests.objects import controller_reference
from kubesched_scheduler.manifests.problems import FieldError, FieldPath

JOB_SET = "JobSet.jobset.x-k8s.io"
JOB_SET_LABEL = "jobset.sigs.k8s.io/jobset-name"
REPLICATED_JOB_LABEL = "jobset.sigs.k8s.io/replicatedjob-name"
KUBEFLOW_LABEL = "training.kubeflow.org/job-name"

_REPLICA_SPECS = {
    "JAXJob.kubeflow.org": "jaxReplicaSpecs",
    "MPIJob.kubeflow.org": "mpiReplicaSpecs",
    "PaddleJob.kubeflow.org": "paddleReplicaSpecs",
    "PyTorchJob.kubeflow.org": "pytorchReplicaSpecs",
    "TFJob.kubeflow.org": "tfReplicaSpecs",
    "XGBoostJob.kubeflow.org": "xgbReplicaSpecs",
}
KINDS = {JOB_SET, *_REPLICA_SPECS}
_JOB_KEY = "jobset.sigs.k8s.io/job-key"
_EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Part(NamedTuple):
    """One kind of pod, described as a workload of Kubernetes' own."""

    kind: str
    name: str
    spec: Manifest
    copies: int
    holder: object
    """Unchecked. It stands at `path`, and the keys `to_template` lead on to the pod template."""
    path: FieldPath
    to_template: tuple[str, ...]
    annotations: Manifest
    """What the pods inherit."""


def parts(entry: Entry, spec: Manifest) -> list[Part]:
    """`spec` is the entry's own, checked."""
    key = _REPLICA_SPECS.get(entry.kind, "replicatedJobs")
    path, given = (*entry.path, "spec", key), (entry.value.get("spec") or {}).get(key)
    if not given:
        raise FieldError(path, f"missing: a {entry.stated.kind} needs at least one pod template")
    if entry.kind != JOB_SET:
        return list(_replica_types(given, path))
    found = []
    for index, checked in enumerate(spec[key]):
        template = checked.get("template", {})
        stated = template.get("metadata", {}).get("annotations", {}).get(_EXCLUSIVE)
        topology = stated or entry.text("metadata", "annotations", _EXCLUSIVE)
        job = {"completionMode": "Indexed"} | template.get("spec", {})
        where = given[index], (*path, index), ("template", "spec", "template")
        name, copies = checked.get("name", ""), checked.get("replicas", 1)
        found.append(
            Part("Job", name, job, copies, *where, {_EXCLUSIVE: topology} if topology else {})
        )
    return found


def _replica_types(given: object, path: FieldPath) -> Iterator[Part]:
    for name, holder in scalars.as_mapping(given, path).items():
        here = (*path, name)
        stated = scalars.as_mapping(holder, here).get("replicas")
        count = 1 if stated is None else scalars.CHECKS["count"](stated, (*here, "replicas"))
        spec = {"replicas": count}
        yield Part("PodTemplate", str(name).lower(), spec, 1, holder, here, ("template",), {})


def label_for_job_set(
    pod: Manifest, name: str, part: str, own: tuple[int, int], overall: tuple[int, int]
) -> None:
    """`own` and `overall` are the Job's index and the number of Jobs, in its part and in all."""
    metadata = pod["metadata"]
    job = f"{metadata['namespace']}/{name}-{part}-{own[0]}"
    key = hashlib.sha1(job.encode(), usedforsecurity=False).hexdigest()
    numbers = {
        **dict(zip(("job-index", "replicatedjob-replicas"), own, strict=True)),
        **dict(zip(("job-global-index", "global-replicas"), overall, strict=True)),
        "restart-attempt": 0,
    }
    marks = {JOB_SET_LABEL: name, REPLICATED_JOB_LABEL: part, _JOB_KEY: key}
    marks |= {f"jobset.sigs.k8s.io/{word}": str(number) for word, number in numbers.items()}
    metadata["labels"] |= marks
    metadata["annotations"] |= marks
    if topology := metadata["annotations"].get(_EXCLUSIVE):
        # JobSet gives these terms to a Job's first pod, and sends the others to that pod's domain.
        same = [{"key": _JOB_KEY, "operator": "In", "values": [key]}]
        other = [{"key": _JOB_KEY, "operator": "Exists"}, same[0] | {"operator": "NotIn"}]
        for side, expressions in (("podAffinity", same), ("podAntiAffinity", other)):
            terms = pod["spec"].setdefault("affinity", {}).setdefault(side, {})
            term = {"labelSelector": {"matchExpressions": expressions}, "namespaceSelector": {}}
            terms.setdefault(_REQUIRED, []).append(term | {"topologyKey": topology})


def label_for_kubeflow(
    pod: Manifest, kind: str, name: str, uid: str, part: str, index: int
) -> None:
    metadata, kind = pod["metadata"], kind.partition(".")[0]
    metadata["labels"] |= {
        KUBEFLOW_LABEL: name,
        "training.kubeflow.org/operator-name": f"{kind.lower()}-controller",
        "training.kubeflow.org/replica-type": part,
        "training.kubeflow.org/replica-index": str(index),
    }
    owner = controller_reference(kind, name, metadata["namespace"])
    metadata["ownerReferences"] = [
        owner | {"apiVersion": "kubeflow.org/v1", "uid": uid or owner["uid"]}
    ]
