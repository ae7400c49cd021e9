"""Reserves a node for each member of a job, or for none."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from kubesched_host.records import UNRESOLVABLE, UNSCHEDULABLE, Verdict
from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.cycle import (
    Cycle,
    CycleFailed,
    Profile,
    filter_nodes,
    post_filter,
    reach,
    score_nodes,
)
from kubesched_scheduler.scheduling._options import Options
from kubesched_scheduler.scheduling._pods import Record
from kubesched_scheduler.scheduling._queue import Job, Path
from kubesched_scheduler.scheduling._transaction import Transaction, chosen, release
from kubesched_scheduler.stock import NODE_LOCAL, Stock

MakeCycle = Callable[..., Cycle]
"""Takes the arguments of `Cycle`."""
Shapes = Mapping[Hashable, tuple[ApiObject, int]]
"""For each kind of member that the stock filters can tell apart: one of them, and how many."""


@dataclass
class Attempt:
    """One try of a job. If it fits, the cycles in `placed` hold their room."""

    job: Job
    stock: Stock
    placed: list[Cycle] = field(default_factory=list)
    failed: list[Cycle] = field(default_factory=list)
    reads: set[Path] = field(default_factory=set)
    """The fields of the job's pods that plugins have read."""
    plugin_searched: bool = False
    """Whether a plugin's answer may be why the search for victims failed."""
    hindered: bool = False
    """Whether that search had to pass over a pod, for a reason that may end at any time."""
    evicts_lower: bool = False
    """Whether the job may evict every pod of lower priority, and that would not be enough."""

    @property
    def fits(self) -> bool:
        return len(self.placed) == self.job.need

    @property
    def resolvable(self) -> bool:
        """Whether any node was refused for a reason that evicting pods could remove."""
        verdicts = (verdict for cycle in self.failed for verdict in set(cycle.refused.values()))
        return any(verdict.code == UNSCHEDULABLE for verdict in verdicts)

    @cached_property
    def shapes(self) -> Shapes:
        found: dict[Hashable, tuple[ApiObject, int]] = {}
        for each in self.job.members:
            shape = self.stock.shape(each.pod)
            found[shape] = each.pod, found.get(shape, (None, 0))[1] + 1
        return found

    def note_reads(self, cycle: Cycle) -> None:
        """Call this before the next cycle starts, which makes the guest forget."""
        for plugin in cycle.profile.having("podreads"):
            answer = plugin.call("podreads", cycle.cluster, cycle.pod).answer
            self.reads.update(map(tuple, answer or ()))
            if "Pod" in plugin.kinds_read:  # It can find this pod in a list, and read nothing.
                self.reads.add(("metadata", "uid"))


