"""Takes in each change to the cluster, and works out what the change means for the queue."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import count

from kubesched import Pod
from kubesched_scheduler.cluster import FINISHED_PHASES, ApiObject, Cluster
from kubesched_scheduler.cycle import Cycle, CycleFailed, Profile
from kubesched_scheduler.scheduling import _hopes
from kubesched_scheduler.scheduling._backlog import Backlog
from kubesched_scheduler.scheduling._groups import Groups
from kubesched_scheduler.scheduling._jobs import (
    QUEUE_HOOKS,
    Answers,
    Entry,
    Job,
    Rank,
    ask_group,
    ask_queue_hooks,
)
from kubesched_scheduler.scheduling._residents import Residents
from kubesched_scheduler.stock import KINDS

Profiles = Profile | dict[str, Profile]
"""One profile for all pods, or one for each scheduler name."""
OUR_GATE = "kubesched.io/queue"
"""A scheduling gate that hides a pod from the real scheduler, and not from our own queue."""
_ONLY_SCORED = ("ReplicaSet", "ReplicationController", "Service", "StatefulSet")
_READ_BY_STOCK = {each for each in (*KINDS, ("v1", "Node")) if each[1] not in _ONLY_SCORED}


class Intake(ABC):
    """Change the cluster through `put` and `delete`, and not through the store."""

    retries = True
    """Whether a pod that has failed stays in the queue."""
    always_notes_residents = False
    """Whether `residents` is kept up even with no groups and no preemption."""

    def __init__(self, profiles: Profiles, cluster: Cluster, *, preempt: bool) -> None:
        self.cluster = cluster
        self._profiles, self._preempt = profiles, preempt
        self._all = list(profiles.values()) if isinstance(profiles, dict) else [profiles]
        self._grouping = any(profile.having("group") for profile in self._all)
        self._has_steady_filter = any(x.filters and _hopes.is_steady(x) for x in self._all)
        self.residents = Residents()
        self.groups = Groups(cluster, self.residents.leaving)
        self.backlog = Backlog(self.groups, self._ask)
        self.starting: dict[str, Entry] = {}
        """The pods that have left the queue and are not yet bound."""
        self._arrivals = count()
        self._ungrouped: dict[str, ApiObject] = {}
        self._group_kinds: set[str] = set()
        """The kinds whose objects can change what group a running pod is in, or its minimum."""
        self._resting: list[Entry] = []
        """Pods that gave their room up. They go back to the queue at the next change."""
        self._freed: set[str] | None = set()
        """The nodes that have gained room since the queue last heard. None stands for all."""
        self._stirred = self._placed = False
        if preempt or self._grouping:
            for pod in cluster.objects("v1", "Pod").values():
                self._note(pod, pod.view)

    @abstractmethod
    def new_cycle(self, profile: Profile, pod: ApiObject) -> Cycle: ...

    @abstractmethod
    def _abandon(self, uid: str) -> None:
        """Undo the start of a pod that has been deleted."""

    @abstractmethod
    def _report(self, cycle: Cycle) -> None:
        """Hear of a cycle that has ended without a node."""

    def put(self, new: ApiObject, node: str = "") -> None:
        """Add or update an object. A pending pod joins the queue."""
        old = self.cluster.objects(new.api_version, new.kind).get(new.address)
        if not _is_pod(new):
            if old != new:
                self.cluster.put(new)
                self._object_changed(new, old)
            return None
        if old and old.uid != new.uid:
            self.delete(old)
        former, before = self.cluster.node_of(new.uid), self.cluster.pods.get(new.uid)
        self.cluster.put(new, node)
        view = new.view
        profile = self.profile_of(view)
        if profile and not reason_to_skip(view, profile):
            return self._submit(new, view, profile)
        was_starting = new.uid in self.starting
        self._dequeue(new.uid)
        self._note(new, view)
        if not self.cluster.node_of(new.uid):
            self.free(former)
        elif before is None or was_starting:
            self.placed(new.uid)
        elif _essence(before) != _essence(new):
            self.free(former)
        return None

    def delete(self, old: ApiObject, *, succeeded: bool = False) -> None:
        if not _is_pod(old):
            self.cluster.delete(old)
            return self._object_changed(old, None)
        if old.uid in self.starting:
            self._abandon(old.uid)
        self._dequeue(old.uid)
        self.free(self.cluster.node_of(old.uid))
        self.cluster.delete(old)
        self.residents.forget(old.uid)
        self._ungrouped.pop(old.uid, None)
        return self.groups.forget(old.uid, succeeded=succeeded)

    def free(self, node: str) -> None:
        """Note that a pod has left this node, or if it is empty, that some pod has changed."""
        self._stir("Pod", "Node")
        if node in self.cluster.nodes and self._freed is not None:
            self._freed.add(node)

    def placed(self, uid: str) -> None:
        """Note that a pod has taken room."""
        self._placed = True
        self.backlog.changed("Pod", "Node")
        self.groups.touch(uid)

    def reconsider(self) -> None:
        """Ask about every pending pod again, as after a plugin's `refresh`."""
        self.backlog.ask_again()
        self.retry_all()

    def retry_all(self) -> None:
        self._stirred, self._freed = True, None

    def requeue(
        self, entries: Iterable[Entry], reason: str, nodes: Iterable[str], *, rest: bool = True
    ) -> None:
        """Take back pods that have given up these nodes.

        Pods that `rest` stay out of the queue until the next change, so that others get the room.
        """
        for entry in entries:
            if self.starting.pop(entry.pod.uid, None) and self.retries:
                entry.rested = reason
                (self._resting.append if rest else self.backlog.add)(entry)
                self.groups.touch(entry.pod.uid)
        self.backlog.changed("Pod", "Node")
        if self._freed is not None:
            self._freed.update(filter(self.cluster.nodes.__contains__, nodes))

    def reason(self, uid: str) -> str:
        """Return why a pod has no node, or an empty string if the queue does not have the pod."""
        entry = self.backlog.entries.get(uid)
        resting = (each.rested for each in self._resting if each.pod.uid == uid)
        return self.backlog.reason(entry) if entry else next(resting, "")

    def profile_of(self, pod: Pod) -> Profile | None:
        profiles = self._profiles
        return profiles.get(pod.spec.scheduler_name) if isinstance(profiles, dict) else profiles

    def catch_up(self) -> None:
        """Ask the queue's hooks about each pod for which they may now have a new answer."""
        while self._ungrouped:
            self._find_group(self._ungrouped.popitem()[1])
        self.backlog.catch_up()
        while self.backlog.released:
            self._denominate(self.backlog.released.pop().pod.uid)

    def _next(self) -> Job | None:
        """Wake the jobs that the changes so far could help, and return the first ready job."""
        if self._stirred:
            while self._resting:
                self.backlog.add(self._resting.pop())
        self.catch_up()
        if self._stirred or self._freed != set():
            self.backlog.queue.wake(self._freed)
            self._stirred, self._freed = False, set()
        return self.backlog.queue.pop()

    def _submit(self, pod: ApiObject, view: Pod, profile: Profile) -> None:
        known = self.backlog.entries.get(pod.uid) or self.starting.get(pod.uid)
        known = known or next((x for x in self._resting if x.pod.uid == pod.uid), None)
        if known is None:
            self.backlog.add(Entry(pod, profile, view.spec.priority or 0, self._arrival(view)))
            self.backlog.changed("Pod")
            self._stirred = True
            return
        before, known.pod = known.pod, pod
        if pod.uid in self.backlog.entries and _essence(before) != _essence(pod):
            self.backlog.add(known)
            self.backlog.changed("Pod")

    def _arrival(self, pod: Pod) -> Rank:
        return (next(self._arrivals),)

    def _dequeue(self, uid: str) -> None:
        self.starting.pop(uid, None)
        self.backlog.remove(uid)
        self._denominate(uid)
        if self._resting:
            self._resting = [each for each in self._resting if each.pod.uid != uid]

    def _denominate(self, uid: str) -> None:
        if old := self.cluster.nominations.get(uid):
            self.cluster.nominate(old.pod, "")
            self.free(old.node)

    def _note(self, pod: ApiObject, view: Pod) -> None:
        """Keep up with a pod that is not in the queue."""
        has_node = pod.uid in self.cluster.pods
        if not has_node:
            self.residents.forget(pod.uid)
        elif self._preempt or self._grouping or self.always_notes_residents:
            self.residents.note(pod)
        if not self._grouping:
            return
        self.groups.touch(pod.uid)
        if not has_node and view.status.phase != "Succeeded":
            self._ungrouped.pop(pod.uid, None)
            self.groups.forget(pod.uid)
        elif not self.groups.key_of(pod.uid):
            self._ungrouped[pod.uid] = pod
        elif not has_node:
            self.groups.succeed(pod.uid)

    def _find_group(self, pod: ApiObject) -> None:
        view = pod.view
        if profile := self.profile_of(view):
            cycle = self.new_cycle(profile, pod)
            try:
                answers = ask_group(cycle)
                self.groups.join(pod.uid, answers.group)
                self._group_kinds |= answers.kinds_read
            except CycleFailed as failure:
                self.groups.unknown[pod.uid] = str(failure)
                cycle.fail(failure.verdict)
                self._report(cycle)
            if view.status.phase == "Succeeded":
                self.groups.succeed(pod.uid)

    def _ask(self, entry: Entry) -> Answers:
        if not any(map(entry.profile.having, QUEUE_HOOKS)):
            return entry.answers
        cycle = self.new_cycle(entry.profile, entry.pod)
        answers = ask_queue_hooks(cycle)
        self._group_kinds |= answers.kinds_read if answers.group else set()
        entry.calls = () if answers.gate else cycle.calls
        if answers.gate and answers.gate != entry.answers.gate:
            cycle.status = answers.gate
            self._report(cycle)
        return answers

    def _object_changed(self, changed: ApiObject, old: ApiObject | None) -> None:
        unchanged = changed.kind == "Node" and old and _node_essence(old) == _node_essence(changed)
        if unchanged and not self._has_steady_filter:
            return self._stir("Node")  # A heartbeat, say, which only a plugin could care about.
        self._stir(changed.kind)
        if (changed.api_version, changed.kind) in _READ_BY_STOCK:
            self._freed = None
        if changed.kind in self._group_kinds - {"Node"}:
            for pod in filter(None, map(self.cluster.pods.get, self.groups.all_members())):
                if changed.namespace in ("", pod.namespace):
                    self._ungrouped[pod.uid] = pod
        return None

    def _stir(self, *kinds: str) -> None:
        self._stirred = True
        self.backlog.changed(*kinds)


