"""Turns a plan's victims into orders for the server, and keeps the freed room for the preemptor."""

from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

from kubesched import Pod
from kubesched_extender.plugin_process.planner.ledger import Ledger
from kubesched_extender.plugin_process.planner.promises import Setbacks
from kubesched_extender.settings import PlannerSettings
from kubesched_extender.shared import orders
from kubesched_extender.shared.orders import Claim, Preemption, Victim, header
from kubesched_scheduler.cluster import ApiObject, Nomination
from kubesched_scheduler.scheduling import Entry, EvictionPlan, Job

BURST_SECONDS = 5
"""The rate limit lets this many seconds' worth of evictions go at once."""
OVERDUE_SECONDS = 300
"""A pod that is still there so long after its grace period no longer counts as gone."""


class EvictingLedger(Ledger):
    def __init__(self, *args: Any, settings: PlannerSettings, preempt: bool) -> None:
        super().__init__(*args, preempt=preempt)
        self.offered: dict[str, Collection[str]] = {}
        """For a pod that the stock rules cannot judge: the nodes that the real filters passed."""
        self.limited = False
        """Whether a job is waiting for the rate limit."""
        self._settings = settings
        self._tokens, self._refilled = settings.evictions_per_second * BURST_SECONDS, self.now
        self._claims: dict[str, Nomination] = {}
        """The nominations that the server has been told to write, by UID."""
        self._reported: dict[str, frozenset[str]] = {}
        self._marked: dict[str, ApiObject] = {}
        """Running pods that an earlier server marked as victims, and did not live to delete."""

    @property
    def is_the_preemptor(self) -> bool:
        """Whether the server evicts, so that the scheduler must not."""
        return self._preempt and not self._settings.dry_run

    def leaves_to_scheduler(self, entry: Entry) -> bool:
        """Return whether the scheduler may preempt for this pod. Only one party ever does."""
        if entry.answers.gate or entry.answers.group or entry.pod.uid in self._claims:
            return False
        if entry.job and self.backlog.queue.blocker(entry.job):
            return False
        return not self.is_the_preemptor or self._is_doubtful([entry])

    def put(self, new: ApiObject, node: str = "") -> None:
        if new.kind != "Pod" or not self._preempt:
            return super().put(new)
        view, known = new.view, new.address in self.cluster.objects("v1", "Pod")
        was_leaving = new.uid in self.residents.leaving and new.uid in self.cluster.pods
        was_terminating = (
            was_leaving and self.cluster.pods[new.uid].view.metadata.deletion_timestamp
        )
        super().put(new)
        if new.uid in self.backlog.entries:
            if not known and (written := orders.written_claim(view)):
                self._claims[new.uid] = Nomination(new, *written)
            if claim := self._claims.get(new.uid):  # Whatever the scheduler does to the status.
                self.cluster.nominate(new, claim.node, claim.priority)
        elif end := view.metadata.deletion_timestamp:
            if not was_terminating:
                left = end.timestamp() + OVERDUE_SECONDS - self.now
                self.after(max(left, 0), partial(self._give_up_on, new.uid))
        elif not known and _is_marked(view):
            self._marked[new.uid] = new
        return None

    def note_offer(self, entry: Entry, names: Collection[str], *, refused: bool) -> None:
        super().note_offer(entry, names, refused=refused)
        if refused and self._preempt and self._is_doubtful([entry]):
            known, self.offered[entry.pod.uid] = self.offered.get(entry.pod.uid, ()), names
            if entry.job and not set(names) <= set(known):
                self.backlog.queue.retry(entry.job)

    def doom(self, uids: Iterable[str]) -> None:
        """Count as leaving the pods that the server is evicting for an earlier process."""
        for pod in filter(None, map(self.cluster.pods.get, uids)):
            self.residents.leaving[pod.uid] = pod
            self.groups.touch(pod.uid)

    def spare(self, uids: Iterable[str], preemptors: Iterable[str], reason: str) -> None:
        """Hear that the server could not evict these pods."""
        for pod in filter(None, map(self.cluster.pods.get, uids)):
            if not pod.view.metadata.deletion_timestamp:
                self.residents.leaving.pop(pod.uid, None)
                self.groups.touch(pod.uid)
                self._marked[pod.uid] = pod
        for entry in filter(None, map(self.backlog.entries.get, preemptors)):
            self._set_back(entry, reason)
            self._denominate(entry.pod.uid)
        self.reconsider()

    def finish_groups(self) -> None:
        """Evict the rest of each group that was left below its minimum by an eviction cut short."""
        marked, self._marked = self._marked, {}
        if not self.is_the_preemptor:
            return
        rest = [
            pod
            for pod in filter(None, map(self.cluster.pods.get, marked))
            if _is_marked(pod.view) and pod.uid not in self.residents.leaving
            if (key := self.groups.key_of(pod.uid)) and self.groups.spare(key) < 0
        ]
        if rest:
            why = "the rest of its group has been evicted"
            victims = [Victim(header(x), self.cluster.node_of(x.uid), None, why) for x in rest]
            self.orders.preemptions.append(Preemption([], victims))
            self.doom(pod.uid for pod in rest)

    def withdraw_claims(self) -> None:
        """Have the server take back each nomination that has ended without a binding."""
        for uid, claim in list(self._claims.items()):
            if uid not in self.cluster.nominations and uid not in self.starting:
                del self._claims[uid]
                if claim.pod.uid in self.backlog.entries or uid in self.cluster.pods:
                    self.orders.preemptions.append(Preemption([Claim(header(claim.pod))], []))

    def _dequeue(self, uid: str) -> None:
        self._reported.pop(uid, None)
        self.offered.pop(uid, None)
        super()._dequeue(uid)

    def _can_evict(self, job: Job) -> bool:
        if not super()._can_evict(job):
            return False
        for entry in job.members:
            uid = entry.pod.uid
            theirs = entry.pod.view.status.nominated_node_name and uid not in self._claims
            if self._setbacks.get(uid, _NONE).may_evict_at > self.now:
                return False
            if theirs and self._is_doubtful([entry]):  # The scheduler has preempted for it.
                return False
        return True

    def _nodes_for(self, entry: Entry, evicting: bool) -> list[str] | None:
        names = super()._nodes_for(entry, evicting)
        if not (evicting and self._is_doubtful([entry])):
            return names
        offered = set(self.offered.get(entry.pod.uid, ()))
        return [name for name in names or self.cluster.nodes if name in offered]

    def _evict(self, job: Job, plan: EvictionPlan) -> bool:
        held = [x for x in plan.evictions if self._has_not_begun(x.victim.uid)]
        evictions = [each for each in plan.evictions if each not in held]
        victims = [Victim(header(x.victim), x.node, header(x.preemptor), x.why) for x in evictions]
        if self._settings.dry_run:
            uid, uids = job.members[0].pod.uid, frozenset(each.pod.uid for each in victims)
            if victims and self._reported.get(uid) != uids:
                self._reported[uid] = uids
                self.orders.preemptions.append(Preemption([], victims, dry_run=True))
            return False
        if victims and not self._take_tokens(len(victims)):
            return False
        changed = [x for x in plan.nominations if self._claims.get(x.pod.uid, x[:1])[1:] != x[1:]]
        if changed or victims:
            claims = [Claim.of(each) for each in (plan.nominations if victims else changed)]
            self.orders.preemptions.append(Preemption(claims, victims))
        for each in plan.nominations:
            self._claims[each.pod.uid] = each
            if victims:
                self._setbacks.setdefault(each.pod.uid, Setbacks()).evicted = True
        self.doom(each.victim.uid for each in plan.evictions)
        for victim, _, preemptor, _ in held:
            reason = f"it made way for {preemptor.address}, and is back in the queue"
            if promise := self.promises.get(victim.uid):
                self.undo(promise, reason)
            elif victim.uid in self.cluster.waiting:
                self._reject(victim.uid, reason)
        return True

    def _has_not_begun(self, uid: str) -> bool:
        """Such a victim goes back to the queue, and is not deleted."""
        return uid in self.promises or uid in self.cluster.waiting

    def _take_tokens(self, count: int) -> bool:
        """A plan goes whole or not at all, so a large one leaves a debt to be waited out."""
        rate = self._settings.evictions_per_second
        self._tokens = min(self._tokens + (self.now - self._refilled) * rate, rate * BURST_SECONDS)
        self._refilled = self.now
        if self._tokens > 0:
            self._tokens -= count
            return True
        if not self.limited:
            self.limited = True
            self.after((1 - self._tokens) / rate, self._lift_limit)
        return False

    def _lift_limit(self) -> None:
        self.limited = False
        self.retry_all()

    def _give_up_on(self, uid: str) -> None:
        if uid in self.residents.leaving:
            self.residents.overdue.add(uid)
            self.retry_all()


_NONE = Setbacks()


def _is_marked(pod: Pod) -> bool:
    return any(
        (each.type, each.reason, each.status) == (*orders.EVICTED, "True")
        and each.message.startswith(orders.OUR_EVICTION)
        for each in pod.status.conditions
    )
