"""The nodes, pods and other objects of files. Each file is read once, an object at a time."""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from kubesched._internal import InputError
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests import admission, train_jobs, workloads
from kubesched_scheduler.manifests.defaults import Manifest
from kubesched_scheduler.manifests.entries import Address, Entry, find_entries
from kubesched_scheduler.manifests.implied import Implied
from kubesched_scheduler.manifests.notes import Notes, Progress
from kubesched_scheduler.manifests.objects import (
    Kind,
    Warn,
    check_object,
    encoded,
    identify,
    print_warning,
)
from kubesched_scheduler.manifests.others import NAMESPACED, Others
from kubesched_scheduler.manifests.pods import Pods
from kubesched_scheduler.manifests.problems import quote
from kubesched_scheduler.manifests.reading import read_documents
from kubesched_scheduler.manifests.text import STANDARD_INPUT, Source, open_text, source_name

_Wanted = Literal["nodes", "any nodes", "pods", "bound pods", "objects"]


class Inputs(NamedTuple):
    nodes: list[ApiObject]
    pods: list[ApiObject]
    existing: list[ApiObject]
    """The pods with a node that only the file of nodes has."""
    objects: list[ApiObject]
    """Every other object of both files, and those that a cluster would make for the pods."""


def load_inputs(
    nodes: Source,
    pods: Source | None,
    *,
    replicas: workloads.Replicas = False,
    namespace: str | None = None,
    warn: Warn = print_warning,
    progress: Progress | None = None,
) -> Inputs:
    """Read the two files, which may be one. The path "-" is standard input.

    Without `pods`, only the cluster that the file of nodes describes is read.
    With `replicas`, a workload gives as many pods as its controller starts, and otherwise one.
    Objects that state no namespace are put in `namespace`, or else in "default".
    """
    with _loading(warn, progress, namespace) as load:
        wanted: Pods | None
        if pods is not None and _same_file(nodes, pods):
            bound, wanted = None, load.read(pods, "nodes", "pods", "objects")
        else:
            bound = load.read(nodes, "nodes", "bound pods", "objects")
            wanted = None if pods is None else load.read(pods, "pods", "objects")
        found = load.finish(wanted, replicas, load.nodes) if wanted else []
        existing = load.finish(bound) if bound else []
        given = {pod.address for pod in found} if existing else ()
        existing = [pod for pod in existing if pod.address not in given]
        return Inputs(load.nodes, found, existing, load.others.finish(load.implied.objects()))


def load_nodes(path: Source, *, warn: Warn = print_warning) -> list[ApiObject]:
    """Read a file's nodes, in order."""
    with _loading(warn) as load:
        load.read(path, "nodes")
        return load.nodes


def load_pods(
    path: Source, *, replicas: bool = False, warn: Warn = print_warning
) -> list[ApiObject]:
    """Read a file's pods, in order. A DaemonSet's replicas are one for each of the file's nodes."""
    with _loading(warn) as load:
        pods = load.read(path, "pods", "any nodes") if replicas else load.read(path, "pods")
        return load.finish(pods, replicas, load.nodes or None)


def load_objects(path: Source, *, warn: Warn = print_warning) -> list[ApiObject]:
    """Read what a file has besides pods and nodes."""
    with _loading(warn) as load:
        load.read(path, "objects")
        return load.others.finish()


def _same_file(first: Source, second: Source) -> bool:
    names = os.fspath(first), os.fspath(second)
    if STANDARD_INPUT not in names:
        with suppress(OSError):
            return Path(first).samefile(second)
    return names[0] == names[1]


@contextmanager
def _loading(
    warn: Warn, progress: Progress | None = None, namespace: str | None = None
) -> Iterator["_Load"]:
    notes = Notes(progress)
    try:
        yield _Load(notes, namespace)
    finally:
        # An unknown field often explains an error: "nmae" comes with a missing name.
        notes.report(warn)


