"""Counts the pods that `run --reschedule` puts on another node."""

from dataclasses import dataclass

from kubesched_scheduler.cycle import Cycle


@dataclass
class Moves:
    tried: int = 0
    moved: int = 0
    by_tie: int = 0
    """Of those, the ones whose present node is as good as the new one."""

    def add(self, cycle: Cycle) -> None:
        present, totals = cycle.former_node, cycle.totals
        self.tried += bool(present)
        if present and cycle.node and cycle.node != present:
            self.moved += 1
            self.by_tie += present in cycle.feasible and totals[present] == totals[cycle.node]
