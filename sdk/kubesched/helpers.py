"""Kubernetes' own rules for requests, tolerations, selectors, spreading, images and scores."""

from kubesched._rules.images import image_size_score, pod_images
from kubesched._rules.normalize import normalize_default, normalize_min_max
from kubesched._rules.requests import SCORING_DEFAULTS, amounts_of, pod_requests, scoring_requests
from kubesched._rules.selectors import (
    matches_label_selector,
    matches_node_selector,
    matches_required_node_affinity,
    named_nodes,
    preferred_node_affinity_score,
)
from kubesched._rules.spreading import normalize_spread, spread_includes
from kubesched._rules.tolerations import tolerates, untolerated_taints

__all__ = [
    "SCORING_DEFAULTS",
    "amounts_of",
    "image_size_score",
    "matches_label_selector",
    "matches_node_selector",
    "matches_required_node_affinity",
    "named_nodes",
    "normalize_default",
    "normalize_min_max",
    "normalize_spread",
    "pod_images",
    "pod_requests",
    "preferred_node_affinity_score",
    "scoring_requests",
    "spread_includes",
    "tolerates",
    "untolerated_taints",
]
