"""NodeResourcesFit keeps a pod to the nodes that have room for its requests.

Its score follows the profile's strategy: LeastAllocated prefers empty nodes, MostAllocated prefers
full ones, and RequestedToCapacityRatio follows a curve that the profile gives.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

from kubesched import MAX_NODE_SCORE
from kubesched_host.records import UNRESOLVABLE, UNSCHEDULABLE, Verdict
from kubesched_scheduler.manifests.device_claims import extended_resources
from kubesched_scheduler.stock._census import Host
from kubesched_scheduler.stock._resources import (
    BASIC,
    device_resources,
    is_counted,
    is_extended,
    is_scored,
    requested,
)
from kubesched_scheduler.stock._rule import FILTERING, SCORING, Check, Facts, Rule, Scores, read_all
from kubesched_scheduler.stock._template import Candidate, Needs, Template
from kubesched_scheduler.stock._version import Version
from kubesched_scheduler.stock.devices import Ledger, ledger_of

_SCORE_STEP = 10
"""A curve's scores go up to 10, and a plugin's up to 100."""
_Amounts = Callable[[Template], Mapping[str, int]]
_Asked = tuple[tuple[str, int, int], ...]
"""Each scored resource, the pod's request for it, and its weight."""


class _Want(NamedTuple):
    resource: str
    amount: int
    from_devices: bool
    """Whether a DeviceClass may provide the resource on a node that does not list it."""


