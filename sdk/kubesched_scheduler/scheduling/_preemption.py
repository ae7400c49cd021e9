"""Finds the victims that would make room for a whole job, and changes nothing.

Without `PreemptionPlugin` that is kube-scheduler's search, for one pod. With it, the members are
placed one after another, each evicting what it needs. Every victim that the finished plan can do
without is then put back. If the plan breaks a disruption budget, other plans are tried. A group
with a topology gets one such plan for each domain, and takes the cheapest.
"""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from kubesched_host.records import UNRESOLVABLE, Verdict
from kubesched_scheduler.cluster import ApiObject, Nomination, Store
from kubesched_scheduler.cycle import Cycle, CycleFailed, Eviction
from kubesched_scheduler.scheduling import _topology
from kubesched_scheduler.scheduling._attempt import Attempt
from kubesched_scheduler.scheduling._budgets import Budgets
from kubesched_scheduler.scheduling._events import Evict
from kubesched_scheduler.scheduling._groups import Groups
from kubesched_scheduler.scheduling._kinds import project
from kubesched_scheduler.scheduling._options import Options
from kubesched_scheduler.scheduling._placement import Nodes, Placement
from kubesched_scheduler.scheduling._pods import DEPARTING, MOST_WASTED_STARTS, Record, State
from kubesched_scheduler.scheduling._queue import Job, Path
from kubesched_scheduler.scheduling._reprieve import Plan, Reprieve, checked
from kubesched_scheduler.scheduling._topology import Domain
from kubesched_scheduler.scheduling._transaction import Transaction, chosen
from kubesched_scheduler.scheduling._victims import Choice, Search

MOST_PLANS = 32
"""How many plans are tried in one domain, in search of one that breaks no budget."""
MOST_MEMBERS = 500
"""No more domains are compared once the plans that have been found place this many members."""


@dataclass
class _Task:
    """What stays the same while plans are tried for a job in one domain."""

    transaction: Transaction
    attempt: Attempt
    own: Nodes
    among: Sequence[str] | None = None


