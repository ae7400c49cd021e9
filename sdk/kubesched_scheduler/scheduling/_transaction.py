"""A plan under way: its reservations, its victims and what they cost the budgets."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from kubesched_scheduler.cluster import Store
from kubesched_scheduler.cycle import Cycle, Eviction, reach


class Transaction:
    """Changes the store only inside `trial`, and undoes every change unless `commit` is called."""

    def __init__(self, cluster: Store) -> None:
        self.reserved: list[Cycle] = []
        self.evictions: list[Eviction] = []
        self._cluster = cluster
        self._checkpoints: list[tuple[int, int]] = []

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Set a checkpoint, and roll back to it when the block ends. Trials nest."""
        depth = len(self._checkpoints)
        self._checkpoints.append((len(self.reserved), len(self.evictions)))
        self._cluster.checkpoint()
        try:
            yield
        finally:
            if len(self._checkpoints) > depth:
                self._rollback()

    def commit(self) -> None:
        """Keep what the innermost trial has done. An outer trial can still roll it back."""
        self._checkpoints.pop()
        self._cluster.commit()

    def evict(self, evictions: Iterable[Eviction]) -> None:
        for each in evictions:
            self.evictions.append(each)
            self._cluster.remove([each.victim])

    def _rollback(self) -> None:
        reserved, evicted = self._checkpoints.pop()
        try:
            release(self.reserved[reserved:])
        finally:
            del self.reserved[reserved:], self.evictions[evicted:]
            self._cluster.rollback()


def chosen(cycle: Cycle) -> str:
    """Return the node with which a cycle came to Reserve, or an empty string."""
    return next(iter(cycle.passed.get("reserve", ())), "")


def release(cycles: Iterable[Cycle]) -> None:
    """Give up the room that these cycles hold, the last one first."""
    for cycle in reversed(list(cycles)):
        reach(cycle, "unreserve", [chosen(cycle)])