class Placement:
    def __init__(self, cluster: Cluster, options: Options, make_cycle: MakeCycle) -> None:
        self._cluster, self._options, self._make_cycle = cluster, options, make_cycle
        self._stocks: dict[int, Stock] = {}

    def stock(self, profile: Profile) -> Stock:
        if id(profile) not in self._stocks:
            self._stocks[id(profile)] = Stock(self._cluster, profile.stock)
        return self._stocks[id(profile)]

    def rivals(self, pod: ApiObject, priority: int) -> dict[str, list[ApiObject]]:
        """Return the nominated pods whose room this pod must leave free, by node."""
        rivals: dict[str, list[ApiObject]] = {}
        for each in self._cluster.nominations.values():
            if each.priority >= priority and each.pod.uid != pod.uid:
                rivals.setdefault(each.node, []).append(each.pod)
        return rivals

    def is_unchecked(self, record: Record) -> bool:
        """Return whether the real scheduler checks more for a pod than the stock rules can."""
        return self._options.served and bool(self.stock(record.ours).undecided(record.pod))

    def room_when_empty(self, attempt: Attempt) -> float:
        """Return at most how many of a job's members would fit if the cluster had no other pod."""
        stock, nodes, total = attempt.stock, self._cluster.nodes, 0.0
        for pod, count in attempt.shapes.values():
            refused = stock.refusals(pod, nodes).items()
            never = {
                name for name, x in refused if x.code == UNRESOLVABLE and x.plugin in NODE_LOCAL
            }
            total += min(count, stock.slots(pod, nodes.keys() - never, empty=True))
        return total

    def place(
        self, transaction: Transaction, attempt: Attempt, reserve: Callable[[Record], Cycle]
    ) -> bool:
        """Call `reserve` for each member, until enough hold room or too few are left."""
        job = attempt.job
        with transaction.trial():
            for member in job.members:
                cycle = reserve(member)
                holds = _holds(cycle)
                if job.need > 1 or not holds:
                    attempt.note_reads(cycle)
                if holds:
                    transaction.reserved.append(cycle)
                (attempt.placed if holds else attempt.failed).append(cycle)
                if attempt.fits:
                    transaction.commit()
                if attempt.fits or len(job.members) - len(attempt.failed) < job.need:
                    break
        return attempt.fits

    def reserve(
        self,
        record: Record,
        first: str = "",
        only: Sequence[str] | None = None,
        *,
        trying: bool = False,
    ) -> Cycle:
        """Take a pod from PreFilter to its best node, which is `first` if that one fits.

        A pod that is only `trying` gets no PostFilter and no Permit.
        """
        cycle = self._cycle(record, trying)
        names = self._nodes(record, trying) if only is None else only
        if not self._cluster.nodes:
            cycle.status = Verdict(UNRESOLVABLE, "no nodes available to schedule pods")
            return cycle
        try:
            first = first if names is None or first in names else ""
            feasible = filter_nodes(cycle, names, first=first)
            if not feasible:
                cycle.status = cycle.status if trying else post_filter(cycle)
                return cycle
            totals = score_nodes(cycle, feasible) if len(feasible) > 1 else {feasible[0]: 0}
            # The scheduler breaks ties at random. Here the first node wins, so that runs repeat.
            node = max(totals, key=totals.__getitem__)
            cycle.check_fit(node)
            reach(cycle, "reserve" if trying or self._options.served else "permit", [node])
        except CycleFailed as failure:
            cycle.fail(failure.verdict)
        if chosen(cycle) and not _holds(cycle):
            release([cycle])
        return cycle

    def reserve_among(self, record: Record, names: Collection[str]) -> Cycle | None:
        """Reserve the best of these nodes for one pod, if any fits."""
        known = [name for name in names if name in self._cluster.nodes]
        return cycle if _holds(cycle := self.reserve(record, only=known, trying=True)) else None

    def _cycle(self, record: Record, trying: bool) -> Cycle:
        options, stock = self._options, self.stock(record.ours)
        calls, record.calls = list(record.calls), ()
        return self._make_cycle(
            record.ours,
            self._cluster,
            record.pod,
            rivals=self.rivals(record.pod, record.priority),
            fit=stock if options.fit else None,
            unapplied=None if options.fit else stock,
            exact_reasons=not (trying or options.served),
            calls=calls,
        )

    def _nodes(self, record: Record, evicting: bool) -> list[str] | None:
        """Return the only nodes to try for a pod, or None for all."""
        avoided = record.back_off.avoided if record.back_off else ()
        offered = set(record.offered) if evicting and self.is_unchecked(record) else None
        if not avoided and offered is None:
            return None
        names = (name for name in self._cluster.nodes if name not in avoided)
        return [name for name in names if offered is None or name in offered]


def _holds(cycle: Cycle) -> bool:
    return bool(chosen(cycle)) and not (cycle.failures or cycle.status.rejected)


def slots(stock: Stock, shapes: Shapes, nodes: Collection[str]) -> float:
    """Return at most how many of a job's members the free resources of these nodes could take."""
    return sum(min(count, stock.slots(pod, nodes)) for pod, count in shapes.values())
