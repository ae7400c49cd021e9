"""Searches for an arrangement of a group's members, where placing them in order has failed.

The search backtracks over kinds of member and kinds of node, and not over single pods and nodes.
It takes the kind with the least room first. Once a node has led nowhere for a kind, neither that
node nor any like it is tried again for that kind, at this level or below. Nor is a node that a
plugin has refused.

That takes for granted that the order of placing does not matter. Affinity, a spread constraint or a
plugin can make it matter, so a search that fails with one of those is repeated in every order.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Generator, Hashable, Mapping, Sequence
from itertools import filterfalse
from typing import Any

from kubesched_scheduler.cluster import Store
from kubesched_scheduler.scheduling._attempt import COST_OF_A_HOOK, COST_OF_A_TRY, Attempt
from kubesched_scheduler.scheduling._kinds import Kind
from kubesched_scheduler.scheduling._pods import Record
from kubesched_scheduler.scheduling._transaction import Transaction

_HOSTNAME = "kubernetes.io/hostname"

Arrangement = list[tuple[Record, str]]
"""Members with their nodes, in an order in which they can be placed."""
_Level = Generator[Any, bool, bool]
"""Yields the level below, is sent its result, and returns whether an arrangement was found."""


class Arranger:
    def __init__(
        self,
        cluster: Store,
        transaction: Transaction,
        attempt: Attempt,
        kinds: Sequence[Kind],
        nodes: Sequence[str],
        reserve: Callable[[Record, Sequence[str]], tuple[str, Sequence[str]]],
    ) -> None:
        """`reserve` takes a member's best node. It returns that node, if any, and all that fit."""
        self._cluster, self._transaction, self._attempt = cluster, transaction, attempt
        self._kinds, self._nodes, self._reserve = kinds, nodes, reserve
        self._placed: Arrangement = []
        self._counts: Counter[Kind] = Counter()
        self._on: defaultdict[str, list[Kind]] = defaultdict(list)
        self._alike = self._sort_nodes()
        self._every_order = False
        self._seen: set[Hashable] = set()

    def find(self, need: int) -> Arrangement | None:
        """Leave the store as it is."""
        found, kinds = self._search(need), self._kinds
        ordered = self._attempt.by_plugin or any(x.attracted or x.spread for x in kinds)
        self._every_order = ordered and len(kinds) > 1
        return self._placed if found or (self._every_order and self._search(need)) else None

    def _search(self, need: int) -> bool:
        """A group may be too large for Python's own stack."""
        levels, found = [self._descend(need, {})], None
        try:
            while levels:
                try:
                    levels.append(levels[-1].send(found))  # type: ignore[arg-type]
                    found = None
                except StopIteration as end:
                    levels.pop()
                    found = end.value
        finally:
            for level in reversed(levels):
                level.close()
        return bool(found)

    def _descend(self, need: int, above: Mapping[Kind, frozenset[str]]) -> _Level:
        if not need:
            return True
        if self._every_order and not self._is_new():
            return False
        attempt, banned = self._attempt, defaultdict(frozenset, {} if self._every_order else above)
        lacking = {x: n for x in self._kinds if (n := len(x.members) - self._counts[x])}
        refused = {kind: self._refused(kind) for kind in lacking}

        def options(kind: Kind, *, later: bool = False) -> list[str]:
            """Return its nodes now, or all that it may have after others are placed."""
            may_grow = later and (kind.spread or (kind.attracted and len(lacking) > 1))
            closed = banned[kind] if may_grow else banned[kind].union(refused[kind])
            return list(filterfalse(closed.__contains__, self._nodes))

        def may_succeed() -> bool:
            return not attempt.gave_up and sum(min(room[x], lacking[x]) for x in room) >= need

        room = {kind: self._slots(kind, options(kind, later=True)) for kind in lacking}
        for kind in sorted(lacking, key=lambda each: room[each] / lacking[each]):
            member = kind.members[self._counts[kind]]
            while may_succeed() and (nodes := options(kind)):
                with self._transaction.trial():
                    node, feasible = self._reserve(member, nodes)
                    if node:
                        banned[kind] |= set(nodes).difference(feasible)
                        self._placed.append((member, node))
                        self._counts[kind] += 1
                        self._on[node].append(kind)
                        if (yield self._descend(need - 1, banned)):
                            return True
                        self._placed.pop()
                        self._counts[kind] -= 1
                        self._on[node].pop()
                attempt.budget -= COST_OF_A_TRY + len(self._nodes) * len(lacking) // 4
                attempt.budget -= len(nodes) * (COST_OF_A_HOOK if member.ours.filters else 1)
                if not node:
                    break
                banned[kind] |= self._like(node)
                if not self._every_order:
                    room[kind] = self._slots(kind, options(kind, later=True))
        return False

    def _is_new(self) -> bool:
        """Return whether no other order has put the same kinds on the same nodes."""
        known = len(self._seen)
        self._seen.add(frozenset(Counter((x, y) for y in self._on for x in self._on[y]).items()))
        return len(self._seen) > known

    def _refused(self, kind: Kind) -> Collection[str]:
        attempt = self._attempt
        refusals = attempt.stock.refusals(kind.pod, self._nodes) if attempt.counts_room else {}
        attempt.refusers.update(verdict.plugin for verdict in refusals.values())
        return refusals

    def _slots(self, kind: Kind, nodes: list[str]) -> int:
        if not self._attempt.counts_room:
            return len(kind.members) * len(nodes)
        return sum(self._attempt.stock.slots(kind.pod, nodes, empty=False).values())

    def _like(self, node: str) -> frozenset[str]:
        """A plugin that refuses nodes may tell any two apart."""
        members = Counter(self._on[node])
        alike = [node] if self._attempt.by_plugin else self._alike[node]
        return frozenset(name for name in alike if Counter(self._on.get(name)) == members)

    def _sort_nodes(self) -> dict[str, list[str]]:
        """Return, for each node, the nodes that the stock filters cannot tell from it."""
        stock, kinds = self._attempt.stock, self._kinds
        mentioned = b"".join(term for kind in kinds for term in kind.terms)
        ignored = "" if any(kind.spread for kind in kinds) else _HOSTNAME
        refusals = [stock.refusals(kind.pod, self._nodes) for kind in kinds]
        claimed = {each.node for each in self._cluster.nominations.values()}
        classes: defaultdict[Hashable, list[str]] = defaultdict(list)
        alike = {}
        for name in self._nodes:
            labels = stock.labels(name).items() if mentioned else ()
            domains = frozenset(x for x in labels if x[0] != ignored and x[0].encode() in mentioned)
            verdicts = (each.get(name) for each in refusals)
            room = stock.room(name, (kind.pod for kind in kinds))
            alike[name] = classes[room, domains, name in claimed and name, *verdicts]
            alike[name].append(name)
        return alike
