"""The time in each hook, for `run --explain`."""

from dataclasses import dataclass

from kubesched_scheduler.cycle import Cycle


@dataclass
class Time:
    calls: int = 0
    seconds: float = 0.0
    longest: float = 0.0


class Times(dict[tuple[str, str], Time]):
    """By plugin and hook."""

    def add(self, cycle: Cycle) -> None:
        for call in cycle.calls:
            time = self.setdefault((call.plugin, call.export), Time())
            time.calls += 1
            time.seconds += call.seconds
            time.longest = max(time.longest, call.seconds)
