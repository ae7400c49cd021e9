"""Finds the victims that would make room for a whole job, and changes nothing.

Without `PreemptionPlugin` that is kube-scheduler's search, for one pod. With it, the members are
placed one after another, each evicting what it needs. Every victim that the finished plan can do
without is then put back. If the plan breaks a disruption budget, other plans are tried.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from kubesched_host.records import UNRESOLVABLE, Verdict
from kubesched_scheduler.cluster import Cluster, Nomination
from kubesched_scheduler.cycle import Cycle, CycleFailed, Eviction
from kubesched_scheduler.scheduling._budgets import Budgets
from kubesched_scheduler.scheduling._events import Evict
from kubesched_scheduler.scheduling._groups import Groups
from kubesched_scheduler.scheduling._placement import Attempt, Placement
from kubesched_scheduler.scheduling._pods import DEPARTING, Pods, Record
from kubesched_scheduler.scheduling._queue import Job
from kubesched_scheduler.scheduling._transaction import Transaction, chosen
from kubesched_scheduler.scheduling._victims import Choice, Search

MOST_PLANS = 32
"""How many plans are tried in search of one that breaks no budget."""

Nodes = dict[str, str]
"""A node for each of a job's pods, by UID."""


@dataclass
class _Plan:
    nodes: Nodes
    evictions: list[Eviction]
    why: str


