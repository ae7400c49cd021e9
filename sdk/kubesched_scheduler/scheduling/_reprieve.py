"""Puts back each victim, or group of victims, that a whole plan can do without."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass

from kubesched.helpers import amounts_of
from kubesched_scheduler.cluster import Store, requests_of
from kubesched_scheduler.cycle import Cycle, CycleFailed, Eviction
from kubesched_scheduler.scheduling._asking import GroupKey
from kubesched_scheduler.scheduling._attempt import Attempt
from kubesched_scheduler.scheduling._groups import Groups
from kubesched_scheduler.scheduling._placement import Nodes, Placement
from kubesched_scheduler.scheduling._pods import Pods, Record
from kubesched_scheduler.scheduling._transaction import Transaction


@dataclass
class Plan:
    nodes: Nodes
    evictions: list[Eviction]
    why: str


@dataclass
class Reprieve:
    cluster: Store
    pods: Pods
    groups: Groups
    placement: Placement
    transaction: Transaction
    attempt: Attempt
    among: Sequence[str] | None

    def put_back(self, plan: Plan, breaking: Container[str]) -> None:
        """Change the plan. Victims that are `breaking` a budget come first, then the highest."""
        groups, victims = self.groups, {each.victim.uid for each in plan.evictions}
        keys = dict.fromkeys(filter(None, map(groups.key_of, victims)))
        whole = {key for key in keys if groups.spare(key, victims) < 0}
        units: dict[object, list[Eviction]] = {}
        for each in plan.evictions:
            key = groups.key_of(each.victim.uid)
            units.setdefault(key if key in whole else each.victim.uid, []).append(each)

        def importance(unit: list[Eviction]) -> tuple[bool, int, int]:
            guarded = any(each.victim.uid in breaking for each in unit)
            return guarded, max(self.pods.priority(each.victim) for each in unit), len(unit)

        with self.transaction.trial():
            self.cluster.remove(each.victim for each in plan.evictions)
            self._occupy(plan.nodes)
            for unit in sorted(units.values(), key=importance, reverse=True):
                key = groups.key_of(unit[0].victim.uid)
                if self._spare(plan, unit) or not (key and key in whole) or groups.spare(key) <= 0:
                    continue
                # The group may be able to spare the members that are in the way.
                if self._spare_enough(plan, key, unit):
                    continue
                if (by_size := _smallest_first(unit)) != unit:
                    self._spare_enough(plan, key, by_size)

    def _spare_enough(self, plan: Plan, key: GroupKey, members: list[Eviction]) -> bool:
        """Put back each member that fits, in turn. Keep that if the group can lose the others."""
        before = plan.nodes, plan.evictions
        with self.transaction.trial():
            lost = {each.victim.uid for each in members if not self._spare(plan, [each])}
            if enough := self.groups.spare(key, lost) >= 0:
                self.transaction.commit()
            else:
                plan.nodes, plan.evictions = before
        return enough

    def _spare(self, plan: Plan, back: list[Eviction]) -> bool:
        """Put victims back, and keep that if the members can be placed beside them."""
        with self.transaction.trial():
            for each in back:
                self.cluster.assume(each.victim)
            if self.attempt.is_simple and not self._displaced_fit(plan.nodes, back):
                return False
            self.cluster.remove(each.pod for each in self.pods.each(plan.nodes))
            nodes = self.cluster.nodes if self.among is None else self.among
            if self.attempt.capacity(nodes).members(nodes) < self.attempt.job.need:
                return False
            with self.transaction.trial():
                done = self.placement.fit(
                    self.transaction, self.attempt, self.among, plan.nodes, True
                )
            for cycle in (*done.placed, *done.failed):
                checked(cycle)
            if done.fits:
                spared = {each.victim.uid for each in back}
                plan.evictions = [x for x in plan.evictions if x.victim.uid not in spared]
                plan.nodes = done.nodes
                self._occupy(plan.nodes)
                self.transaction.commit()
        return done.fits

    def _displaced_fit(self, nodes: Nodes, back: list[Eviction]) -> bool:
        """Try only the members on those victims' nodes, which is cheap and mostly fails."""
        members, taken = self.pods.each(nodes), {each.node for each in back}
        displaced = [each for each in members if nodes[each.pod.uid] in taken] or members[-1:]

        def reserve(member: Record) -> Cycle:
            first = nodes[member.pod.uid]
            return checked(self.placement.reserve(member, first, self.among, trying=True))

        with self.transaction.trial():
            self.cluster.remove(each.pod for each in displaced)
            given = self.transaction, self.attempt, displaced, len(displaced), reserve
            return self.placement.fill(*given).fits

    def _occupy(self, nodes: Nodes) -> None:
        for each in self.pods.each(nodes):
            self.cluster.assume(each.pod.on_node(nodes[each.pod.uid]))


def _smallest_first(members: list[Eviction]) -> list[Eviction]:
    """A size is the sum of a member's shares of what they all request. More small ones fit."""
    sizes = {each: amounts_of(requests_of(each.victim.view)) for each in members}
    total = sum(map(Counter, sizes.values()), Counter[str]())
    return sorted(members, key=lambda each: sum(y / total[x] for x, y in sizes[each].items() if y))


def checked(cycle: Cycle) -> Cycle:
    """A hook that fails during a search for victims ends that search."""
    if cycle.failures:
        raise CycleFailed(cycle.status.plugin, cycle.failures[0])
    return cycle
