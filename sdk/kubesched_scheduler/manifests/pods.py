"""The pods of a file: those that it holds, and those that its workloads would start.

A pod from a cluster is encoded as soon as it is read. Any other must wait for the end of the
input, where its PriorityClass may stand, and waits marshalled: as dicts it is ten times the size.
"""

import marshal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from kubesched._internal import InputError
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests import limits, training, workloads
from kubesched_scheduler.manifests.admission import Admission, was_admitted
from kubesched_scheduler.manifests.defaults import Manifest
from kubesched_scheduler.manifests.entries import Address, Entry
from kubesched_scheduler.manifests.implied import Implied
from kubesched_scheduler.manifests.notes import Notes
from kubesched_scheduler.manifests.objects import derived_uid, encoded, identify
from kubesched_scheduler.manifests.problems import quote
from kubesched_scheduler.manifests.workloads import Workload


class _Found(NamedTuple):
    line: int
    address: Address
    body: ApiObject | bytes | Workload


class Pods:
    def __init__(self, file: str, notes: Notes, uids: dict[str, Address], implied: Implied) -> None:
        self._file, self._notes, self._uids, self._implied = file, notes, uids, implied
        self._found: deque[_Found] = deque()
        self._owners_of_pods: set[Address] = set()
        self._workloads: dict[Address, list[Address]] = {}
        """Each with its owners."""
        self._job_sets: set[Address] = set()
        self._unknown: dict[Address, int] = {}
        self._bounds: dict[Address, workloads.Bounds] = {}

    def __len__(self) -> int:
        return len(self._found)

    def add_pod(self, entry: Entry, pod: Manifest) -> None:
        metadata = pod["metadata"]
        address = Address("Pod", metadata["namespace"], metadata["name"])
        # The scheduler drops them as a pod arrives.
        metadata.pop("managedFields", None)
        # Renamed copies of one dumped pod share its uid, by which the scheduler tells pods apart.
        if self._uids.setdefault(metadata["uid"], address) != address:
            metadata["uid"] = derived_uid(pod)
        self._owners_of_pods.update(entry.owners)
        if name := metadata.get("labels", {}).get(training.JOB_SET_LABEL):
            self._job_sets.add(Address(training.JOB_SET, address.namespace, name))
        self._implied.add_pod(pod)
        if not (stored := was_admitted(entry)):
            self._implied.add_ephemeral_claims(pod)
        done = stored and "priority" in pod["spec"]
        body = encoded(pod) if done else marshal.dumps((pod, stored))
        self._found.append(_Found(entry.line, address, body))

    def add_workload(self, entry: Entry, workload: Workload) -> None:
        address = entry.address._replace(name=workload.name)
        self._workloads[address] = entry.owners
        self._found.append(_Found(entry.line, address, workload))

    def add_autoscaler(self, entry: Entry) -> None:
        kind, name = (entry.text("spec", "scaleTargetRef", key) for key in ("kind", "name"))
        self._bounds[Address(kind, entry.address.namespace, name)] = workloads.read_bounds(entry)

    def add_unknown(self, entry: Entry) -> None:
        """An object whose controller is not known here, but which seems to start pods."""
        self._unknown[entry.address] = entry.line

    def has_job_set(self, namesake: Address) -> bool:
        """Return whether the file has a JobSet with this name and namespace, or any of its pods."""
        address = namesake._replace(kind=training.JOB_SET)
        return address in self._workloads or address in self._job_sets

    def finish(
        self, admission: Admission, replicas: workloads.Replicas, nodes: list[ApiObject] | None
    ) -> Iterator[ApiObject]:
        """Yield the pods in order, and let go of what was kept for each."""
        self._warn_of_unknown()
        standing = self._standing_alone()
        counted = self._replicas(standing, nodes, replicas) if replicas else {}
        # A pod keeps its name when a workload has the same one.
        taken = {found.address for found in self._found} if standing else set()
        while self._found:
            line, address, body = self._found.popleft()
            if isinstance(body, ApiObject):
                yield body
            elif isinstance(body, bytes):
                pod, stored = marshal.loads(body)
                yield self._noting(line, pod, admission.prioritize if stored else admission.admit)
            elif address in standing:
                for replica in counted.get(address, workloads.samples(body)):
                    pod = workloads.make_pod(body, replica)
                    _name(pod, body.kind, taken)
                    self._implied.add_replica(body, pod)
                    self._implied.add_ephemeral_claims(pod)
                    yield self._noting(line, pod, admission.admit)

    def _noting(
        self, line: int, pod: Manifest, admit: Callable[[Manifest], list[str]]
    ) -> ApiObject:
        for problem in admit(pod):
            self._notes.add(problem, f"{self._file}:{line}", problem)
        return encoded(pod)

    def _standing_alone(self) -> set[Address]:
        """The workloads that nothing else in the file stands for.

        `kubectl get all` lists a Deployment, its ReplicaSets and their pods. Then only the pods
        count; without them, only the Deployment does.
        """
        covered: set[Address] = set()
        level = self._owners_of_pods
        while level := level - covered:
            covered |= level
            level = {owner for address in level for owner in self._workloads.get(address, ())}
        return {
            address
            for address, owners in self._workloads.items()
            if address not in covered and self._workloads.keys().isdisjoint(owners)
        }

    def _replicas(
        self, standing: set[Address], nodes: list[ApiObject] | None, which: workloads.Replicas
    ) -> dict[Address, Sequence[workloads.Replica | None]]:
        views = None if nodes is None else [node.view for node in nodes]
        total = 0
        counted: dict[Address, Sequence[workloads.Replica | None]] = {}
        for line, address, body in self._found:
            if isinstance(body, Workload) and address in standing:
                bounds = self._bounds.get(address, workloads.UNBOUNDED)
                counted[address] = workloads.wanted_replicas(body, views, bounds, which)
                total += len(counted[address])
                if total > limits.MAX_REPLICAS:
                    raise InputError(
                        f"{self._file}:{line}: the workloads have more than "
                        f"{limits.MAX_REPLICAS:,} replicas, which is the limit: ask for fewer"
                    )
        return counted

    def _warn_of_unknown(self) -> None:
        owners = self._owners_of_pods.union(*self._workloads.values())
        for address, line in self._unknown.items():
            if address not in owners:
                self._notes.add(
                    address.kind,
                    f"{self._file}:{line}",
                    f"the pods of {quote(address.name)} are left out, as kubesched does not know "
                    f"what this {quote(address.kind)} starts: write one as a Pod or a Deployment",
                )


def _name(pod: Manifest, kind: str, taken: set[Address]) -> None:
    metadata = pod["metadata"]
    while (address := Address("Pod", metadata["namespace"], metadata["name"])) in taken:
        metadata["name"] += f"-{kind.lower()}"
    taken.add(address)
    identify(pod, ())
