"""Finds nodes for a job, and if there are none, the victims that would make room for all of it."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple

from kubesched import Pod
from kubesched_host.records import UNRESOLVABLE, UNSCHEDULABLE, Verdict
from kubesched_scheduler.cluster import Cluster, Nomination
from kubesched_scheduler.cycle import (
    Cycle,
    CycleFailed,
    Eviction,
    Profile,
    filter_nodes,
    post_filter,
    reach,
    score_nodes,
)
from kubesched_scheduler.scheduling._budgets import Budgets
from kubesched_scheduler.scheduling._groups import Groups
from kubesched_scheduler.scheduling._jobs import Entry, Job
from kubesched_scheduler.scheduling._residents import Residents
from kubesched_scheduler.scheduling._victims import Choice, Search

Own = dict[str, Nomination]
"""The nominations that a job's members had before this attempt, by UID."""


@dataclass
class Attempt:
    """One try of a job. If it fits, the cycles in `placed` hold their room."""

    placed: list[Cycle] = field(default_factory=list)
    failed: list[Cycle] = field(default_factory=list)
    fits: bool = False

    @property
    def resolvable(self) -> bool:
        """Whether any node was refused for a reason that evicting pods could remove."""
        verdicts = (verdict for cycle in self.failed for verdict in set(cycle.refused.values()))
        return any(verdict.code == UNSCHEDULABLE for verdict in verdicts)


class EvictionPlan(NamedTuple):
    nominations: list[Nomination]
    evictions: list[Eviction]
    """Empty if the pods that are already leaving make enough room."""
    why: str
    """Why the nodes were chosen."""


