"""Tells what the plugin changed from what the scheduler's random tie-breaks change by themselves.

Two baseline runs may agree by luck, so their difference alone is too low a bar. A figure has
changed only if it lies outside their range by more than that range, plus what chance would do to a
count of its size: its square root. If the two runs put every pod on the same node, there were no
ties to break, and any difference counts.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, sqrt
from typing import NamedTuple

from kubesched_deploy.compare._dump import Dump
from kubesched_deploy.compare._summary import Summary

_PENDING, _NODES, _PLACE = "pending", "nodes used", "place"
_MARGIN = 1.5
"""A third run may well stray further than the second did, but seldom by half as much again."""
_MOST_VALUES = 20
"""A label with more values than this names nodes, not kinds of them."""
_FEWEST_TIMED = 100


@dataclass(frozen=True)
class Figure:
    label: str
    baseline: float
    again: float
    plugin: float
    chance: float = 0

    @property
    def meaningful(self) -> bool:
        """False if chance could give any value, as for the pace of a few pods."""
        return self.chance < inf

    @property
    def excess(self) -> float:
        """How far the plugin's figure is beyond the noise."""
        low, high = sorted((self.baseline, self.again))
        return max(low - self.plugin, self.plugin - high) - (high - low) - self.chance

    @property
    def change(self) -> float | None:
        """From the first baseline, or None if it may be noise."""
        return round(self.plugin - self.baseline, 1) if self.excess > 0 else None


class Workload(NamedTuple):
    name: str
    pods: int
    figure: Figure
    """The one that changed most."""


@dataclass(frozen=True)
class Comparison:
    dump: Dump
    baseline: Summary
    again: Summary
    plugin: Summary
    refused: Mapping[str, str]

    def moved(self, other: Summary) -> int:
        """The number of pods that are not where the first baseline has them."""
        ours, theirs = self.baseline.placed, other.placed
        return sum(ours.get(pod) != theirs.get(pod) for pod in ours.keys() | theirs.keys())

    @cached_property
    def has_ties(self) -> bool:
        return bool(self.moved(self.again))

    @property
    def totals(self) -> list[Figure]:
        pending, used = len(self.baseline.pending), len(self.baseline.used)
        speed = self._figure("Pods a second", lambda run: run.pods_per_second)
        timed = all(len(run.placed) >= _FEWEST_TIMED for run in self._runs)
        return [
            self._figure("Pods placed", lambda run: len(run.placed), pending),
            self._figure("Pods pending", lambda run: len(run.pending), pending),
            self._figure("Pods evicted", lambda run: len(run.evicted)),
            self._figure(
                "Nodes used",
                lambda run: len(run.used),
                min(used, len(self.dump.nodes) - used) + 1,
            ),
            # A clock is noisy with or without ties.
            replace(speed, chance=speed.baseline / 4 if timed else inf),
        ]

    @property
    def reasons(self) -> list[Figure]:
        causes = sum((run.reasons for run in self._runs), Counter()).most_common()
        return [self._count(cause, lambda run: run.reasons) for cause, _ in causes]

    @property
    def zones(self) -> list[Figure]:
        return [self._count(zone, lambda run: run.zones) for zone in self.baseline.zones]

    @property
    def allocation(self) -> list[Figure]:
        return [figure for name in self.baseline.resources for figure in self._allocation(name)]

    @cached_property
    def workloads(self) -> list[Workload]:
        """Those that changed, most first. To go to a node of the same kind is no change."""
        members = defaultdict(list)
        for address, pod in self.dump.scheduled.items():
            members[pod.workload].append(address)
        figures = {name: list(self._traits(pods)) for name, pods in members.items()}
        # Among many workloads, some stray far. The baselines show how far, for a workload's size.
        strays = {_PENDING: 0.0, _NODES: float(self.has_ties), _PLACE: float(self.has_ties)}
        for name, pods in members.items():
            for f in figures[name]:
                far = abs(f.baseline - f.again) / _scale(f, pods)
                strays[_sort(f)] = max(strays[_sort(f)], far)
        changed = []
        for name, pods in members.items():
            judged = (
                replace(f, chance=_MARGIN * _scale(f, pods) * strays[_sort(f)])
                for f in figures[name]
            )
            if beyond := [figure for figure in judged if figure.change]:
                most = max(
                    beyond, key=lambda f: (f.label == _PENDING, abs(f.change or 0), f.plugin)
                )
                changed.append(Workload(name, len(pods), most))
        return sorted(changed, key=lambda each: (-abs(each.figure.change or 0), each.name))

    @property
    def _runs(self) -> tuple[Summary, Summary, Summary]:
        return self.baseline, self.again, self.plugin

    def _figure(
        self, label: str, of: Callable[[Summary], float], size: float | None = None
    ) -> Figure:
        """`size` is the count that chance acts on, if that is not the figure itself."""
        baseline, again, plugin = map(of, self._runs)
        chance = sqrt(baseline if size is None else size) if self.has_ties else 0
        return Figure(label, baseline, again, plugin, chance)

    def _count(self, key: str, counts: Callable[[Summary], Mapping[str, int]]) -> Figure:
        return self._figure(key, lambda run: counts(run).get(key, 0))

    def _allocation(self, name: str) -> Iterator[Figure]:
        """These follow from which pods are placed and which nodes used, and share their noise."""
        placed, _, _, used, *_ = self.totals
        for label, of, counts in (
            (name, lambda run: run.share(name).percent, [placed]),
            (f"{name}, on used nodes", lambda s: s.share(name, s.used).percent, [placed, used]),
        ):
            figure = self._figure(label, of)
            relative = sum(count.chance / max(count.baseline, 1) for count in counts)
            yield replace(figure, chance=figure.baseline * relative)

    def _traits(self, pods: Sequence[str]) -> Iterator[Figure]:
        tallies = []
        for run in self._runs:
            nodes = [run.placed[pod] for pod in pods if pod in run.placed]
            tally = Counter(trait for node in nodes for trait in self._kinds[node])
            tally[_PENDING] = sum(pod in run.pending for pod in pods)
            tally[_NODES] = len(set(nodes))
            tallies.append(tally)
        baseline, again, plugin = tallies
        for trait in sorted({*baseline, *again, *plugin}):
            yield Figure(trait, baseline[trait], again[trait], plugin[trait])

    @cached_property
    def _kinds(self) -> dict[str, list[str]]:
        """What sets each node apart from others, as `on KEY=VALUE`."""
        traits = {name: self.dump.labels(name) for name in self.dump.nodes}
        for name, labels in traits.items():
            labels.pop("kubernetes.io/hostname", None)
            labels["cpu"] = self.dump.nodes[name]["status"]["allocatable"].get("cpu", "0")
        values = {
            key: {labels.get(key) for labels in traits.values()}
            for key in {key for labels in traits.values() for key in labels}
        }
        return {
            name: [f"on {k}={v}" for k, v in labels.items() if 1 < len(values[k]) <= _MOST_VALUES]
            for name, labels in traits.items()
        }


def _sort(figure: Figure) -> str:
    return figure.label if figure.label in (_PENDING, _NODES) else _PLACE


def _scale(figure: Figure, pods: Sequence[str]) -> float:
    return sqrt(max(figure.baseline, 1) if figure.label == _NODES else len(pods))