class Preemption:
    def __init__(
        self,
        cluster: Store,
        groups: Groups,
        placement: Placement,
        options: Options,
        serves: Callable[[str], bool],
    ) -> None:
        """`serves` says whether the pods with a `schedulerName` are ours."""
        self._enabled, self._serves = options.preempt, None if options.evicts_any else serves
        self._cluster, self._pods, self._groups = cluster, groups.pods, groups
        self._placement, self._budgets = placement, Budgets(cluster, groups.pods)
        self._by_priority: set[object] = set()
        """The plugins that are known to leave `evictable` to its default."""

    def is_allowed(self, attempt: Attempt) -> bool:
        """Return whether a job that has failed may evict."""
        job, first, failed = attempt.job, attempt.job.members[0], attempt.failed[-1]
        if failed.feasible or any(cycle.failures for cycle in attempt.failed):
            return False
        # The stock scheduler would evict for one member, whether or not the rest then fit.
        has_rule = first.ours.having("evictable") or (first.ours.stock.preempts and not first.group)
        if not (self._enabled and has_rule and failed.may_preempt and first.may_preempt):
            return False
        for each in job.members:
            # The real scheduler has refused room that was made for it. Do no more harm.
            if each.top_victim is not None and each.back_off and each.back_off.avoided:
                return False
            if each.wasted_starts >= MOST_WASTED_STARTS:
                return False
            if self._placement.is_unchecked(each):
                attempt.hindered = True
                if each.pod.view.status.nominated_node_name and not each.room:
                    return False  # The real scheduler has preempted for it.
        return True

    def goes_by_priority(self, job: Job) -> bool:
        return self._by_priority.issuperset(job.members[0].ours.having("evictable")[:1])

    def could_make_room(self, job: Job) -> bool:
        """Return False if a search for victims is sure to find none."""
        first = job.members[0]
        if first.ours.having("evictable") and (
            self._pods.leaving or not self.goes_by_priority(job)
        ):
            return True
        return self._pods.any_below(first.priority)

    def plan(self, transaction: Transaction, attempt: Attempt, own: Nodes) -> Evict | None:
        """Return how the job can get its room. `own` has the nodes that it was nominated to.

        If a hook fails, the attempt's last cycle gains the failure, and there is no plan.
        """
        first, task = attempt.job.members[0], _Task(transaction, attempt, own)
        self._budgets.refresh()
        try:
            if not first.ours.having("evictable"):
                plan = self._by_stock_rule(task, own.get(first.pod.uid, ""))
                return self._effect(attempt.job, plan, first.priority) if plan else None
            with transaction.trial():
                self._cluster.remove(each.pod for each in self._pods.leaving.values())
                plan = self._cheapest(task)
        except CycleFailed as failure:
            attempt.failed[-1].fail(failure.verdict)
            return None
        # A filter that has refused nothing cannot help by changing its mind.
        filtered = first.ours.filters and (plan is not None or attempt.by_plugin)
        attempt.plugin_searched |= filtered or not self.goes_by_priority(attempt.job)
        if plan is None or not (plan.evictions or self._pods.leaving):
            return None
        # The room must also be kept from a victim's replacement, whatever its priority.
        earlier = [x.top_victim for x in attempt.job.members if x.top_victim is not None]
        if not self.goes_by_priority(attempt.job):
            # Pods that it may evict could outbid it for ever.
            earlier += (x.outbid_by for x in attempt.job.members if x.outbid_by is not None)
        victims = (self._pods.priority(each.victim) for each in plan.evictions)
        return self._effect(attempt.job, plan, max([first.priority, *earlier, *victims]))

    def is_futile(self, attempt: Attempt) -> bool:
        """Return True only if the job lacks room, and would lack it without every victim."""
        task = _Task(Transaction(self._cluster), attempt, {})
        attempt.kinds = attempt.job.kinds or attempt.kinds  # Old ones give no lower count.
        with task.transaction.trial(), suppress(CycleFailed):  # A real try reports the failure.
            self._cluster.remove(each.pod for each in self._pods.leaving.values())
            return not self._hopeful(task, self._placement.scopes(attempt))
        return False

    def restart_time(self, job: Job) -> float:
        """Return when a replacement that finds no node has its group evicted, if ever."""
        first, group = job.members[0], job.members[0].answers.group
        if not group or group.restart_after is None or group.key not in self._groups.below_minimum:
            return math.inf
        allowed = self._enabled and first.ours.having("evictable")
        return first.created + group.restart_after if allowed else math.inf

    def restart(self, transaction: Transaction, replacement: Record) -> Evict | None:
        """Return the eviction of a pod's own group, if only all of the group would fit."""
        assert replacement.group
        key, cluster = replacement.group, self._cluster
        running = self._groups.members(key, [State.RUNNING])
        anew = [replace(each, pod=each.pod.on_node("")) for each in running]
        pending, lacking = self._groups.admitted(key), self._groups.lacking(key)
        members, need = [*pending, *anew], lacking + len(anew)
        if len(members) < need or self._groups.members(key, [State.STARTING]):
            return None
        why = f'group "{key[1]}" is to start again, as {replacement.pod.name} has found no node'
        evictions = [
            Eviction(x.pod, cluster.node_of(x.pod.uid), replacement.pod, why) for x in running
        ]
        with transaction.trial():
            cluster.remove(each.pod for each in self._pods.leaving.values())
            alone = self._placement.attempt(Job([replacement], 1, ()))
            if self._placement.place(transaction, alone, {}, trying=True):
                return None
            if any(cycle.failures for cycle in alone.failed):  # That shows no lack of room.
                return None
            if pending != [replacement]:  # The others may make up the minimum.
                others = self._placement.attempt(Job(pending, lacking, ()))
                if self._placement.place(transaction, others, {}, trying=True):
                    return None
            cluster.remove(each.pod for each in running)
            attempt = self._placement.attempt(Job(members, need, (), group=key))
            if not self._placement.place(transaction, attempt, {}, trying=True):
                return None
        stand_ins = [
            Nomination(x.pod.successor(), chosen(x), replacement.priority) for x in attempt.placed
        ]
        return Evict([], evictions, "its whole group fits elsewhere", stand_ins=stand_ins)

    def _effect(self, job: Job, plan: Plan, priority: int) -> Evict:
        placed = (each.pod for each in job.members if each.pod.uid in plan.nodes)
        broken = self._budgets.broken(each.victim for each in plan.evictions)
        evictions = [
            x._replace(why=f'{x.why}; that breaks the disruption budget "{budget.name}"')
            if (budget := broken.get(x.victim.uid))
            else x
            for x in plan.evictions
        ]
        return Evict(
            [Nomination(x, plan.nodes[x.uid], priority) for x in placed], evictions, plan.why
        )

    def _by_stock_rule(self, task: _Task, node: str) -> Plan | None:
        first, cycle = task.attempt.job.members[0], task.attempt.failed[-1]
        there = self._pods.each(pod.uid for pod in self._cluster.pods_on(node))
        hopeless = cycle.refused.get(node, Verdict(UNRESOLVABLE)).code == UNRESOLVABLE
        if not hopeless and any(
            x.state in DEPARTING and x.priority < first.priority for x in there
        ):
            return Plan({first.pod.uid: node}, [], "its victims are still leaving")
        choice = self._choose(task, cycle)
        return Plan({first.pod.uid: choice.node}, choice.evictions, choice.why) if choice else None

    def _cheapest(self, task: _Task) -> Plan | None:
        attempt, placement = task.attempt, self._placement
        if not (attempt.within or attempt.near):
            return self._sparing_budgets(task)
        domains = _topology.to_evict(
            attempt, placement.scopes(attempt), placement.occupied(attempt)
        )
        kept = set(task.own.values())
        plans: list[Plan] = []
        hopeful = self._hopeful(task, domains) if attempt.job.need > 1 else domains
        for nodes, _ in sorted(hopeful, key=lambda each: not kept.issubset(each.nodes or ())):
            if plan := self._sparing_budgets(replace(task, among=nodes)):
                plans.append(plan)
                if not plan.evictions or len(plans) * attempt.job.need >= MOST_MEMBERS:
                    break
        return min(plans, key=self._cost, default=None)

    def _hopeful(self, task: _Task, domains: list[Domain]) -> list[Domain]:
        """Leave out the domains that are too full, even if each node with a victim were empty.

        That takes one cycle, and a question for a few nodes of each domain.
        """
        attempt, need = task.attempt, task.attempt.job.need
        if not (domains and attempt.is_simple):
            return domains
        first, names = attempt.job.members[0], {x for each in domains for x in each.nodes or ()}
        cycle = checked(self._placement.reserve(first, only=[], trying=True))
        if cycle.allowed is not None:
            return domains
        search, closed = self._search(task, cycle, ()), attempt.job.closed
        now, empty = (attempt.capacity(names, empty=each).slots for each in (False, True))

        def may_hold(nodes: Collection[str]) -> bool:
            most = sum(empty[name] for name in nodes)
            # The nodes that had no victim last time most likely have none now.
            for name in sorted(nodes, key=lambda each: each not in closed):
                if most >= need and now[name] < empty[name]:
                    if search.has_victims(name):
                        closed.discard(name)
                    else:
                        closed.add(name)
                        most -= empty[name] - now[name]
            return most >= need

        hopeful = [each for each in domains if may_hold(each.nodes or ())]
        self._note(attempt, cycle, search)
        # The first member's answers hold for the others only if the plugin cannot tell them apart.
        reads, pods = frozenset(attempt.fields_read), tuple(x.pod for x in attempt.job.members)
        return hopeful if _are_alike(pods, reads) else domains

    def _cost(self, plan: Plan) -> tuple[int, ...]:
        """Compare plans as kube-scheduler compares nodes."""
        victims = [each.victim for each in plan.evictions]
        priorities = [self._pods.priority(pod) + 2**31 + 1 for pod in victims]
        return len(self._budgets.broken(victims)), max(priorities, default=0), sum(priorities)

    def _sparing_budgets(self, task: _Task) -> Plan | None:
        """Return the first plan that breaks no budget, or else the one that breaks the fewest."""
        found: list[Plan] = []
        untried, seen = [frozenset[str]()], set[frozenset[str]]()
        while untried and len(seen) < MOST_PLANS:
            if (protected := untried.pop()) in seen:
                continue
            seen.add(protected)
            if plan := self._make_room(task, protected):
                if not (remedies := self._budgets.remedies([x.victim for x in plan.evictions])):
                    return plan
                found.append(plan)
                untried += (protected | each for each in reversed(remedies))
        return min(found, key=lambda each: self._cost(each)[0], default=None)

    def _make_room(self, task: _Task, protected: Collection[str]) -> Plan | None:
        transaction, attempt = task.transaction, task.attempt
        plan = self._evict_in_turn(task, attempt.job.members, {}, protected)
        if plan is None and not attempt.is_simple:
            # Find where the members would fit if all that may go had gone, and make room there.
            cycle = checked(self._placement.reserve(attempt.job.members[0], only=[], trying=True))
            if cycle.exclusion and cycle.allowed == set() and cycle.exclusion.code == UNRESOLVABLE:
                return None
            nodes = self._cluster.nodes if task.among is None else task.among
            candidates = self._search(task, cycle, protected).candidates(nodes)
            with transaction.trial():
                self._cluster.remove(candidates)
                found = self._placement.arrange(transaction, attempt, task.among) or []
            pins = {member.pod.uid: node for member, node in found}
            plan = self._evict_in_turn(task, [x for x, _ in found], pins, protected)
        # For one pod and no group of victims, the search has already put back all that it can.
        if plan and (
            attempt.job.group or any(self._groups.key_of(x.victim.uid) for x in plan.evictions)
        ):
            given = self._cluster, self._pods, self._groups, self._placement
            broken = self._budgets.broken(each.victim for each in plan.evictions)
            Reprieve(*given, transaction, attempt, task.among).put_back(plan, broken)
        return plan

    def _evict_in_turn(
        self, task: _Task, members: Sequence[Record], pins: Nodes, protected: Collection[str]
    ) -> Plan | None:
        """Place one member after another, each on its pinned node if it has one."""
        transaction, placement = task.transaction, self._placement
        choices: list[Choice] = []

        def reserve(member: Record) -> Cycle:
            first, pin = task.own.get(member.pod.uid, ""), pins.get(member.pod.uid)
            cycle = checked(
                placement.reserve(member, first, [pin] if pin else task.among, trying=True)
            )
            if cycle.feasible or not member.may_preempt:
                return cycle
            if choice := self._choose(task, cycle, first, protected):
                choices.append(choice)
                transaction.evict(choice.evictions)
                return checked(placement.reserve(member, only=[choice.node], trying=True))
            return cycle

        with transaction.trial():
            done = placement.fill(
                transaction, task.attempt, members, task.attempt.job.need, reserve
            )
            evictions = list(transaction.evictions)
        for cycle in done.placed:  # Unreserve has run by now.
            checked(cycle)
        why = choices[0].why if choices else "pods are already leaving there"
        return Plan(done.nodes, evictions, why) if done.fits else None

    def _search(self, task: _Task, cycle: Cycle, protected: Collection[str]) -> Search:
        earlier = task.transaction.evictions
        return Search(cycle, self._groups, self._budgets, earlier, protected, self._serves)

    def _choose(
        self, task: _Task, cycle: Cycle, first: str = "", protected: Collection[str] = ()
    ) -> Choice | None:
        search = self._search(task, cycle, protected)
        choice = search.best(first)
        self._note(task.attempt, cycle, search)
        return choice

    def _note(self, attempt: Attempt, cycle: Cycle, search: Search) -> None:
        attempt.note(cycle)
        attempt.hindered |= search.hindered
        attempt.obstacle = attempt.obstacle or search.obstacle
        attempt.foreign = attempt.foreign or search.foreign
        attempt.plugin_searched |= search.refused_by_plugin
        if search.by_priority:
            self._by_priority.add(cycle.profile.having("evictable")[0])


@lru_cache(maxsize=64)
def _are_alike(pods: tuple[ApiObject, ...], reads: frozenset[Path]) -> bool:
    """Return whether pods are equal in these fields, and in their right to preempt."""
    views = (pod.view for pod in pods)
    seen = {(x.spec.priority, x.spec.preemption_policy, reads and project(x, reads)) for x in views}
    return len(seen) == 1
