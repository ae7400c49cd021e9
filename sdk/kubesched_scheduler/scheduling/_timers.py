"""Actions that have been put off, on the clock that their owner is given."""

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count


@dataclass(slots=True)
class Timer:
    action: Callable[[], object] | None

    def cancel(self) -> None:
        self.action = None


class Timers:
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Timer]] = []
        self._sequence = count()

    @property
    def next_time(self) -> float:
        while self._heap and self._heap[0][2].action is None:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else math.inf

    def at(self, moment: float, action: Callable[[], object]) -> Timer:
        heapq.heappush(self._heap, (moment, next(self._sequence), timer := Timer(action)))
        return timer

    def run(self, now: float) -> None:
        """Run what is due, in order of time, and then in the order in which it was added."""
        while self._heap and self._heap[0][0] <= now:
            if action := heapq.heappop(self._heap)[2].action:
                action()
