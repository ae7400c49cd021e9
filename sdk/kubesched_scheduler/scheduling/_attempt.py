"""What one try of a job has found out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from kubesched_host.records import UNSCHEDULABLE
from kubesched_scheduler.cycle import Cycle
from kubesched_scheduler.plugins import MEMBERS
from kubesched_scheduler.scheduling._kinds import Capacity, Kind, kinds_of
from kubesched_scheduler.scheduling._queue import Job, Path
from kubesched_scheduler.stock import Stock

BUDGET = 200_000
"""What the search may spend on tries that lead nowhere. The stock filters cost 1 for each node."""
COST_OF_A_TRY, COST_OF_A_HOOK = 100, 10


@dataclass
class Attempt:
    job: Job
    stock: Stock
    counts_room: bool
    """Whether the stock filters apply."""
    lowest: Callable[[str], float]
    """Returns the lowest priority of the pods on a node."""
    barred: set[str] = field(default_factory=set)
    """The nodes that backfill keeps the job from."""
    is_special: bool = False
    """Whether backfill may have refused it for something that equal jobs do not share."""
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
    fields_read: set[Path] = field(default_factory=set)
    """The fields of the job's pods that plugins have read."""
    can_be_found: bool = False
    """Whether a plugin has listed pods, and so may know of the job's pods without reading them."""
    plugin_searched: bool = False
    """Whether a plugin's answer may be why the search for victims failed."""
    hindered: bool = False
    """Whether that search had to pass over a pod, for a reason that may end at any time."""
    obstacle: str = ""
    """Why a group of victims cannot go."""
    foreign: str = ""
    """Another scheduler, whose pods the search had to pass over."""
    evicts_lower: bool = False
    """Whether the job may evict every pod of lower priority, and that would not be enough."""

    @property
    def fits(self) -> bool:
        return len(self.placed) == self.job.need

    @property
    def reads(self) -> set[Path]:
        """Return the fields in which another job must be equal, to get the same answers."""
        return self.fields_read | ({("metadata", "uid")} if self.can_be_found else set())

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
        job = self.job
        if job.members[1:] or not job.kinds:  # The cluster has a say in how several are sorted.
            job.kinds = kinds_of(job.members, self.stock)
        return job.kinds

    @property
    def is_simple(self) -> bool:
        """Whether it is sure not to matter which of its feasible nodes each member takes."""
        if len(self.job.members) == 1:
            return True
        first, *others = self.kinds
        tied = self.stock.ties_nodes_together(first.pod)
        return not (others or first.attracted or first.terms[1:] or self.by_plugin or tied)

    def capacity(self, nodes: Iterable[str], *, empty: bool = False) -> Capacity:
        return Capacity(self.kinds, self.stock if self.counts_room else None, nodes, empty=empty)

    def note(self, cycle: Cycle) -> None:
        """Call this before the next cycle starts, which makes the guest forget what it has read."""
        for verdict in {*cycle.rejections.values(), *cycle.excluded.values()}:
            self.refusers.update(verdict.plugin.split(","))
            self.resolvable |= verdict.code == UNSCHEDULABLE
        for plugin in cycle.profile.having("podreads"):
            answer = plugin.call("podreads", cycle.cluster, cycle.pod).answer
            self.fields_read.update(map(tuple, answer or ()))
            in_group = MEMBERS in plugin.kinds_read and self.job.members[0].group
            self.can_be_found |= "Pod" in plugin.kinds_read or bool(in_group)
