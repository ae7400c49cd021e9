"""The state in which one run left the cluster, in figures."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from kubesched_deploy.compare._dump import Dump, Role
from kubesched_deploy.compare._following import RunResult
from kubesched_scheduler.manifests import quota_name

FULLNESS = ("unused", "0-20%", "20-40%", "40-60%", "60-80%", "80-100%")
_ZONES = ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone")
_NO_FIT = re.compile(
    r"0/\d+ nodes are available: (.*?)\.(?: no new claims to deallocate.*| preemption: .*)?",
    re.DOTALL,
)
_COUNT = re.compile(r"(?:^|, )\d+ ")


class Share(NamedTuple):
    """Of one resource, in its own unit."""

    requested: float
    allocatable: float

    @property
    def percent(self) -> float:
        return round(100 * self.requested / self.allocatable, 1) if self.allocatable else 0.0


class Summary:
    def __init__(
        self,
        dump: Dump,
        result: RunResult,
        failures: Sequence[str] = (),
        refused: Collection[str] = (),
    ) -> None:
        self._dump = dump
        self.placed, self.pending, self.evicted = result.placed, result.pending, result.evicted
        self._bind_times = result.bind_times
        self.failures = [
            *failures,
            *(f"{pod}: {error}" for pod, error in sorted(result.errors.items())[:1]),
        ]
        staying = {address: pod.node for address, pod in dump.having(Role.STAYS).items()}
        self.used: set[str] = set()
        """The nodes with a pod that is not a DaemonSet's or static."""
        self._requested: dict[str, Counter[str]] = defaultdict(Counter)
        for address, node in (staying | self.placed).items():
            if node in dump.nodes and address not in self.evicted and address not in refused:
                self._requested[node].update(dump.pods[address].requests)
                devices = result.devices.get(address, {})
                self._requested[node].update({x: 1000 * y for x, y in devices.items()})
                if not dump.pods[address].belongs_to_node:
                    self.used.add(node)

    @cached_property
    def reasons(self) -> Counter[str]:
        """The number of pending pods for each cause. A pod may have several."""
        return Counter(cause for message in self.pending.values() for cause in _causes(message))

    @cached_property
    def resources(self) -> list[str]:
        asked = {name for pod in self._dump.pods.values() for name in pod.requests}
        offered = {name for each in self._dump.allocatable.values() for name in each if each[name]}
        devices = self._dump.devices(self._dump.nodes)
        return sorted((asked & offered) | devices.keys(), key=lambda name: ("/" in name, name))

    def share(self, resource: str, nodes: Collection[str] | None = None) -> Share:
        nodes = self._dump.nodes if nodes is None else nodes
        offered = sum(self._dump.allocatable[node].get(resource, 0) for node in nodes)
        if resource.endswith(quota_name("")):
            offered = self._dump.devices(nodes).get(resource, 0)
        return Share(sum(self._requested[node][resource] for node in nodes) / 1000, offered / 1000)

    @cached_property
    def zones(self) -> dict[str, int]:
        """The number of placed pods in each."""
        zone = {
            node: next(filter(None, map(self._dump.labels(node).get, _ZONES)), "")
            for node in self._dump.nodes
        }
        pods = Counter(zone[node] for node in self.placed.values())
        return {name: pods[name] for name in sorted(set(zone.values())) if name}

    @cached_property
    def fullness(self) -> dict[str, int]:
        """The number of nodes in each band, by the resource that each has least left of."""
        bands = dict.fromkeys(FULLNESS, 0)
        for node in self._dump.nodes:
            fullest = max((self.share(name, [node]).percent for name in self.resources), default=0)
            bands[FULLNESS[1 + min(int(fullest // 20), 4) if node in self.used else 0]] += 1
        return bands

    @property
    def pods_per_second(self) -> float:
        """The last tenth is left out: a few pods that waited would swamp the figure."""
        times = self._bind_times[: len(self._bind_times) - len(self._bind_times) // 10]
        seconds = times[-1] - times[0] if times else 0
        return round((len(times) - 1) / seconds, 1) if seconds else 0.0


def _causes(message: str) -> set[str]:
    found = _NO_FIT.fullmatch(message)
    return set(filter(None, _COUNT.split(found[1]))) if found else {message}
