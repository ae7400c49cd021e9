"""The parts of PodTopologySpread that concern one node or one set of scores."""

from collections.abc import MutableMapping

from kubesched._objects.status import MAX_NODE_SCORE
from kubesched._objects.types import Node, Pod, TopologySpreadConstraint
from kubesched._rules.normalize import replace_scores
from kubesched._rules.selectors import matches_required_node_affinity
from kubesched._rules.tolerations import untolerated_taints


def spread_includes(pod: Pod, constraint: TopologySpreadConstraint, node: Node) -> bool:
    """Return whether a constraint's `nodeAffinityPolicy` and `nodeTaintsPolicy` count this node."""
    if constraint.node_taints_policy == "Honor" and untolerated_taints(pod, node):
        return False
    return constraint.node_affinity_policy == "Ignore" or matches_required_node_affinity(pod, node)


def normalize_spread(scores: MutableMapping[str, int]) -> None:
    """Scale scores in place as PodTopologySpread does, so that the least crowded node gets 100.

    A negative score marks a node that lacks a topology label, and becomes 0.
    """
    distinct = set(scores.values())
    known = [score for score in distinct if score >= 0]
    least, most = min(known, default=0), max(known, default=0)
    scaled = dict.fromkeys(distinct, 0)
    for score in known:
        scaled[score] = MAX_NODE_SCORE * (most + least - score) // most if most else MAX_NODE_SCORE
    replace_scores(scores, scaled)
