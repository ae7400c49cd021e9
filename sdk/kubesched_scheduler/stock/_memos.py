"""Results for each node, and counts for each topology domain, kept until a node changes.

A rule asks for one by a key that holds everything the result depends on, apart from the node and
its pods. Pods that give the same key share the work. Only the most recently used ones are kept.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import compress
from operator import not_
from typing import Any, TypeVar

from kubesched_host.records import Verdict
from kubesched_scheduler.stock._census import Census, Host, Journal, Site, add_count

T = TypeVar("T")

_MOST_ENTRIES = 1_000_000
"""Over all memos together. An entry takes 50 to 100 bytes."""
_FEWEST_MEMOS, _MOST_MEMOS = 128, 4096


class PerNode(dict[str, T]):
    """A result by node name, computed when it is first read."""

    def __init__(self, compute: Callable[[str], T], journal: Journal) -> None:
        self._compute, self._journal, self._time = compute, journal, journal.now

    def __missing__(self, name: str) -> T:
        result = self[name] = self._compute(name)
        return result

    def catch_up(self) -> None:
        journal = self._journal
        if self._time != journal.now:
            changed = journal.since(self._time)
            if changed is None or journal.now - self._time > 4 * len(self):
                self.clear()  # Quicker than to go through the changes.
            else:
                for name in changed:
                    self.pop(name, None)
            self._time = journal.now


Split = tuple[dict[str, Verdict], list[str]]
"""The refusal of each node that has one, and the other nodes."""


def split(check: Callable[[str], Verdict | None], names: list[str]) -> Split:
    verdicts = list(map(check, names))
    if not any(verdicts):
        return {}, names
    refused = dict(compress(zip(names, verdicts, strict=True), verdicts))
    return refused, list(compress(names, map(not_, verdicts)))  # type: ignore[return-value]


class Sieve:
    """A check that reads only a node's own object.

    Pod after pod is tried on the same list of nodes, so a sieve keeps its answer for a whole list.
    """

    def __init__(self, verdicts: PerNode[Verdict | None], journal: Journal) -> None:
        self._verdicts, self._journal, self._time = verdicts, journal, journal.now
        self._names: list[str] = []
        self._split: Split = {}, []

    def __call__(self, name: str) -> Verdict | None:
        return self._verdicts[name]

    def split(self, names: list[str]) -> Split:
        """Return what `split` does. The caller must change neither the list nor the result."""
        if names == self._names:
            return self._split
        result = split(self._verdicts.__getitem__, names)
        if len(names) >= len(self._names):
            self._names, self._split = names, result
        return result

    def catch_up(self) -> None:
        if self._time != self._journal.now:
            self._verdicts.catch_up()
            self._names, self._split, self._time = [], ({}, []), self._journal.now


class Tally:
    """The sum of a number for each node, by the node's topology domain."""

    def __init__(
        self,
        hosts: Mapping[str, Host],
        journal: Journal,
        count: Callable[[Host], tuple[str, int] | None],
        candidates: Callable[[], Iterable[str]],
    ) -> None:
        self.by_domain: dict[str, int] = {}
        """Only the domains whose sum is not zero."""
        self._frequencies: dict[int, int] = {}
        self._by_node: dict[str, tuple[str, int]] = {}
        self._hosts, self._journal = hosts, journal
        self._count, self._candidates = count, candidates
        self._time = -1

    @property
    def least(self) -> int:
        """The smallest sum of `by_domain`."""
        return min(self._frequencies, default=0)

    def catch_up(self) -> None:
        if self._time != self._journal.now:
            changed = self._journal.since(self._time)
            for name in {*self._by_node, *self._candidates()} if changed is None else changed:
                if old := self._by_node.pop(name, None):
                    self._add(old[0], -old[1])
                if (host := self._hosts.get(name)) and (new := self._count(host)) and new[1]:
                    self._by_node[name] = new
                    self._add(*new)
            self._time = self._journal.now

    def _add(self, domain: str, change: int) -> None:
        before = self.by_domain.get(domain, 0)
        add_count(self.by_domain, domain, change)
        for total, step in ((before, -1), (before + change, 1)):
            if total:
                add_count(self._frequencies, total, step)


class Memos:
    """The results stay true only until the census next catches up. Then ask for them again."""

    def __init__(self, census: Census) -> None:
        self._census = census
        self._kept: OrderedDict[Hashable, Any] = OrderedDict()

    def per_site(self, key: Hashable, compute: Callable[[Site], T]) -> PerNode[T]:
        """Return results that depend on a node's own object, and not on its pods."""
        hosts, journal = self._census.hosts, self._census.node_changes
        memo: PerNode[T] | None = self._find(key)
        if memo is None:
            memo = self._keep(key, PerNode(lambda name: compute(hosts[name].site), journal))
        return memo

    def sieve(self, key: Hashable, refusal: Callable[[Site], Verdict | None]) -> Sieve:
        """Return a filter's check that depends on a node's own object, and not on its pods."""
        sieve: Sieve | None = self._find(key)
        if sieve is None:
            hosts, journal = self._census.hosts, self._census.node_changes
            verdicts = PerNode(lambda name: refusal(hosts[name].site), journal)
            sieve = self._keep(key, Sieve(verdicts, journal))
        return sieve

    def per_host(self, key: Hashable, compute: Callable[[Host], T]) -> PerNode[T]:
        """Return results that depend on a node and on its pods."""
        hosts, journal = self._census.hosts, self._census.all_changes
        memo: PerNode[T] | None = self._find(key)
        if memo is None:
            memo = self._keep(key, PerNode(lambda name: compute(hosts[name]), journal))
        return memo

    def per_node(self, key: Hashable, compute: Callable[[str], T], changes: Journal) -> PerNode[T]:
        """Return results that last until the caller's own journal names their node."""
        memo: PerNode[T] | None = self._find(key)
        return self._keep(key, PerNode(compute, changes)) if memo is None else memo

    def label(self, key: str) -> PerNode[str | None]:
        """Return each node's value of a label."""
        return self.per_site(("label", key), lambda site: site.labels.get(key))

    def tally(
        self,
        key: Hashable,
        count: Callable[[Host], tuple[str, int] | None],
        candidates: Callable[[], Iterable[str]],
    ) -> Tally:
        """Return the sums of `count`, which gives a node's domain and its number.

        `candidates` names the only nodes that can count at the moment, which saves reading the
        others when the tally is new.
        """
        tally: Tally | None = self._find(key)
        if tally is None:
            census = self._census
            tally = self._keep(key, Tally(census.hosts, census.all_changes, count, candidates))
            tally.catch_up()
        return tally

    def _find(self, key: Hashable) -> Any:
        found = self._kept.get(key)
        if found is not None:
            self._kept.move_to_end(key)
            found.catch_up()
        return found

    def _keep(self, key: Hashable, memo: T) -> T:
        affordable = _MOST_ENTRIES // (len(self._census.hosts) + 1)
        while len(self._kept) >= min(max(affordable, _FEWEST_MEMOS), _MOST_MEMOS):
            self._kept.popitem(last=False)
        self._kept[key] = memo
        return memo
