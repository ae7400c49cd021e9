"""The sets of nodes on which a group is tried, one after another.

A *domain* is the nodes that share a label's value, such as one rack. `within` confines a group to a
domain. `near` only puts smaller sets of nodes ahead of that domain, or of the whole cluster.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from kubesched_scheduler.scheduling._attempt import Attempt
from kubesched_scheduler.scheduling._kinds import Capacity

MOST_PREFERRED = 8
"""How many domains of one label of `near` are tried, of those that have enough resources."""


class Domain(NamedTuple):
    nodes: list[str] | None
    """None for all."""
    name: str = ""
    """The domain of `within` that has these nodes, as `label=value`."""


def scopes(attempt: Attempt, nodes: Iterable[str], occupied: Collection[str]) -> list[Domain]:
    """Return the domains of `within` that a job may take, given where its members run."""
    found = _split(attempt, nodes, attempt.within)
    taken = _split(attempt, occupied, attempt.within)
    return [
        Domain(its, ", ".join(map("=".join, zip(attempt.within, values, strict=True))))
        for values, its in found.items()
        if not taken or values in taken
    ]


def to_place(attempt: Attempt, every: list[Domain], occupied: Collection[str]) -> Iterator[Domain]:
    """Yield the sets that may hold the job: the closest first, and then the tightest fit.

    Last comes the best domain of `within` that lacks the resources, so as to find what it lacks.
    """
    need, near = attempt.job.need, attempt.near
    capacity = attempt.capacity(names := [name for each in every for name in each.nodes or ()])

    def holding(domains: Iterable[Domain]) -> list[Domain]:
        enough = (each for each in domains if capacity.members(each.nodes or ()) >= need)
        return sorted(enough, key=lambda each: capacity.room(each.nodes or ()))

    wide = holding(every)
    for level in range(len(near) + 1):
        narrow = holding(_parts(attempt, wide, near[level], occupied)) if near[level:] else wide
        for domain in narrow[:MOST_PREFERRED] if near[level:] else narrow:
            nodes = domain.nodes or []
            fewest = _fewest(attempt, capacity, nodes, near[:level], []) if need > 1 else nodes
            if len(fewest) < len(nodes):
                yield domain._replace(nodes=fewest)
            yield domain
    tried, empty = {each.name for each in wide}, attempt.capacity(names, empty=True)
    large = [each for each in every if empty.members(each.nodes or ()) >= need] or every
    rest = (each for each in large if each.name not in tried)
    best = max(rest, key=lambda each: capacity.members(each.nodes or ()), default=None)
    if best and (not wide or capacity.members(best.nodes or ()) > len(attempt.placed)):
        yield best


def to_evict(attempt: Attempt, every: list[Domain], occupied: Collection[str]) -> list[Domain]:
    """Return the sets that evictions could make large enough. Only the first few may be tried.

    The closest come first, then those that promise the lowest victims, then the emptiest.
    """
    names, need = [name for each in every for name in each.nodes or ()], attempt.job.need
    now, empty = attempt.capacity(names), attempt.capacity(names, empty=True)

    def promise(domain: Domain) -> tuple[float, int]:
        nodes = domain.nodes or []
        lowest = {name: attempt.lowest(name) for name in nodes}
        for top in sorted({-math.inf, *lowest.values()}):
            cleared = {name for name in nodes if lowest[name] <= top}
            if empty.members(cleared) + now.members({*nodes} - cleared) >= need:
                break
        return top, -now.members(nodes)

    def possible(domains: Iterable[Domain]) -> list[Domain]:
        return sorted((x for x in domains if empty.members(x.nodes or ()) >= need), key=promise)

    wide = possible(every)
    narrow = (possible(_parts(attempt, wide, label, occupied)) for label in attempt.near)
    return [*(domain for each in narrow for domain in each[:MOST_PREFERRED]), *wide]


def _parts(
    attempt: Attempt, domains: Iterable[Domain], label: str, occupied: Collection[str]
) -> Iterator[Domain]:
    """Split domains by a label. A replacement is near only where its group's other members are."""
    taken = _split(attempt, occupied, [label])
    for domain in domains:
        for value, nodes in _split(attempt, domain.nodes or (), [label]).items():
            if not taken or value in taken:
                yield domain._replace(nodes=nodes)


def _fewest(
    attempt: Attempt, capacity: Capacity, nodes: list[str], labels: Sequence[str], taken: list[str]
) -> list[str]:
    """Return the fewest domains of the last label that hold the job beside the nodes `taken`.

    The largest domains are taken whole. The rest goes to the smallest domain that can take it.
    """
    found = _split(attempt, nodes, labels[-1:]).values() if labels else ()
    parts, whole = sorted(found, key=capacity.room, reverse=True), list[str]()

    def holds(part: list[str]) -> bool:
        return capacity.members([*taken, *whole, *part]) >= attempt.job.need

    for index, part in enumerate(parts):
        if holds(part):
            last = min(filter(holds, parts[index:]), key=capacity.room)
            return whole + _fewest(attempt, capacity, last, labels[:-1], taken + whole)
        whole += part
    return nodes


def _split(
    attempt: Attempt, nodes: Iterable[str], labels: Sequence[str]
) -> dict[tuple[str, ...], list[str]]:
    """Sort nodes by their values of these labels. A node that lacks one is left out."""
    found: dict[tuple[str, ...], list[str]] = {}
    values_of = attempt.stock.label_values(tuple(labels))
    for name in nodes:
        if (values := values_of[name]) is not None:
            found.setdefault(values, []).append(name)
    return found
