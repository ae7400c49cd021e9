"""All that kubesched's other packages may use of the SDK's private modules.

This is no public API. `lint-imports` checks that those packages import nothing else.
"""

from kubesched._errors import InputError, KubeschedError, PluginError, ToolchainError
from kubesched._objects import scalars
from kubesched._objects.message import Message
from kubesched._objects.quantity import Quantity, round_up_to_milli
from kubesched._objects.scanner import _next, _values, _varint
from kubesched._objects.types import Node, Pod, PodSpec
from kubesched._rules.requests import container_totals, is_pod_level_resource
from kubesched._rules.selectors import Requirement, _all_met, label_requirements, meets_requirements
from kubesched._runtime import config, log, output, scoring
from kubesched._runtime.failure import folder_of
from kubesched._runtime.hooks import (
    ALL_HOOKS,
    HOOKS,
    PLANNING_HOOKS,
    POINTS,
    Hook,
    exports_for,
    host_accepts,
    implemented,
    main_exports,
    overrides,
    points_of,
)
from kubesched._runtime.host import Host
from kubesched._runtime.interfaces import RefreshPlugin
from kubesched._runtime.log import FAILURE, NEEDS_SERVE, RAW_SCORES, Log
from kubesched._runtime.output import captured, diverted
from kubesched._runtime.planning import half_life_of
from kubesched._runtime.runtime import Runtime
from kubesched._runtime.watches import NODES, PODS, Watch, declaration, watches_of

__all__ = [
    "ALL_HOOKS",
    "FAILURE",
    "HOOKS",
    "NEEDS_SERVE",
    "NODES",
    "PLANNING_HOOKS",
    "PODS",
    "POINTS",
    "RAW_SCORES",
    "Hook",
    "Host",
    "InputError",
    "KubeschedError",
    "Log",
    "Message",
    "Node",
    "PluginError",
    "Pod",
    "PodSpec",
    "Quantity",
    "RefreshPlugin",
    "Requirement",
    "Runtime",
    "ToolchainError",
    "Watch",
    "_all_met",
    "_next",
    "_values",
    "_varint",
    "captured",
    "config",
    "container_totals",
    "declaration",
    "diverted",
    "exports_for",
    "folder_of",
    "half_life_of",
    "host_accepts",
    "implemented",
    "is_pod_level_resource",
    "label_requirements",
    "log",
    "main_exports",
    "meets_requirements",
    "output",
    "overrides",
    "points_of",
    "round_up_to_milli",
    "scalars",
    "scoring",
    "watches_of",
]
