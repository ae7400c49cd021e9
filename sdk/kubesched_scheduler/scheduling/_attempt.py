"""What one try of a job has found out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from kubesched_host.records import UNSCHEDULABLE
from kubesched_scheduler.cycle import Cycle
from kubesched_scheduler.plugins import MEMBERS
from kubesched_scheduler.scheduling._kinds import Capacity, Kind, kinds_of
from kubesched_scheduler.scheduling._queue import Job, Path
from kubesched_scheduler.stock import Stock

BUDGET, NODES_FOR_FREE = 300_000, 100
"""Taking back one placement costs the search this many, plus one for each node that it may use."""


@dataclass
class Attempt:
    job: Job
    stock: Stock
    counts_room: bool
    """Whether the stock filters apply."""
    within: Sequence[str] = ()
    near: Sequence[str] = ()
    placed: list[Cycle] = field(default_factory=list)
    """The members that found a node in the best domain. If the job fits, they hold their room."""
    failed: list[Cycle] = field(default_factory=list)
    domain: str = ""
    budget: int = BUDGET
    refusers: set[str] = field(default_factory=set)
    """The stock filters and the plugins that have refused a node, for any member in any domain."""
    resolvable: bool = False
    """Whether a node may have been refused for a reason that evicting pods could remove."""
    reads: set[Path] = field(default_factory=set)
    """The fields of the job's pods that plugins have read."""
    plugin_searched: bool = False
    """Whether a plugin's answer may be why the search for victims failed."""
    hindered: bool = False
    """Whether that search had to pass over a pod, for a reason that may end at any time."""
    obstacle: str = ""
    """Why a group of victims cannot go."""
    evicts_lower: bool = False
    """Whether the job may evict every pod of lower priority, and that would not be enough."""

    @property
    def fits(self) -> bool:
        return len(self.placed) == self.job.need

    @property
    def gave_up(self) -> bool:
        return self.budget <= 0

    @property
    def by_plugin(self) -> bool:
        return not self.refusers.isdisjoint(
            x.name for x in self.job.members[0].ours.at("preFilter")
        )

    @cached_property
    def kinds(self) -> list[Kind]:
        return kinds_of(self.job.members, self.stock)

    @property
    def is_simple(self) -> bool:
        """Whether it is sure not to matter which of its feasible nodes each member takes."""
        if len(self.job.members) == 1:
            return True
        first, *others = self.kinds
        return not (others or first.attracted or first.terms[1:] or self.by_plugin)

    def capacity(self, nodes: Iterable[str], *, empty: bool = False) -> Capacity:
        return Capacity(self.kinds, self.stock if self.counts_room else None, nodes, empty=empty)

    def note(self, cycle: Cycle) -> None:
        """Call this before the next cycle starts, which makes the guest forget what it has read."""
        for verdict in {*cycle.rejections.values(), *cycle.excluded.values()}:
            self.refusers.update(verdict.plugin.split(","))
            self.resolvable |= verdict.code == UNSCHEDULABLE
        for plugin in cycle.profile.having("podreads"):
            answer = plugin.call("podreads", cycle.cluster, cycle.pod).answer
            self.reads.update(map(tuple, answer or ()))
            in_group = MEMBERS in plugin.kinds_read and self.job.members[0].group
            if "Pod" in plugin.kinds_read or in_group:  # It can find this pod, and read nothing.
                self.reads.add(("metadata", "uid"))
