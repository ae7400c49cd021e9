"""Counts whether the resources of some nodes could hold a job, as pods end and start.

The count is quick, and never too low. So it says when a real try is worth making.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from kubesched.helpers import amounts_of
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.scheduling._attempt import Attempt
from kubesched_scheduler.scheduling._holdings import Holding, held_by


class Forecast:
    def __init__(
        self,
        cluster: Store,
        attempt: Attempt,
        scopes: Sequence[Sequence[str]],
        holdings: Mapping[str, Holding],
    ) -> None:
        """The job must fit inside one of the `scopes`."""
        settings, self._need = attempt.stock.settings, attempt.job.need
        counts = attempt.counts_room and "NodeResourcesFit" in settings.filters
        ignored = settings.ignored_resources | settings.ignored_resource_groups
        self._kinds = [
            (
                len(kind.members),
                [
                    (name, amount)
                    for name, amount in held_by(cluster, kind.pod).items()
                    if counts and amount > 0 and ignored.isdisjoint((name, name.partition("/")[0]))
                ],
            )
            for kind in attempt.kinds
        ]
        self.scope_of = {name: at for at, nodes in enumerate(scopes) for name in nodes}
        self._free = {name: dict(_allocatable(cluster.nodes[name])) for name in self.scope_of}
        self._slots = Counter[tuple[str, int]]()
        self._totals = Counter[tuple[int, int]]()
        self._holding: set[int] = set()
        """The scopes that could hold the job."""
        for node in self.scope_of:
            found = (holdings.get(pod.uid) for pod in cluster.pods_on(node))
            self.change(node, -1, *(each.amounts for each in found if each))

    @property
    def fits(self) -> bool:
        return bool(self._holding)

    def nodes(self) -> Iterator[str]:
        """Yield a node for each member of the first kind that a scope with enough room can take."""
        scope = min(self._holding, default=None)
        for name in (x for x, its in self.scope_of.items() if its == scope):
            yield from [name] * self._slots[name, 0]

    def fits_beside(self, taken: Sequence[tuple[str, Mapping[str, int]]]) -> bool:
        """Return whether the job could still fit if these amounts were taken on these nodes."""
        for node, amounts in taken:
            self.change(node, -1, amounts)
        fits = self.fits
        for node, amounts in taken:
            self.change(node, 1, amounts)
        return fits

    def change(self, node: str, sign: int, *pods: Mapping[str, int]) -> None:
        """Free what these pods hold on a node, or with a negative sign, take it."""
        if (free := self._free.get(node)) is None:
            return
        for amounts in pods:
            for name, amount in amounts.items():
                if name in free:
                    free[name] += sign * amount
        scope, members = self.scope_of[node], 0
        for kind, (count, wants) in enumerate(self._kinds):
            slots = max(min([count, *(free[x] // y for x, y in wants if x in free)]), 0)
            self._totals[scope, kind] += slots - self._slots[node, kind]
            self._slots[node, kind] = slots
            members += min(count, self._totals[scope, kind])
        (self._holding.add if members >= self._need else self._holding.discard)(scope)


@lru_cache(maxsize=2**13)
def _allocatable(node: ApiObject) -> dict[str, int]:
    """Devices may provide a resource of which the node lists none."""
    return {name: x for name, x in amounts_of(node.view.status.allocatable).items() if x}
