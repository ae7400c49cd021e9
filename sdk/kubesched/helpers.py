"""Kubernetes' own rules for requests, tolerations, selectors and normalizing scores."""

from kubesched._rules.normalize import normalize_default, normalize_min_max
from kubesched._rules.requests import pod_requests
from kubesched._rules.selectors import (
    matches_label_selector,
    matches_node_selector,
    matches_required_node_affinity,
    preferred_node_affinity_score,
)
from kubesched._rules.tolerations import tolerates, untolerated_taints

__all__ = [
    "matches_label_selector",
    "matches_node_selector",
    "matches_required_node_affinity",
    "normalize_default",
    "normalize_min_max",
    "pod_requests",
    "preferred_node_affinity_score",
    "tolerates",
    "untolerated_taints",
]
