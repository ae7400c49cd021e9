"""Actions that an executor has put off, on the clock that it is given."""

import heapq
import math
from collections.abc import Callable
from itertools import count


class Timers:
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Callable[[], object]]] = []
        self._sequence = count()

    @property
    def next_time(self) -> float:
        return self._heap[0][0] if self._heap else math.inf

    def at(self, moment: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._heap, (moment, next(self._sequence), action))

    def run(self, now: float) -> None:
        while self._heap and self._heap[0][0] <= now:
            heapq.heappop(self._heap)[2]()