class Preemption:
    def __init__(self, cluster: Cluster, pods: Pods, groups: Groups, placement: Placement) -> None:
        self._cluster, self._pods, self._groups = cluster, pods, groups
        self._placement, self._budgets = placement, Budgets(cluster, pods)
        self._by_priority: set[object] = set()
        """The plugins that are known to leave `evictable` to its default."""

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
        first = attempt.job.members[0]
        self._budgets.refresh()
        try:
            if not first.ours.having("evictable"):
                plan = self._by_stock_rule(transaction, attempt, own.get(first.pod.uid, ""))
                return self._effect(attempt.job, plan, first.priority) if plan else None
            with transaction.trial():
                self._cluster.remove(each.pod for each in self._pods.leaving.values())
                plan = self._sparing_budgets(transaction, attempt, own)
        except CycleFailed as failure:
            attempt.failed[-1].fail(failure.verdict)
            return None
        attempt.plugin_searched = first.ours.filters or not self.goes_by_priority(attempt.job)
        if plan is None or not (plan.evictions or self._pods.leaving):
            return None
        # The room must also be kept from a victim's replacement, whatever its priority.
        earlier = (x.top_victim for x in attempt.job.members if x.top_victim is not None)
        victims = (self._pods.priority(each.victim) for each in plan.evictions)
        return self._effect(attempt.job, plan, max([first.priority, *earlier, *victims]))

    def _effect(self, job: Job, plan: _Plan, priority: int) -> Evict:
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

    def _by_stock_rule(self, transaction: Transaction, attempt: Attempt, node: str) -> _Plan | None:
        first, cycle = attempt.job.members[0], attempt.failed[-1]
        there = self._pods.each(pod.uid for pod in self._cluster.pods_on(node))
        hopeless = cycle.refused.get(node, Verdict(UNRESOLVABLE)).code == UNRESOLVABLE
        if not hopeless and any(
            x.state in DEPARTING and x.priority < first.priority for x in there
        ):
            return _Plan({first.pod.uid: node}, [], "its victims are still leaving")
        choice = self._search(transaction, attempt, cycle)
        return _Plan({first.pod.uid: choice.node}, choice.evictions, choice.why) if choice else None

    def _sparing_budgets(
        self, transaction: Transaction, attempt: Attempt, own: Nodes
    ) -> _Plan | None:
        """Return the first plan that breaks no budget, or else the one that breaks the fewest."""
        found: list[tuple[int, _Plan]] = []
        untried, seen = [frozenset[str]()], set[frozenset[str]]()
        while untried and len(seen) < MOST_PLANS:
            if (protected := untried.pop()) in seen:
                continue
            seen.add(protected)
            if plan := self._place_evicting(transaction, attempt, own, protected):
                victims = [each.victim for each in plan.evictions]
                if not (remedies := self._budgets.remedies(victims)):
                    return plan
                found.append((len(self._budgets.broken(victims)), plan))
                untried += (protected | each for each in reversed(remedies))
        return min(found, key=lambda each: each[0])[1] if found else None

    def _place_evicting(
        self, transaction: Transaction, attempt: Attempt, own: Nodes, protected: Collection[str]
    ) -> _Plan | None:
        choices: list[Choice] = []

        def reserve(member: Record) -> Cycle:
            first = own.get(member.pod.uid, "")
            cycle = self._placement.reserve(member, first, trying=True)
            if cycle.feasible or cycle.failures or not member.may_preempt:
                return cycle
            if choice := self._search(transaction, attempt, cycle, first, protected):
                choices.append(choice)
                transaction.evict(choice.evictions)
                return self._placement.reserve(member, only=[choice.node], trying=True)
            return cycle

        with transaction.trial():
            inner = Attempt(attempt.job, attempt.stock, reads=attempt.reads)
            self._placement.place(transaction, inner, lambda member: _checked(reserve(member)))
            evictions = list(transaction.evictions)
        for cycle in inner.placed:  # Unreserve has run by now.
            _checked(cycle)
        if not inner.fits:
            return None
        why = choices[0].why if choices else "pods are already leaving there"
        plan = _Plan({cycle.pod.uid: chosen(cycle) for cycle in inner.placed}, evictions, why)
        # For one pod and no group of victims, the search has already put back all that it can.
        if attempt.job.group or any(self._groups.key_of(x.victim.uid) for x in evictions):
            self._reprieve(transaction, attempt, plan)
        return plan

    def _reprieve(self, transaction: Transaction, attempt: Attempt, plan: _Plan) -> None:
        """Put back each victim, or group of victims, that the whole plan can do without."""
        pods, groups, cluster = self._pods, self._groups, self._cluster
        broken = self._budgets.broken(each.victim for each in plan.evictions)
        victims = {each.victim.uid for each in plan.evictions}
        keys = dict.fromkeys(filter(None, map(groups.key_of, victims)))
        whole = {key for key in keys if groups.spare(key, victims) < 0}
        units: dict[object, list[Eviction]] = {}
        for each in plan.evictions:
            key = groups.key_of(each.victim.uid)
            units.setdefault(key if key in whole else each.victim.uid, []).append(each)

        def importance(unit: list[Eviction]) -> tuple[bool, int, int]:
            guarded = any(each.victim.uid in broken for each in unit)
            return guarded, max(pods.priority(each.victim) for each in unit), len(unit)

        def put_back(evictions: list[Eviction]) -> bool:
            with transaction.trial():
                for each in evictions:
                    cluster.assume(each.victim)
                if nodes := self._place_again(transaction, attempt, plan.nodes, evictions):
                    plan.nodes, back = nodes, {each.victim.uid for each in evictions}
                    plan.evictions = [x for x in plan.evictions if x.victim.uid not in back]
                    transaction.commit()
            return bool(nodes)

        with transaction.trial():
            cluster.remove(each.victim for each in plan.evictions)
            self._occupy(plan.nodes)
            for unit in sorted(units.values(), key=importance, reverse=True):
                key = groups.key_of(unit[0].victim.uid)
                if put_back(unit) or not (key and key in whole) or groups.spare(key) <= 0:
                    continue
                # The group may be able to spare the members that are in the way.
                before = plan.nodes, plan.evictions
                with transaction.trial():
                    lost = {each.victim.uid for each in unit if not put_back([each])}
                    if groups.spare(key, lost) >= 0:
                        transaction.commit()
                    else:
                        plan.nodes, plan.evictions = before

    def _place_again(
        self, transaction: Transaction, attempt: Attempt, nodes: Nodes, back: list[Eviction]
    ) -> Nodes | None:
        """Return where the members fit beside victims that are back, and leave them there.

        The members on those victims' nodes are tried first, which is cheap and mostly fails.
        """
        members, taken = self._pods.each(nodes), {each.node for each in back}
        displaced = [each for each in members if nodes[each.pod.uid] in taken] or members[-1:]

        def reserve(member: Record) -> Cycle:
            return _checked(self._placement.reserve(member, nodes[member.pod.uid], trying=True))

        for some in [displaced, members] if displaced != members else [members]:
            inner = Attempt(Job(some, len(some), ()), attempt.stock)
            with transaction.trial():
                self._cluster.remove(each.pod for each in some)
                if not self._placement.place(transaction, inner, reserve):
                    return None
            nodes = nodes | {cycle.pod.uid: chosen(cycle) for cycle in inner.placed}
        self._occupy(nodes)
        return nodes

    def _occupy(self, nodes: Mapping[str, str]) -> None:
        for each in self._pods.each(nodes):
            self._cluster.assume(each.pod.on_node(nodes[each.pod.uid]))

    def _search(
        self,
        transaction: Transaction,
        attempt: Attempt,
        cycle: Cycle,
        first: str = "",
        protected: Collection[str] = (),
    ) -> Choice | None:
        given = self._pods, self._groups, self._budgets, transaction.evictions, protected
        search = Search(cycle, *given)
        choice = search.best(first)
        attempt.note_reads(cycle)
        attempt.hindered |= search.hindered
        attempt.plugin_searched |= search.refused_by_plugin
        if search.by_priority:
            self._by_priority.add(cycle.profile.having("evictable")[0])
        return choice


def _checked(cycle: Cycle) -> Cycle:
    if cycle.failures:
        raise CycleFailed(cycle.status.plugin, cycle.failures[0])
    return cycle