def reason_to_skip(pod: Pod, profile: Profile | None) -> str | None:
    """Return why the scheduler leaves a pod alone, if it does."""
    if pod.spec.node_name:
        return f"already on node {pod.spec.node_name}"
    if profile is None:
        return f'no profile has the schedulerName "{pod.spec.scheduler_name}"'
    if pod.metadata.deletion_timestamp:
        return "being deleted"
    if pod.status.phase in FINISHED_PHASES:
        return f"finished ({pod.status.phase})"
    if gates := [gate.name for gate in pod.spec.scheduling_gates if gate.name != OUR_GATE]:
        return f"waiting for its scheduling gates: {', '.join(gates)}"
    return None


def has_our_gate(pod: Pod) -> bool:
    return any(gate.name == OUR_GATE for gate in pod.spec.scheduling_gates)


def _is_pod(changed: ApiObject) -> bool:
    return (changed.api_version, changed.kind) == ("v1", "Pod")


def _essence(pod: ApiObject) -> object:
    """Return what matters to scheduling, which an update of the pod's status leaves as it is."""
    view = pod.view
    metadata = view.metadata
    return view.spec._data, metadata.labels, metadata.annotations, metadata.deletion_timestamp


def _node_essence(node: ApiObject) -> object:
    view = node.view
    return view.spec._data, view.metadata.labels, view.status.allocatable
