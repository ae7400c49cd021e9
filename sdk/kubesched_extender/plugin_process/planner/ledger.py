"""Which pods the planner decides about, and the room that it has promised them."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from kubesched import Pod
from kubesched_extender.plugin_process.planner.promises import LONGEST, PATIENCE, Promise, Setbacks
from kubesched_extender.shared.orders import Orders, Wake, header
from kubesched_host.records import ERROR, Verdict
from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.cycle import Cycle, Profile
from kubesched_scheduler.scheduling import (
    AFTER_A_FAILURE,
    Answers,
    Core,
    Entry,
    Job,
    Profiles,
    Rank,
    chosen,
    has_our_gate,
    release,
)

_LEFT_TO_THE_SCHEDULER = "left to the scheduler"
_SHUNNED = "a hook ran past its limit for this pod, which is tried again after a minute"
_MOST_MISSES = 3
_LOOK_SECONDS = 1.0


class Ledger(Core):
    """Plans every member of a group, and every pod if the plugin orders the queue.

    Any other pod is the real scheduler's to place, until the scheduler has found it unschedulable.
    """

    def __init__(
        self,
        profiles: Profiles,
        cluster: Cluster,
        new_cycle: Callable[[Profile, ApiObject], Cycle],
        reject: Callable[[str, str], None],
        report: Callable[[Cycle], None],
        *,
        preempt: bool,
    ) -> None:
        """`reject` ends the wait of a pod that has come to /bind, given its UID and a reason."""
        super().__init__(profiles, cluster, preempt=preempt, now=time.time())
        self.orders = Orders()
        self.promises: dict[str, Promise] = {}
        """By the UID of each of their pods."""
        self.following = False
        """Whether the first list is over, so that new pods come from the watch."""
        self.last_asked = 0.0
        """When the scheduler last asked about any pod."""
        self.shunned: set[str] = set()
        """The addresses of the pods for which a hook has run away, which no hook is told of."""
        self.cycles = 0
        """How many pods' cycles planning has started. Each one replaces the guest's state."""
        self._new_cycle, self._reject, self._hear = new_cycle, reject, report
        self._refused: set[str] = set()
        """The pods that the scheduler has set aside since they were last woken."""
        self._askers: set[str] = set()
        """The scheduler names of the pods that requests have been about."""
        self._setbacks: dict[str, Setbacks] = {}
        self.planner.last_step = "reserve"
        self.planner.nodes_for = self._nodes_for

    def new_cycle(self, profile: Profile, pod: ApiObject) -> Cycle:
        cycle = self._new_cycle(profile, pod)
        cycle.fit, cycle.stock_scores = self.stock_of(profile), True
        cycle.exact_reasons = False
        return cycle

    @property
    def backing_off(self) -> int:
        return sum(each.not_before > self.now for each in self._setbacks.values())

    def decides(self, entry: Entry) -> bool:
        """Return whether the pod may have a node only by a promise."""
        answers = entry.answers
        return bool(answers.gate or answers.group or entry.profile.having("queuekey"))

    def put(self, new: ApiObject, node: str = "") -> None:
        entry = self.backlog.entries.get(new.uid) if new.kind == "Pod" else None
        was_refused = entry is None or self.decides(entry) or is_unschedulable(entry.pod.view)
        if new.uid in self.promises and (new.view.spec.node_name or _is_leaving(new)):
            self._abandon(new.uid)
        super().put(new)
        if entry and entry.job and not was_refused and is_unschedulable(new.view):
            self.backlog.queue.retry(entry.job)

    # The scheduler's requests

    def note_request(self, scheduler_name: str) -> None:
        self.last_asked = self.now
        if scheduler_name not in self._askers:
            self._askers.add(scheduler_name)
            self.retry_all()

    def offer(self, uid: str, names: Collection[str]) -> str:
        """Return the one of these nodes that a pod with a promise is to take, if any.

        The planned node may be missing because the scheduler refuses it, or has not sampled it.
        """
        promise = self.promises[uid]
        planned, entry = promise.planned.get(uid), promise.entries[uid]
        if planned is None:
            return ""
        if (node := chosen(planned)) in names:
            promise.progress = self.now
            return node
        release([promise.planned.pop(uid)])
        for choice in [x for x in names if x in self.cluster.nodes], [node]:
            if cycle := self.planner.reserve_among(entry, choice):
                promise.planned[uid] = cycle
                break
        if cycle and chosen(cycle) != node:
            self.free(node)
            return chosen(cycle)
        promise.misses[uid] += 1
        if cycle is None or promise.misses[uid] >= _MOST_MISSES:
            self.undo(promise, f"the scheduler refuses {node} for {entry.pod.name}", refused=[uid])
            self.free(node)
        elif promise.misses[uid] == 1:
            self.orders.wakes.append(Wake(header(entry.pod), node))
        return ""

    def note_offer(self, entry: Entry, names: Collection[str], *, refused: bool) -> None:
        """Note the nodes that the real filters passed for a pod, and whether we refused them."""
        if refused:
            self._refused.add(entry.pod.uid)

    def claimed_nodes(self) -> set[str]:
        """Return the nodes on which room is kept that the real scheduler may take for free."""
        promised = map(self.cluster.node_of, self.promises)
        return {*promised, *(each.node for each in self.cluster.nominations.values())}

    def arrive(self, uid: str, node: str) -> None:
        """Make way for a pod's real reservation, at /bind."""
        promise = self.promises.get(uid)
        if promise and (planned := promise.planned.pop(uid, None)):
            promise.progress = self.now
            release([planned])
            if chosen(planned) != node:
                self.free(chosen(planned))

    def reserved(self, cycle: Cycle) -> None:
        """Note that a pod holds its room for real, with a promise or without."""
        self.take(cycle.pod)
        if promise := self.promises.get(cycle.pod.uid):
            promise.confirmed[cycle.pod.uid] = cycle

    def take(self, pod: ApiObject) -> None:
        if entry := self.backlog.remove(pod.uid):
            self.starting[pod.uid] = entry
        self.residents.note(pod)
        self.placed(pod.uid)

    def permitted(self, uid: str) -> Sequence[Cycle] | None:
        """Note that a pod has passed Permit. Return its group's cycles once all have, else none.

        Return None for a pod that has no promise.
        """
        promise = self.promises.get(uid)
        if promise is None:
            return None
        promise.permitted.add(uid)
        return (
            list(promise.confirmed.values()) if promise.permitted == promise.entries.keys() else ()
        )

    def kept(self, uid: str) -> None:
        """End the promise of pods that are about to be bound."""
        if promise := self.promises.get(uid):
            for each in promise.entries:
                del self.promises[each]

    def give_up(self, uid: str, node: str, reason: str) -> None:
        """Take back a pod whose real reservation has ended without a binding."""
        self.residents.forget(uid)
        if promise := self.promises.get(uid):
            self.undo(
                promise, f"{promise.entries[uid].pod.name} gave up {node}: {reason}", gone=uid
            )
        if entry := self.starting.get(uid):
            key = self.groups.key_of(uid)
            # A group that is partly bound wastes its room, so its other members do not back off.
            if self.decides(entry) and not (key and self.groups.running(key)):
                self._set_back(entry, reason)
            self.requeue([entry], reason, [node], rest=False)

    def undo(
        self, promise: Promise, reason: str, *, refused: Iterable[str] = (), gone: str = ""
    ) -> None:
        """End a promise whole. `refused` are the pods whose planned node is to be avoided."""
        nodes = {uid: chosen(cycle) for uid, cycle in promise.planned.items()}
        avoid = {uid: nodes.get(uid, "") for uid in refused}
        self.kept(next(iter(promise.entries)))
        release(list(promise.planned.values()))
        for uid, entry in promise.entries.items():
            if uid in promise.confirmed:
                if uid != gone:
                    self._reject(uid, reason)  # Its reservation ends, and `give_up` follows.
            elif uid != gone:
                self.residents.forget(uid)
                self._set_back(entry, reason, avoid.get(uid, ""))
                if promise.misses[uid]:
                    self.orders.wakes.append(Wake(header(entry.pod), ""))
                self.requeue([entry], reason, [nodes.get(uid, "")], rest=False)

    # Planning

    def _arrival(self, pod: Pod) -> Rank:
        """A list gives pods by name, so the order of listed pods must come from the pods.

        The watch gives pods as they were created. Their versions would mislead there, since the
        scheduler may have updated a pod before this process first hears of it.
        """
        created, version = pod.metadata.creation_timestamp, pod.metadata.resource_version
        second = created.timestamp() if created else self.now
        listed = int(version) if version.isdecimal() else 0
        return second, math.inf if self.following else listed, *super()._arrival(pod)

    def _try(self, job: Job) -> None:
        first, park = job.members[0], self.backlog.queue.park
        setbacks = [self._setbacks[x.pod.uid] for x in job.members if x.pod.uid in self._setbacks]
        latest = max(setbacks, key=lambda each: each.not_before, default=Setbacks())
        view = first.pod.view
        if not self._is_ours(view):
            park(job, lambda _: False, view.spec.scheduler_name)
        elif not (self.decides(first) or is_unschedulable(view)):
            park(job, lambda _: False, _LEFT_TO_THE_SCHEDULER)
        elif latest.not_before > self.now:
            job.reason = f"about to try again, because {latest.reason}"
            park(job, lambda _: False)
            self.after(latest.not_before - self.now, partial(self._retry, job))
        elif job.group and self._is_doubtful(job.members) and self._confirming_doubtful():
            job.reason = f'group "{job.name}" waits while another group is given its devices'
            park(job, None)
        else:
            super()._try(job)

    def _ask(self, entry: Entry) -> Answers:
        if entry.pod.address in self.shunned:
            return Answers(Verdict(ERROR, _SHUNNED), kinds_read=frozenset([AFTER_A_FAILURE]))
        return super()._ask(entry)

    def _find_group(self, pod: ApiObject) -> None:
        if pod.address in self.shunned:
            self.groups.unknown[pod.uid] = _SHUNNED
        else:
            super()._find_group(pod)

    def _cycle_of(self, entry: Entry) -> Cycle:
        self.cycles += 1
        return super()._cycle_of(entry)

    def _report(self, cycle: Cycle) -> None:
        self._hear(cycle)

    def _is_ours(self, pod: Pod) -> bool:
        """With no word on which profiles we serve, never act for another scheduler's pods."""
        told = isinstance(self._profiles, dict)
        return told or pod.spec.scheduler_name in self._askers

    def _retry(self, job: Job) -> None:
        if job.members[0].job is job:
            self.backlog.queue.retry(job)

    def _start(self, entries: list[Entry], cycles: list[Cycle]) -> None:
        promise = Promise(
            {entry.pod.uid: entry for entry in entries},
            {cycle.pod.uid: cycle for cycle in cycles},
            self.now,
            len(entries) > 1 and self._is_doubtful(entries),
        )
        for cycle in cycles:
            self.promises[cycle.pod.uid] = promise
            self.residents.note(cycle.pod)
            self.placed(cycle.pod.uid)
            self._report(cycle)
        self._refused.update(x.pod.uid for x in entries if is_unschedulable(x.pod.view))
        self._look_after(promise)

    def _look_after(self, promise: Promise) -> None:
        """Wake the pods that the scheduler has set aside, and end a promise that has expired."""
        if self.promises.get(next(iter(promise.entries))) is not promise:
            return None
        quiet = self.now - promise.progress
        retried = not self._setbacks.keys().isdisjoint(promise.entries)
        idle = self.now - self.last_asked > PATIENCE[0]
        if promise.planned and quiet > (PATIENCE[retried] if idle else LONGEST):
            late = [promise.entries[uid].pod for uid in promise.planned]
            if gated := [pod for pod in late if has_our_gate(pod.view)]:
                return self.undo(promise, f"{gated[0].name} still had its scheduling gate")
            reason = f"the scheduler did not take {late[0].name} to its planned node"
            return self.undo(promise, reason, refused=promise.planned if idle else ())
        for uid in promise.planned:
            pod = promise.entries[uid].pod
            overlooked = idle and quiet >= _LOOK_SECONDS and not has_our_gate(pod.view)
            if uid in self._refused or overlooked:
                self._refused.discard(uid)
                self.orders.wakes.append(Wake(header(pod)))
        return self.after(_LOOK_SECONDS, partial(self._look_after, promise))

    def _abandon(self, uid: str) -> None:
        if promise := self.promises.get(uid):
            self.undo(promise, f"{promise.entries[uid].pod.name} was deleted, or bound", gone=uid)

    def _dequeue(self, uid: str) -> None:
        self._setbacks.pop(uid, None)
        self._refused.discard(uid)
        super()._dequeue(uid)

    def _set_back(self, entry: Entry, reason: str, refused_node: str = "") -> None:
        self._setbacks.setdefault(entry.pod.uid, Setbacks()).add(self.now, reason, refused_node)

    def _nodes_for(self, entry: Entry, evicting: bool) -> list[str] | None:
        setbacks = self._setbacks.get(entry.pod.uid)
        avoided = (
            {x for x, until in setbacks.avoided.items() if until > self.now} if setbacks else ()
        )
        return [name for name in self.cluster.nodes if name not in avoided] if avoided else None

    def _is_doubtful(self, entries: Iterable[Entry]) -> bool:
        return any(self.stock_of(entry.profile).undecided(entry.pod) for entry in entries)

    def _confirming_doubtful(self) -> bool:
        return any(promise.doubtful for promise in self.promises.values())


def is_unschedulable(pod: Pod) -> bool:
    """Return whether the real scheduler has tried the pod, and has not placed it."""
    return any(
        (each.type, each.status) == ("PodScheduled", "False") and each.reason != "SchedulingGated"
        for each in pod.status.conditions
    )


def _is_leaving(pod: ApiObject) -> bool:
    return pod.view.metadata.deletion_timestamp is not None
