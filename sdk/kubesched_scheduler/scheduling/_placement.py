"""Reserves a node for each member of a job, or for none."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain, filterfalse
from typing import NamedTuple

from kubesched.helpers import matches_label_selector
from kubesched_host.records import UNRESOLVABLE, Verdict
from kubesched_scheduler.cluster import Store
from kubesched_scheduler.cycle import (
    Cycle,
    CycleFailed,
    Profile,
    filter_nodes,
    post_filter,
    reach,
    score_nodes,
)
from kubesched_scheduler.scheduling import _topology
from kubesched_scheduler.scheduling._arranging import Arrangement, Arranger
from kubesched_scheduler.scheduling._attempt import Attempt
from kubesched_scheduler.scheduling._groups import Groups
from kubesched_scheduler.scheduling._kinds import attractions, kinds_of
from kubesched_scheduler.scheduling._options import Options
from kubesched_scheduler.scheduling._pods import STAYING, Record
from kubesched_scheduler.scheduling._queue import Job
from kubesched_scheduler.scheduling._topology import Domain
from kubesched_scheduler.scheduling._transaction import Transaction, chosen, release
from kubesched_scheduler.stock import Stock

MakeCycle = Callable[..., Cycle]
"""Takes the arguments of `Cycle`."""
Nodes = Mapping[str, str]
"""A node for each of a job's pods, by UID."""
_EVERYWHERE = [Domain(None)]


class Pass(NamedTuple):
    """One pass over a job's members."""

    placed: list[Cycle]
    failed: list[Cycle]
    fits: bool
    has_choice: bool
    """Whether members of other sizes could have taken the place of those that were placed."""

    @property
    def nodes(self) -> Nodes:
        return {cycle.pod.uid: chosen(cycle) for cycle in self.placed}

    @property
    def is_final(self) -> bool:
        """Whether it failed for a reason that no other arrangement is expected to remove.

        A quota that refuses one member in `pre_filter` may have room for smaller members.
        """
        refused = not self.has_choice and any(x.allowed == set() for x in self.failed)
        return refused or any(x.failures or x.feasible for x in self.failed)


