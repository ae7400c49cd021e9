"""Kubernetes 1.34's PodTopologySpread plugin, without its default constraints.

It keeps a pod out of the zones, or other domains, where one more of its kind would break a
DoNotSchedule constraint, and prefers those with the fewest for a ScheduleAnyway one.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from kubesched import (
    CycleState,
    FilterPlugin,
    Handle,
    NodeInfo,
    Pod,
    PreFilterPlugin,
    PreScorePlugin,
    ScoreExtensions,
    ScorePlugin,
    Status,
)
from kubesched.helpers import matches_label_selector, normalize_spread, spread_includes
from kubesched.v1 import TopologySpreadConstraint

HOSTNAME = "kubernetes.io/hostname"
SKEWED = "node(s) didn't match pod topology spread constraints"
UNLABELLED = -1
"""The raw score of a node that lacks a topology label. `normalize_spread` makes it 0."""


def labels_of(node_info: NodeInfo) -> dict[str, str]:
    return dict(node_info.node.metadata.labels)


def residents(node_info: NodeInfo) -> dict[str, list[dict[str, str]]]:
    """The labels of each pod that is staying, by namespace."""
    found: dict[str, list[dict[str, str]]] = {}
    for pod in node_info.pods:
        if not pod.metadata.deletion_timestamp:
            found.setdefault(pod.metadata.namespace, []).append(dict(pod.metadata.labels))
    return found


class Spread:
    """One constraint of the pod, with the number of matching pods in each domain."""

    def __init__(self, pod: Pod, rule: TopologySpreadConstraint) -> None:
        self.pod, self.rule, self.key = pod, rule, rule.topology_key
        own, selector = pod.metadata.labels, rule.label_selector
        self.same = {key: own[key] for key in rule.match_label_keys if key in own}
        # An empty selector matches the pod itself, but counts no other.
        self.selects = bool(selector.match_labels or selector.match_expressions or self.same)
        self.domains: Counter[str] = Counter()

    def matches(self, labels: Mapping[str, str]) -> bool:
        selector = self.rule.label_selector
        return self.same.items() <= labels.items() and matches_label_selector(selector, labels)

    def count(self, node_info: NodeInfo) -> int:
        neighbours = node_info.cached(residents).get(self.pod.metadata.namespace, ())
        return sum(map(self.matches, neighbours)) if self.selects else 0


class Plugin(PreFilterPlugin, FilterPlugin, PreScorePlugin, ScorePlugin, ScoreExtensions):
    watches = (Pod,)

    def __init__(self, config: str, handle: Handle) -> None:
        self.handle = handle

    def spreads(self, pod: Pod, action: str) -> list[Spread]:
        rules = pod.spec.topology_spread_constraints
        spreads = [Spread(pod, rule) for rule in rules if rule.when_unsatisfiable == action]
        for node_info in self.handle.nodes.values() if spreads else ():
            labels = node_info.cached(labels_of)
            if all(spread.key in labels for spread in spreads):
                for spread in spreads:
                    if spread_includes(pod, spread.rule, node_info.node):
                        spread.domains[labels[spread.key]] += spread.count(node_info)
        return spreads

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        state["limits"] = []
        for spread in self.spreads(pod, "DoNotSchedule"):
            enough = len(spread.domains) >= (spread.rule.min_domains or 1)
            fewest = min(spread.domains.values()) if enough else 0
            most = fewest + spread.rule.max_skew - spread.matches(pod.metadata.labels)
            state["limits"].append((spread, most))
        return None if state["limits"] else Status.skip()

    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Status | None:
        labels = node_info.cached(labels_of)
        for spread, most in state["limits"]:
            if spread.key not in labels:
                return Status.unschedulable_and_unresolvable(f"{SKEWED} (missing required label)")
            if spread.domains[labels[spread.key]] > most:
                return Status.unschedulable(SKEWED)
        return None

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> Status | None:
        spreads = self.spreads(pod, "ScheduleAnyway")
        if not spreads:
            return Status.skip()
        keys = {spread.key for spread in spreads}
        labelled = [each for node in nodes if keys <= (each := node.cached(labels_of)).keys()]
        sizes = {key: len({each[key] for each in labelled}) for key in keys}
        sizes[HOSTNAME] = len(labelled)
        # Each pod weighs more where there are many domains to choose from.
        state["weights"] = [(spread, math.log(sizes[spread.key] + 2)) for spread in spreads]
        return None

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        labels, crowding = node_info.cached(labels_of), 0.0
        for spread, weight in state["weights"]:
            key = spread.key
            if key not in labels:
                return UNLABELLED
            count = spread.count(node_info) if key == HOSTNAME else spread.domains[labels[key]]
            crowding += count * weight + (spread.rule.max_skew - 1)
        return int(crowding + 0.5)

    def normalize_score(self, state: CycleState, pod: Pod, scores: dict[str, int]) -> None:
        normalize_spread(scores)
