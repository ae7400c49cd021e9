"""The Kubernetes objects that run a plugin in a second scheduler."""

from kubesched_deploy.deployment._containers import EXTENDER_URL, MODULE_IN_IMAGE
from kubesched_deploy.deployment._gating import gating_objects, no_gating
from kubesched_deploy.deployment._identity import Identity
from kubesched_deploy.deployment._monitoring import alert_rules, operator_objects
from kubesched_deploy.deployment._objects import objects
from kubesched_deploy.deployment._placement import Placement
from kubesched_deploy.deployment._routes import (
    Route,
    by_serve,
    by_wasm_host,
    path_in_image,
)
from kubesched_deploy.deployment._versions import check_wasm_skew, cluster_release, stock_image

__all__ = [
    "EXTENDER_URL",
    "MODULE_IN_IMAGE",
    "Identity",
    "Placement",
    "Route",
    "alert_rules",
    "by_serve",
    "by_wasm_host",
    "check_wasm_skew",
    "cluster_release",
    "gating_objects",
    "no_gating",
    "objects",
    "operator_objects",
    "path_in_image",
    "stock_image",
]