class NodeResourcesFit(Rule):
    node_local = True

    @staticmethod
    def facts(version: Version) -> Facts:
        return Facts((*FILTERING, *SCORING), prepared=("filter",))

    def checks(self, pod: Candidate) -> Iterator[Check]:
        wants = self._wants(pod)
        refusal = partial(_refusal, requested(self.version), wants, self.settings.lenient)
        yield self.memos.per_host((self.name, wants), refusal).__getitem__

    def slots(self, pod: Candidate, names: Sequence[str], empty: bool) -> dict[str, int]:
        wants, taken = self._wants(pod), None if empty else requested(self.version)
        count = partial(_slots, taken, wants, self.settings.lenient)
        return read_all(self.memos.per_host((self.name, empty, wants), count), names)

    def _wants(self, pod: Candidate) -> tuple[_Want, ...]:
        ignored = self.settings.ignored_resources, self.settings.ignored_resource_groups
        return _wants(pod.template.needs, *ignored, device_resources(self.cluster, self.version))

    def scores(self, pod: Candidate, names: Sequence[str]) -> Scores:
        amounts = pod.template.needs.scored_when_tried
        asked = tuple(
            (resource, amounts.get(resource, 0), weight)
            for resource, weight in self.settings.scored_resources
            if is_scored(resource, amounts.get(resource, 0))
        )
        provided = dict(pod.devices.extended) if pod.devices else ()
        if any(resource in provided for resource, _, _ in asked):
            ledger = ledger_of(self.cluster)
            score = partial(self._score_with_devices, ledger, asked)
            scores = self.memos.per_node((self.name, ledger.epoch, asked), score, ledger.changes)
        else:
            scores = self.memos.per_host((self.name, "score", asked), partial(self._score, asked))
        return read_all(scores, names)

    def _score(self, asked: _Asked, host: Host) -> int:
        return self._mean(asked, host.site.allocatable, host.total(_scored(self.version)))

    def _score_with_devices(self, ledger: Ledger, asked: _Asked, node: str) -> int:
        """On a node that does not list a resource, the devices of its DeviceClass count."""
        host, provided = self.census.hosts[node], extended_resources(self.cluster)
        allocatable, used = dict(host.site.allocatable), dict(host.total(_scored(self.version)))
        for name, _, _ in asked:
            if name in provided and not allocatable.get(name):
                allocatable[name], used[name] = ledger.totals(node, provided[name])
        return self._mean(asked, allocatable, used)

    def _mean(self, asked: _Asked, allocatable: Mapping[str, int], used: Mapping[str, int]) -> int:
        strategy = self.settings.strategy
        total = weights = 0
        for resource, amount, weight in asked:
            if capacity := allocatable.get(resource):
                taken = min(used.get(resource, 0) + amount, capacity)
                if strategy == "LeastAllocated":
                    score = MAX_NODE_SCORE * (capacity - taken) // capacity
                elif strategy == "MostAllocated":
                    score = MAX_NODE_SCORE * taken // capacity
                elif not (score := _on_curve(self.settings.ratio_shape, 100 * taken // capacity)):
                    continue  # This strategy leaves a resource that scores 0 out of the mean.
                total += score * weight
                weights += weight
        if not weights:
            return 0
        rounding = 0.5 if strategy == "RequestedToCapacityRatio" else 0
        return int(total / weights + rounding)


@lru_cache(maxsize=1024)
def _wants(
    needs: Needs, ignored: frozenset[str], groups: frozenset[str], devices: frozenset[str]
) -> tuple[_Want, ...]:
    """Return the requests that must fit, in the order in which the scheduler names them."""
    amounts = needs.requests
    return tuple(
        _Want(name, amounts[name], name in devices)
        for name in dict.fromkeys((*BASIC, *sorted(amounts)))
        if amounts.get(name, 0) > 0 and is_counted(name)
        if not (is_extended(name) and (name in ignored or name.partition("/")[0] in groups))
    )


def _refusal(
    taken: _Amounts, wants: tuple[_Want, ...], lenient: bool, host: Host
) -> Verdict | None:
    allocatable, used = host.site.allocatable, host.total(taken)
    if lenient and not allocatable:
        return None
    most_pods = allocatable.get("pods", sys.maxsize if lenient else 0)
    lacking: tuple[str, ...] = ("pods",) if len(host.pods) >= most_pods else ()
    never = False
    for resource, amount, from_devices in wants:
        capacity = allocatable.get(resource, 0)
        if amount > capacity - used.get(resource, 0) and (capacity or not from_devices):
            lacking += (resource,)
            never = never or amount > capacity
    return _insufficient(lacking, never) if lacking else None


def _slots(requests: _Amounts | None, wants: tuple[_Want, ...], lenient: bool, host: Host) -> int:
    """Without `requests`, count as if the node were empty."""
    allocatable, used = host.site.allocatable, host.total(requests) if requests else {}
    if lenient and not allocatable:
        return sys.maxsize
    count = allocatable.get("pods", sys.maxsize if lenient else 0)
    count -= len(host.pods) if requests else 0
    for resource, amount, from_devices in wants:
        capacity = allocatable.get(resource, 0)
        if amount > 0 and (capacity or not from_devices):
            count = min(count, (capacity - used.get(resource, 0)) // amount)
    return max(count, 0)


@lru_cache(maxsize=256)
def _insufficient(resources: tuple[str, ...], never: bool) -> Verdict:
    """Return the refusal. `never` means that the node would be too small even if it were empty."""
    texts = ("Too many pods" if name == "pods" else f"Insufficient {name}" for name in resources)
    return Verdict(UNRESOLVABLE if never else UNSCHEDULABLE, ", ".join(texts), "NodeResourcesFit")


@cache
def _scored(version: Version) -> _Amounts:
    return lambda pod: pod.needs.scored_when_placed(version)


def _on_curve(points: tuple[tuple[int, int], ...], utilization: int) -> int:
    """Return the score on the straight lines between the points, which is level beyond them."""
    if utilization <= points[0][0]:
        return _SCORE_STEP * points[0][1]
    for (left, low), (right, high) in pairwise(points):
        if utilization <= right:
            rise = _SCORE_STEP * (high - low) * (utilization - left)
            return _SCORE_STEP * low + int(rise / (right - left))
    return _SCORE_STEP * points[-1][1]
