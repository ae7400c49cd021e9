"""Prints a benchmark's tables, and judges its ratios against targets and limits."""

import sys
from collections.abc import Iterable, Sequence


class Report:
    """Each method but `finish` returns a table's cell."""

    def __init__(self) -> None:
        self._missed: list[str] = []
        self._failed: list[str] = []

    def at_most(self, name: str, value: float, target: float | None) -> str:
        return self._judge(name, value, target, target is None or value <= target)

    def at_least(self, name: str, value: float, target: float | None) -> str:
        return self._judge(name, value, target, target is None or value >= target)

    def limit(self, name: str, value: float, limit: float, *, least: bool = False) -> str:
        if value >= limit if least else value <= limit:
            return f"{limit:g}"
        self._failed.append(f"{name}: {value:.2f} against {limit:g}")
        return f"{limit:g}: FAILED"

    def finish(self, *, check: bool) -> None:
        if self._missed:
            print(f"\nMissed targets: {'; '.join(self._missed)}")
        if self._failed:
            print(f"\nPast their limits: {'; '.join(self._failed)}")
            sys.exit(int(check))

    def _judge(self, name: str, value: float, target: float | None, met: bool) -> str:
        if target is None:
            return f"{value:.2f}"
        if not met:
            self._missed.append(name)
        return f"{value:.2f} (target {target:g}: {'met' if met else 'MISSED'})"


def table(title: str, header: Sequence[str], lines: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for cells in lines:
        padded = [*cells, *[""] * (len(header) - len(cells))]
        print(f"| {' | '.join(padded)} |", flush=True)