class Placement:
    def __init__(
        self, cluster: Store, groups: Groups, options: Options, make_cycle: MakeCycle
    ) -> None:
        self._groups = groups
        self._cluster, self._options, self._make_cycle = cluster, options, make_cycle
        self._stocks: dict[int, Stock] = {}

    def stock(self, profile: Profile) -> Stock:
        if id(profile) not in self._stocks:
            self._stocks[id(profile)] = Stock(self._cluster, profile.stock)
        return self._stocks[id(profile)]

    def is_unchecked(self, record: Record) -> bool:
        """Return whether the real scheduler checks more for a pod than the stock rules can."""
        return self._options.served and bool(self.stock(record.ours).undecided(record.pod))

    def attempt(self, job: Job, barred: Iterable[str] = ()) -> Attempt:
        first = job.members[0]
        attempt = Attempt(job, self.stock(first.ours), self._options.fit, self._lowest, {*barred})
        if first.group and first.answers.group:
            attempt.within = sorted(
                {x.within for x in self._groups.stated(first.group) if x.within}
            )
            # Members that must be beside each other are best tried in one domain after another.
            labels = first.pod.view.metadata.labels
            terms = attractions(first.pod) if job.need > 1 else ()
            keys = (
                x.topology_key for x in terms if matches_label_selector(x.label_selector, labels)
            )
            attempt.near = list(dict.fromkeys((*first.answers.group.near, *keys)))
        return attempt

    def scopes(self, attempt: Attempt) -> list[Domain]:
        """Return the domains of `within` that the job may take. Without it, that is all nodes."""
        nodes = list(filterfalse(attempt.barred.__contains__, self._cluster.nodes))
        if not attempt.within:
            return [Domain(nodes)]
        return _topology.scopes(attempt, nodes, self.occupied(attempt))

    def occupied(self, attempt: Attempt) -> list[str]:
        """Return the nodes on which other members of the job's group stay."""
        key = attempt.job.members[0].group
        nodes = (
            (self._cluster.node_of(x.pod.uid) for x in self._groups.members(key, STAYING))
            if key
            else ()
        )
        return [name for name in nodes if name in self._cluster.nodes]

    def _lowest(self, node: str) -> float:
        return min(map(self._groups.pods.priority, self._cluster.pods_on(node)), default=-math.inf)

    def room_when_empty(self, attempt: Attempt) -> int:
        """Return at most how many of a job's members would fit if the cluster had no other pod."""
        capacity = attempt.capacity(self._cluster.nodes, empty=True)
        return max(capacity.members(each.nodes or ()) for each in self.scopes(attempt))

    def has_a_domain(self, attempt: Attempt) -> bool:
        """Return whether the job has `within`, and one domain could hold it if it were empty."""
        return bool(attempt.within) and self.room_when_empty(attempt) >= attempt.job.need

    def place(
        self, transaction: Transaction, attempt: Attempt, own: Nodes, trying: bool = False
    ) -> bool:
        """Try one set of nodes after another, beginning with those that were kept for the job."""
        domains: Iterable[Domain] = self.scopes(attempt) if attempt.barred else _EVERYWHERE
        if attempt.within or attempt.near:
            every, kept = self.scopes(attempt), set(own.values())
            home = (Domain([*kept], x.name) for x in every if kept and kept.issubset(x.nodes or ()))
            domains = chain(home, _topology.to_place(attempt, every, self.occupied(attempt)))
        for nodes, name in domains:
            done = self.fit(transaction, attempt, nodes, own, trying)
            if len(done.placed) >= len(attempt.placed) or done.is_final:
                attempt.placed, attempt.failed, attempt.domain = done.placed, done.failed, name
            if done.fits or done.is_final:
                return attempt.fits
        # Evictions may help in a domain, or for a member, that has not been tried.
        if not attempt.resolvable and (attempt.within or not attempt.is_simple):
            attempt.resolvable = self.room_when_empty(attempt) >= attempt.job.need
        return False

    def fit(
        self,
        transaction: Transaction,
        attempt: Attempt,
        among: Sequence[str] | None,
        own: Nodes,
        trying: bool,
    ) -> Pass:
        """Place the members in order on some nodes. If that fails, search for an arrangement."""

        def fill(members: Sequence[Record], first: Nodes) -> Pass:
            def reserve(member: Record) -> Cycle:
                return self.reserve(member, first.get(member.pod.uid, ""), among, trying=trying)

            return self.fill(transaction, attempt, members, attempt.job.need, reserve)

        done = fill(sorted(attempt.job.members, key=lambda each: each.pod.uid not in own), own)
        if done.fits or done.is_final or attempt.is_simple:
            return done
        found = self.arrange(transaction, attempt, among)
        return (
            fill([x for x, _ in found], {x.pod.uid: node for x, node in found}) if found else done
        )

    def arrange(
        self, transaction: Transaction, attempt: Attempt, among: Sequence[str] | None
    ) -> Arrangement | None:
        def reserve(member: Record, names: Sequence[str]) -> tuple[str, Sequence[str]]:
            attempt.note(cycle := self.reserve(member, among=names, trying=True))
            if not _holds(cycle):
                return "", ()
            transaction.reserved.append(cycle)
            return chosen(cycle), cycle.feasible

        job, nodes = attempt.job, list(self._cluster.nodes) if among is None else among
        if attempt.gave_up or attempt.capacity(nodes).members(nodes) < job.need:
            return None
        reads = frozenset(attempt.fields_read if job.members[0].ours.filters else ())
        kinds = kinds_of(job.members, attempt.stock, reads)
        return Arranger(self._cluster, transaction, attempt, kinds, nodes, reserve).find(job.need)

    def fill(
        self,
        transaction: Transaction,
        attempt: Attempt,
        members: Sequence[Record],
        need: int,
        reserve: Callable[[Record], Cycle],
    ) -> Pass:
        """Call `reserve` for each member, until enough hold room or too few are left."""
        placed: list[Cycle] = []
        failed: list[Cycle] = []
        with transaction.trial():
            for member in members:
                holds = _holds(cycle := reserve(member))
                if not holds or (len(members) > 1 and member.ours.filters):
                    attempt.note(cycle)
                (placed if holds else failed).append(cycle)
                transaction.reserved += [cycle] * holds
                if len(placed) == need:
                    transaction.commit()
                if len(placed) == need or len(members) - len(failed) < need:
                    break
        has_choice = bool(failed and len(members) > need and attempt.kinds[1:])
        return Pass(placed, failed, len(placed) == need, has_choice)

    def reserve(
        self,
        record: Record,
        first: str = "",
        among: Sequence[str] | None = None,
        *,
        only: Sequence[str] | None = None,
        trying: bool = False,
    ) -> Cycle:
        """Take a pod from PreFilter to its best node, which is `first` if that one fits.

        Its nodes are those `among` some that it does not avoid, or else `only` those given. A pod
        that is only `trying` gets no PostFilter and no Permit.
        """
        cycle = self._cycle(record, trying)
        names = self._nodes(record, among, trying) if only is None else only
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
        scopes = self.scopes(self.attempt(Job([record], 1, ())))
        allowed = {name for each in scopes for name in each.nodes or ()}
        known = [name for name in names if name in allowed]
        return cycle if _holds(cycle := self.reserve(record, only=known, trying=True)) else None

    def _cycle(self, record: Record, trying: bool) -> Cycle:
        options, stock = self._options, self.stock(record.ours)
        calls, record.calls = list(record.calls), ()
        return self._make_cycle(
            record.ours,
            self._cluster,
            record.pod,
            rivals=self._cluster.rivals(record.pod, record.priority),
            fit=stock if options.fit else None,
            unapplied=None if options.fit else stock,
            exact_reasons=not (trying or options.served),
            calls=calls,
        )

    def _nodes(
        self, record: Record, among: Sequence[str] | None, evicting: bool
    ) -> Sequence[str] | None:
        """Return the only nodes to try for a pod, or None for all."""
        avoided = record.back_off.avoided if record.back_off else ()
        offered = set(record.offered) if evicting and self.is_unchecked(record) else None
        if not avoided and offered is None:
            return among
        names = (x for x in (self._cluster.nodes if among is None else among) if x not in avoided)
        return [name for name in names if offered is None or name in offered]


def _holds(cycle: Cycle) -> bool:
    return bool(chosen(cycle)) and not (cycle.failures or cycle.status.rejected)