class Planner:
    def __init__(
        self,
        cluster: Cluster,
        residents: Residents,
        groups: Groups,
        start_cycle: Callable[[Entry], Cycle],
    ) -> None:
        self.budgets = Budgets(cluster, residents.leaving)
        self.last_step = "permit"
        """How far a placed pod goes before the next member is tried."""
        self.nodes_for: Callable[[Entry, bool], list[str] | None] = lambda *_: None
        """Gives the only nodes to try for a pod, or None for all. Its flag says: by evicting."""
        self._cluster, self._residents, self._groups = cluster, residents, groups
        self._start_cycle = start_cycle
        self._by_priority: set[object] = set()
        """The plugins that are known to leave `evictable` to its default."""

    def place(self, job: Job, own: Own) -> Attempt:
        """Reserve nodes for as many members as the job needs, or for none."""
        return self._each(
            job, lambda entry: self._reserve(entry, self.last_step, _node(own, entry))
        )

    def reserve_among(self, entry: Entry, names: list[str]) -> Cycle | None:
        """Reserve the best of these nodes for one pod, if any fits."""
        alone = Job([entry], 1, ())
        attempt = self._each(alone, lambda _: self._reserve(entry, "reserve", "", names, True))
        return attempt.placed[0] if attempt.fits else None

    def goes_by_priority(self, profile: Profile) -> bool:
        """Return whether it is known that only pods of lower priority may be evicted."""
        return self._by_priority.issuperset(profile.having("evictable")[:1])

    def could_make_room(self, job: Job) -> bool:
        """Return False if a search for victims is sure to find none."""
        first = job.members[0]
        if not first.profile.having("evictable"):
            # The stock scheduler would evict for one member, whether or not the rest then fit.
            if job.group or not first.profile.stock.preempts:
                return False
        elif self._residents.going or not self.goes_by_priority(first.profile):
            return True
        return self._residents.any_below(first.priority)

    def make_room(self, job: Job, failed: Cycle, own: Own) -> EvictionPlan | None:
        """Return how the job can get its room, with nothing changed yet.

        If a hook fails, its cycle's `failures` gain the reason, and there is no plan.
        """
        try:
            if failed.profile.having("evictable"):
                return self._by_plugins_rule(job, own)
            return self._by_stock_rule(job.members[0], failed, own)
        except CycleFailed as failure:
            failed.fail(failure.verdict)
            return None

    def _by_stock_rule(self, entry: Entry, failed: Cycle, own: Own) -> EvictionPlan | None:
        node = _node(own, entry)
        leaving = (x for x in self._cluster.pods_on(node) if x.uid in self._residents.leaving)
        hopeless = failed.refused.get(node, Verdict(UNRESOLVABLE)).code == UNRESOLVABLE
        if not hopeless and any(self._residents.priority(x) < entry.priority for x in leaving):
            return EvictionPlan([own[entry.pod.uid]], [], "its victims are still leaving")
        choice = self._search(failed).best()
        if choice is None:
            return None
        nomination = Nomination(entry.pod, choice.node, entry.priority)
        return EvictionPlan([nomination], choice.evictions, choice.why)

    def _by_plugins_rule(self, job: Job, own: Own) -> EvictionPlan | None:
        """Place the whole job on a supposed cluster, from which each member's victims are gone."""
        choices: list[Choice] = []

        def reserve(entry: Entry) -> Cycle:
            cycle = self._reserve(entry, "reserve", _node(own, entry), trying=True)
            if not (cycle.feasible or cycle.failures) and may_preempt(entry):
                search = self._search(cycle)
                choice = search.best(_node(own, entry))
                if search.by_priority:
                    self._by_priority.add(entry.profile.having("evictable")[0])
                if choice:
                    choices.append(choice)
                    victims = [each.victim for each in choice.evictions]
                    supposed.enter_context(self._cluster.suppose(removed=victims))
                    cycle = self._reserve(entry, "reserve", only=[choice.node], trying=True)
            if cycle.failures:
                raise CycleFailed(cycle.status.plugin, cycle.failures[0])
            return cycle

        with ExitStack() as supposed:
            supposed.enter_context(self._cluster.suppose(removed=self._residents.going))
            attempt = self._each(job, reserve)
            release(attempt.placed if attempt.fits else [])
        for cycle in attempt.placed:
            if cycle.failures:
                raise CycleFailed("", cycle.failures[0])
        evictions = [each for choice in choices for each in choice.evictions]
        if not attempt.fits or not (evictions or self._residents.going):
            return None
        # The room must also be kept from a victim's replacement, whatever its priority.
        priority = max(
            job.members[0].priority,
            *(each.priority for each in own.values()),
            *(self._residents.priority(each.victim) for each in evictions),
            -(2**31),
        )
        pods = {entry.pod.uid: entry.pod for entry in job.members}
        nominations = [Nomination(pods[x.pod.uid], chosen(x), priority) for x in attempt.placed]
        why = choices[0].why if choices else "pods are already leaving there"
        return EvictionPlan(nominations, evictions, why)

    def _search(self, cycle: Cycle) -> Search:
        own_rule = bool(cycle.profile.having("evictable"))
        return Search(cycle, self._residents, self._groups, self.budgets, own_rule)

    def _each(self, job: Job, reserve: Callable[[Entry], Cycle]) -> Attempt:
        attempt = Attempt()
        try:
            for entry in job.members:
                cycle = reserve(entry)
                holds = cycle.passed.get("reserve") and not (
                    cycle.failures or cycle.status.rejected
                )
                if not holds and chosen(cycle):
                    release([cycle])
                (attempt.placed if holds else attempt.failed).append(cycle)
                attempt.fits = len(attempt.placed) == job.need
                if attempt.fits or len(job.members) - len(attempt.failed) < job.need:
                    break
        finally:
            if not attempt.fits:
                release(attempt.placed)
        return attempt

    def _reserve(
        self,
        entry: Entry,
        step: str,
        first: str = "",
        only: list[str] | None = None,
        trying: bool = False,
    ) -> Cycle:
        """Take a pod from PreFilter to this step. `trying` leaves out PostFilter."""
        cycle = self._start_cycle(entry)
        cycle.exact_reasons &= not trying
        if not self._cluster.nodes:
            cycle.status = Verdict(UNRESOLVABLE, "no nodes available to schedule pods")
            return cycle
        try:
            names = self.nodes_for(entry, trying) if only is None else only
            first = first if names is None or first in names else ""
            feasible = filter_nodes(cycle, names, first=first)
            if not feasible:
                cycle.status = cycle.status if trying else post_filter(cycle)
                return cycle
            totals = score_nodes(cycle, feasible) if len(feasible) > 1 else {feasible[0]: 0}
            # The scheduler breaks ties at random. Here the first node wins, so that runs repeat.
            node = max(totals, key=totals.__getitem__)
            cycle.check_fit(node)
            reach(cycle, step, [node])
        except CycleFailed as failure:
            cycle.fail(failure.verdict)
        return cycle


def may_preempt(entry: Entry) -> bool:
    return Pod(entry.pod.data).spec.preemption_policy != "Never"


def chosen(cycle: Cycle) -> str:
    """Return the node with which a cycle came to Reserve, or an empty string."""
    return next(iter(cycle.passed.get("reserve", ())), "")


def release(cycles: list[Cycle]) -> None:
    """Give up the room that these cycles hold, the last one first."""
    for cycle in reversed(cycles):
        reach(cycle, "unreserve", [chosen(cycle)])


def _node(own: Own, entry: Entry) -> str:
    return own[entry.pod.uid].node if entry.pod.uid in own else ""