class _Load:
    def __init__(self, notes: Notes, namespace: str | None) -> None:
        self.nodes: list[ApiObject] = []
        self.others = Others(namespace or "default")
        self.implied = Implied()
        self._namespace = namespace
        self._notes = notes
        self._admission = admission.Admission()
        self._runtimes = train_jobs.Runtimes(notes, namespace or "default")
        self._train_jobs: list[Entry] = []
        """They wait for the end of their file, where their runtime may stand."""
        self._uids: dict[str, Address] = {}
        # The line of each node, pod and workload of the file being read.
        self._lines: dict[Address, int] = {}

    def read(self, path: Source, *wanted: _Wanted) -> Pods:
        pods = Pods(source_name(path), self._notes, self._uids, self.implied)
        kinds: Counter[str] = Counter()
        empty = True
        with open_text(path) as text:
            for document in read_documents(text, split=True):
                empty = False
                document.refuse_flaws(only_hiding=True)
                for entry in find_entries(document):
                    if hooks := _helm_hooks_outside_install(entry):
                        self._notes.add(
                            hooks,
                            f"{text.name}:{entry.line}",
                            f"the {entry.kind} {quote(entry.address.name)} is left out, because "
                            f"Helm creates it only for the hook {quote(hooks)}",
                        )
                        continue
                    kinds[entry.kind] += 1
                    self._add(self._in_namespace(entry), wanted, pods)
                share = f" ({text.share_read:.0%})" if text.size else ""
                self._notes.tick(f"Read {kinds.total():,} objects of {text.name}{share}")
        for job in self._train_jobs:
            if not pods.has_job_set(job.address) and (made := self._runtimes.job_set(job)):
                self._add(self._in_namespace(made), wanted, pods)
        self._train_jobs.clear()
        self._lines.clear()
        # An empty list is what kubectl prints when there are none; an empty file, a failed command.
        if kinds or empty:
            for kind, found in (("Node", self.nodes), ("Pod", pods)):
                if f"{kind.lower()}s" in wanted and not found:
                    raise _nothing_found(text.name, kind, kinds)
        return pods

    def finish(
        self, pods: Pods, replicas: workloads.Replicas = False, nodes: list[ApiObject] | None = None
    ) -> list[ApiObject]:
        finished = []
        for pod in pods.finish(self._admission, replicas, nodes):
            finished.append(pod)
            self._notes.tick(f"Prepared {len(finished):,} pods")
        return finished

    def _in_namespace(self, entry: Entry) -> Entry:
        metadata = entry.value.get("metadata")
        lacking = isinstance(metadata, dict) and not metadata.get("namespace")
        if (
            self._namespace
            and lacking
            and (entry.kind in NAMESPACED or workloads.has_template(entry))
        ):
            metadata = entry.value["metadata"] | {"namespace": self._namespace}
            return replace(entry, value={**entry.value, "metadata": metadata})
        return entry

    def _add(self, entry: Entry, wanted: Collection[_Wanted], pods: Pods) -> None:
        if entry.kind == "Node":
            if "nodes" in wanted or "any nodes" in wanted:
                self.nodes.append(encoded(self._checked(entry, "Node", len(self.nodes))))
        elif entry.kind == "Pod":
            if "pods" in wanted or ("bound pods" in wanted and entry.text("spec", "nodeName")):
                pods.add_pod(entry, self._checked(entry, "Pod", len(pods)))
        else:
            if entry.kind in train_jobs.RUNTIMES:
                self._runtimes.add(entry)
            elif "pods" in wanted or ("bound pods" in wanted and entry.kind in admission.KINDS):
                self._add_source_of_pods(entry, pods)
            if "objects" in wanted:
                self.others.add(entry)
                self._notes.pass_flaws(entry.document)

    def _add_source_of_pods(self, entry: Entry, pods: Pods) -> None:
        if entry.kind in admission.KINDS:
            self._notes.pass_flaws(entry.document)
            with self._notes.checking(entry.document, admission.SCHEMA) as checker:
                self._admission.add(checker, entry)
        elif workloads.has_template(entry):
            self._notes.pass_flaws(entry.document)
            with self._notes.checking(entry.document) as checker:
                workload = workloads.read_workload(checker, entry, len(pods))
            self._claim(entry, entry.address._replace(name=workload.name))
            pods.add_workload(entry, workload)
        elif entry.kind == "HorizontalPodAutoscaler":
            with self._notes.checking(entry.document):
                pods.add_autoscaler(entry)
        elif entry.kind == train_jobs.TRAIN_JOB:
            self._train_jobs.append(entry)
        elif workloads.hides_pods(entry):
            pods.add_unknown(entry)

    def _checked(self, entry: Entry, kind: Kind, position: int) -> Manifest:
        self._notes.pass_flaws(entry.document)
        with self._notes.checking(entry.document) as checker:
            manifest = check_object(checker, entry.value, kind, entry.path)
            identify(manifest, entry.path, position)
        metadata = manifest["metadata"]
        self._claim(entry, Address(kind, metadata.get("namespace", ""), metadata["name"]))
        return manifest

    def _claim(self, entry: Entry, address: Address) -> None:
        if address in self._lines:
            raise entry.document.error(
                (*entry.path, "metadata", "name"),
                f"duplicate {entry.kind.lower()} {quote(address.name)}, first at line "
                f"{self._lines[address]}: rename or remove one",
            )
        self._lines[address] = entry.line


def _helm_hooks_outside_install(entry: Entry) -> str:
    """Return the hooks of a chart's object that installing or upgrading would not create."""
    hooks = entry.text("metadata", "annotations", "helm.sh/hook")
    installed = any(hook.strip().endswith(("-install", "-upgrade")) for hook in hooks.split(","))
    return hooks if hooks and not installed and not admission.was_admitted(entry) else ""


def _nothing_found(file: str, kind: str, kinds: Counter[str]) -> InputError:
    holds = ", ".join(f"{count} of kind {quote(name)}" for name, count in kinds.most_common(5))
    return InputError(
        f"{file}: no {kind.lower()}s here ({f'it holds {holds}' if holds else 'it is empty'}): "
        f"give {kind} manifests, or the output of kubectl get {kind.lower()}s -o yaml"
    )
