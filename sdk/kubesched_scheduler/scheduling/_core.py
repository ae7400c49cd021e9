"""Tries one job at a time, on a clock that it is given.

How a decision is carried out is left to a subclass. `Scheduler` binds and evicts in the store, and
the server's planner asks the real cluster to.
"""

import heapq
from abc import abstractmethod
from collections.abc import Callable
from functools import partial

from kubesched_host import stack
from kubesched_host.records import UNSCHEDULABLE, Verdict
from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.cycle import Cycle, Profile, inside
from kubesched_scheduler.scheduling import _hopes
from kubesched_scheduler.scheduling._backlog import disagreement
from kubesched_scheduler.scheduling._intake import Intake, Profiles
from kubesched_scheduler.scheduling._jobs import (
    Entry,
    Job,
)
from kubesched_scheduler.scheduling._planner import (
    Attempt,
    EvictionPlan,
    Own,
    Planner,
    may_preempt,
)
from kubesched_scheduler.stock import Stock


class Core(Intake):
    def __init__(self, profiles: Profiles, cluster: Cluster, *, preempt: bool, now: float) -> None:
        super().__init__(profiles, cluster, preempt=preempt)
        self.now = now
        self._deep = any(profile.has_wasm for profile in self._all)
        self._stocks: dict[int, Stock] = {}
        self.planner = Planner(cluster, self.residents, self.groups, self._cycle_of)
        self._timers: list[tuple[float, int, Callable[[], object]]] = []

    @abstractmethod
    def _start(self, entries: list[Entry], cycles: list[Cycle]) -> None:
        """Go on with pods that hold their room, and later call `started` or `requeue`."""

    @abstractmethod
    def _evict(self, job: Job, plan: EvictionPlan) -> bool:
        """Have the plan's victims leave. Return whether its room is now promised to the job."""

    @property
    def next_time(self) -> float | None:
        """When the next timer is due, if there is one."""
        return self._timers[0][0] if self._timers else None

    def advance(self, now: float) -> None:
        """Move the clock, and run the timers that are due. Nothing is scheduled."""
        self.now = max(self.now, now)
        while self._timers and self._timers[0][0] <= now:
            self._inside(heapq.heappop(self._timers)[2])

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._timers, (self.now + seconds, next(self._arrivals), action))

    def step(self) -> bool:
        """Try the next job that could fit. Return False if there is none."""
        return bool(self._inside(self._step))

    def settle(self) -> None:
        """Schedule until nothing more can happen at this instant."""
        stack.run(lambda: all(iter(self.step, False)), deep=self._deep)

    def stock_of(self, profile: Profile) -> Stock:
        if id(profile) not in self._stocks:
            self._stocks[id(profile)] = Stock(self.cluster, profile.stock)
        return self._stocks[id(profile)]

    def rivals_of(self, pod: ApiObject, priority: int) -> dict[str, list[ApiObject]]:
        """Return the nominated pods whose room this pod must leave free, by node."""
        rivals: dict[str, list[ApiObject]] = {}
        for each in self.cluster.nominations.values():
            if each.priority >= priority and each.pod.uid != pod.uid:
                rivals.setdefault(each.node, []).append(each.pod)
        return rivals

    def _inside(self, work: Callable[[], object]) -> object:
        return inside(work, deep=self._deep)

    def _step(self) -> bool:
        job = self._next()
        if job is None and self._placed:
            # A new pod seldom helps another, so that is checked only when all else is done.
            self._placed, self._stirred = False, True
            job = self._next()
        if job:
            self._try(job)
        return job is not None

    def _try(self, job: Job) -> None:
        if not job.group and self._is_forming(job.members[0]):
            job.reason = "waiting until its group has reached its minimum"
            self.backlog.queue.park(job, None)
            return
        nominations = self.cluster.nominations
        own = {x.pod.uid: nominations[x.pod.uid] for x in job.members if x.pod.uid in nominations}
        for each in own.values():
            self.cluster.nominate(each.pod, "")
        attempt = self.planner.place(job, own)
        if attempt.fits:
            self._take(job, attempt.placed)
        else:
            self._fail(job, attempt, own)
        for uid, each in own.items():
            now = nominations[uid].node if uid in nominations else self.cluster.node_of(uid)
            if now != each.node:
                self.free(each.node)

    def _is_forming(self, entry: Entry) -> bool:
        """Return whether the members that this pod's group needs hold room, and are not bound."""
        key = self.groups.key_of(entry.pod.uid)
        others = map(self.starting.get, self.groups.members(key)) if key and self.starting else ()
        return any(other and other.essential for other in others)

    def _take(self, job: Job, cycles: list[Cycle]) -> None:
        self._warn_of_disagreement(job, cycles[0])
        entries = [self.backlog.entries[cycle.pod.uid] for cycle in cycles]
        for entry in entries:
            self.backlog.remove(entry.pod.uid)
            self.starting[entry.pod.uid], entry.essential = entry, job.group is not None
        self.backlog.changed("Pod", "Node")
        self._start(entries, cycles)

    def _fail(self, job: Job, attempt: Attempt, own: Own) -> None:
        failed, first = attempt.failed[-1], job.members[0]
        stock = self.stock_of(first.profile)
        refused = not (failed.feasible or any(cycle.failures for cycle in attempt.failed))
        searched = refused and failed.may_preempt and self._can_evict(job) and attempt.resolvable
        plan = self.planner.make_room(job, failed, own) if searched else None
        job.promised = bool(plan and self._promise(job, plan))
        if not job.promised:
            self._keep_nominations(attempt, own)
        job.reason = self._describe(job, attempt, plan if job.promised else None)
        self._warn_of_disagreement(job, failed)
        if job.promised:
            hope = _hopes.while_victims_leave(job, self.cluster, stock, self.residents.leaving)
            self.backlog.queue.park(job, hope)
        elif not self.retries:
            self.backlog.remove(first.pod.uid)
        else:
            profile, can_evict = first.profile, partial(self._can_evict, job)
            has_say = profile.filters or not self.planner.goes_by_priority(profile)
            parking = _hopes.after_refusal(job, attempt, stock, can_evict, searched and has_say)
            self.backlog.queue.park(job, *parking)
        for cycle in attempt.placed:
            cycle.status = Verdict(UNSCHEDULABLE, job.reason)
        for cycle in (*attempt.placed, *attempt.failed):
            self._report(cycle)

    def _can_evict(self, job: Job) -> bool:
        return self._preempt and self.planner.could_make_room(job) and may_preempt(job.members[0])

    def _promise(self, job: Job, plan: EvictionPlan) -> bool:
        if not self._evict(job, plan):
            return False
        for each in plan.nominations:
            self.cluster.nominate(*each)
        for eviction in plan.evictions:
            self.planner.budgets.spend(eviction.victim)
            self.groups.touch(eviction.victim.uid)
        self.backlog.changed("Pod", "Node")
        return True

    def _keep_nominations(self, attempt: Attempt, own: Own) -> None:
        """PostFilter may nominate a node. Preemption that finds no room ends a nomination."""
        cycles = {cycle.pod.uid: cycle for cycle in attempt.failed}
        for uid, cycle in cycles.items():
            if cycle.nominated_node:
                self.cluster.nominate(self.backlog.entries[uid].pod, cycle.nominated_node)
            elif uid in own and not (cycle.nominated_node == "" or cycle.feasible or self._preempt):
                self.cluster.nominate(*own[uid])

    def _describe(self, job: Job, attempt: Attempt, plan: EvictionPlan | None) -> str:
        if plan:
            nodes = list(dict.fromkeys(each.node for each in plan.nominations))
            rest = f" and {len(nodes) - 3} more" if nodes[3:] else ""
            return f"waiting for pods to leave {', '.join(nodes[:3])}{rest}, where room is kept"
        failed = attempt.failed[-1]
        if job.group is None:
            return failed.status.reason
        return (
            f'group "{job.name}" needs nodes for {job.need} members, and {len(attempt.placed)} fit;'
            f" for {failed.pod.name}, {failed.status.reason}"
        )

    def _warn_of_disagreement(self, job: Job, cycle: Cycle) -> None:
        if job.group and (minimums := self.groups.minimums(job.group))[1:]:
            cycle.warnings[f'group "{job.name}": {disagreement(minimums)}'] = None

    def _cycle_of(self, entry: Entry) -> Cycle:
        cycle = self.new_cycle(entry.profile, entry.pod)
        cycle.rivals = self.rivals_of(entry.pod, entry.priority)
        cycle.calls += entry.calls
        entry.calls = ()
        return cycle
