"""What is due to happen later in a run."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count


@dataclass(slots=True)
class Timer:
    action: Callable[[], object] | None

    def cancel(self) -> None:
        self.action = None


class Agenda:
    def __init__(self) -> None:
        self._heap: list[tuple[int, int, Timer]] = []
        self._sequence = count()

    def at(self, time: int, action: Callable[[], object]) -> Timer:
        heapq.heappush(self._heap, (time, next(self._sequence), timer := Timer(action)))
        return timer

    @property
    def next_time(self) -> int | None:
        while self._heap and self._heap[0][2].action is None:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def run(self, now: int) -> None:
        """Run what is due, in order of time, and then in the order in which it was added."""
        while self._heap and self._heap[0][0] <= now:
            if action := heapq.heappop(self._heap)[2].action:
                action()
