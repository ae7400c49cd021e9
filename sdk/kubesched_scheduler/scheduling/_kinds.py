"""Sorts a job's members into kinds that the filters cannot tell apart, and counts room for each."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from kubesched.v1 import PodAffinityTerm
from kubesched_host.records import UNRESOLVABLE
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.scheduling._pods import Record
from kubesched_scheduler.scheduling._queue import Path
from kubesched_scheduler.stock import NODE_LOCAL, Stock


@dataclass(eq=False)
class Kind:
    pod: ApiObject
    """The first member, as it was when it was sorted."""
    members: list[Record]
    attracted: bool
    """Whether it has required affinity, so that placing another pod can open a node to it."""
    spread: bool
    terms: list[bytes]
    """Its required affinity, anti-affinity and spread constraints, encoded."""


def kinds_of(members: Sequence[Record], stock: Stock, reads: Collection[Path] = ()) -> list[Kind]:
    """`reads` are the fields by which a plugin may tell members apart."""
    if len(members) == 1:
        return [replace(_model(members[0].pod), members=list(members))]
    outlines = [stock.outline(member.pod) for member in members]
    models = {x: _model(y.pod) for x, y in dict(zip(outlines, members, strict=True)).items()}
    mentioned = b"".join({term for model in models.values() for term in model.terms})
    found: dict[Hashable, Kind] = {}
    for member, outline in zip(members, outlines, strict=True):
        view, model = member.pod.view, models[outline]
        # Each pod of an indexed Job has labels of its own, which no term is about.
        labels = (
            [x for x in view.metadata.labels.items() if x[0].encode() in mentioned]
            if mentioned
            else ()
        )
        has_terms = view.spec.affinity or view.spec.topology_spread_constraints
        shape = outline if has_terms else stock.shape(member.pod)
        key = shape, *labels, project(view, reads) if reads else None
        if key not in found:
            found[key] = replace(model, pod=member.pod, members=[])
        found[key].members.append(member)
    return list(found.values())


def attractions(pod: ApiObject) -> Sequence[PodAffinityTerm]:
    terms: Sequence[PodAffinityTerm] = (
        pod.view.spec.affinity.pod_affinity.required_during_scheduling_ignored_during_execution
    )
    return terms


def _model(pod: ApiObject) -> Kind:
    """Return a kind that has no members yet."""
    spec, near = pod.view.spec, attractions(pod)
    apart = spec.affinity.pod_anti_affinity.required_during_scheduling_ignored_during_execution
    spread = [
        x for x in spec.topology_spread_constraints if x.when_unsatisfiable == "DoNotSchedule"
    ]
    return Kind(pod, [], bool(near), bool(spread), [x._data for x in (*near, *apart, *spread)])


def project(value: object, paths: Collection[Path]) -> Hashable:
    """Return the parts of a value that these paths name, or with no paths, all of it."""
    if isinstance(value, tuple):
        return tuple(project(each, paths) for each in value)
    names = {path[0] for path in paths}
    if isinstance(value, Mapping):
        keys = names if names and None not in names else value
        return frozenset((key, value.get(key)) for key in keys)
    below = {name: [x[1:] for x in paths if x[0] == name and x[1:]] for name in names if name}
    parts = ((name, project(getattr(value, name, None), rest)) for name, rest in below.items())
    return frozenset(parts) or value


class Capacity:
    """At most how many members the resources of some nodes can take: now, or if they were empty.

    Each kind is counted as if it had the nodes to itself. Without `stock`, there is no limit.
    """

    def __init__(
        self,
        kinds: Iterable[Kind],
        stock: Stock | None,
        nodes: Iterable[str],
        *,
        empty: bool = False,
    ) -> None:
        self._slots: list[tuple[int, dict[str, int]]] = []
        names = list(nodes)
        for kind in kinds:
            slots = dict.fromkeys(names, len(kind.members))
            if stock:
                slots = stock.slots(kind.pod, names, empty=empty)
                roomy = list(filter(slots.get, names))
                for name, verdict in stock.refusals(kind.pod, roomy).items() if roomy else ():
                    if verdict.code == UNRESOLVABLE and verdict.plugin in NODE_LOCAL:
                        slots[name] = 0
            self._slots.append((len(kind.members), slots))

    @property
    def slots(self) -> dict[str, int]:
        """For a job with one kind of member: how many each node can take."""
        [(_, slots)] = self._slots
        return slots

    def members(self, nodes: Collection[str]) -> int:
        return sum(min(count, sum(map(each.__getitem__, nodes))) for count, each in self._slots)

    def nodes(self) -> set[str]:
        """Return the nodes that can take any member."""
        return {name for _, each in self._slots for name, slots in each.items() if slots}

    def room(self, nodes: Collection[str]) -> float:
        """Return how many times over the scarcest kind fits. The least is the tightest fit."""
        return min(sum(map(each.__getitem__, nodes)) / count for count, each in self._slots)
