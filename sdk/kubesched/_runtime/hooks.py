"""The one table of hooks, and the host's rules about which of them a guest may export.

Every package reads it but the shim, whose own table a test holds equal.
"""

from collections.abc import Collection
from datetime import timedelta
from itertools import combinations
from typing import Literal, NamedTuple

from kubesched._runtime import interfaces as api
from kubesched._runtime import planning
from kubesched._runtime.watches import PODS, watches_of


class Hook(NamedTuple):
    export: str
    """The name of the wasm export."""
    result: Literal["i32", "i64"] | None
    """The export's wasm result type."""
    interface: type
    method: str
    parameters: tuple[str, ...]
    """The method's parameters after `self`."""
    phase: Literal["start", "queue", "filter", "preempt", "score", "reserve", "bind"]
    """In the last two the pod has its node. "bind" runs beside other pods' cycles."""
    after: tuple[str, ...] = ()
    """The order of a cycle: the hooks that a pod passes first."""
    needs: str = ""
    """The export without which the host never calls this one."""

    @property
    def partner(self) -> str:
        """The other hook of its interface, if any. The host calls both if either is exported."""
        others = (h for h in HOOKS.values() if h.interface is self.interface and h is not self)
        return next((hook.export for hook in others), "")


class _BuiltIn:
    """The exports that the runtime answers by itself. No plugin inherits this class."""

    def podreads(self) -> None: ...

    def halflife(self) -> None: ...

    def warm(self) -> None: ...


_POD = ("state", "pod")
_NODE, _NAME = (*_POD, "node_info"), (*_POD, "node_name")
_ADD, _REMOVE = (*_POD, "pod_to_add", "node_info"), (*_POD, "pod_to_remove", "node_info")
_STARTED = ("prefilter",)
_FILTERED = (*_STARTED, "filter")
_RESERVED = (*_FILTERED, "reserve")
_PERMITTED = (*_RESERVED, "permit")
_READY = (*_PERMITTED, "prebind")

# fmt: off
HOOKS = {hook.export: hook for hook in (
    Hook("enqueue", None, api.EnqueueExtensions, "events_to_register", (), "start"),
    Hook("prefilter", "i32", api.PreFilterPlugin, "pre_filter", _POD, "filter"),
    Hook("addpod", "i32", api.PreFilterExtensions, "add_pod", _ADD, "preempt", _STARTED),
    Hook("removepod", "i32", api.PreFilterExtensions, "remove_pod", _REMOVE, "preempt", _STARTED),
    Hook("filter", "i32", api.FilterPlugin, "filter", _NODE, "filter", _STARTED),
    Hook("postfilter", "i64", api.PostFilterPlugin, "post_filter", (*_POD, "codes"), "preempt",
         _STARTED, "filter"),
    Hook("prescore", "i32", api.PreScorePlugin, "pre_score", (*_POD, "nodes"), "score",
         _STARTED, "score"),
    Hook("score", "i64", api.ScorePlugin, "score", _NODE, "score", (*_FILTERED, "prescore")),
    Hook("normalizescore", "i32", api.ScoreExtensions, "normalize_score", (*_POD, "scores"),
         "score", (*_FILTERED, "prescore", "score"), "score"),
    Hook("reserve", "i32", api.ReservePlugin, "reserve", _NAME, "reserve", _FILTERED),
    Hook("unreserve", None, api.ReservePlugin, "unreserve", _NAME, "reserve", _RESERVED),
    Hook("permit", "i64", api.PermitPlugin, "permit", _NAME, "reserve", _RESERVED),
    Hook("prebind", "i32", api.PreBindPlugin, "pre_bind", _NAME, "bind", _PERMITTED, "bind"),
    Hook("bind", "i32", api.BindPlugin, "bind", _NAME, "bind", _READY),
    Hook("postbind", None, api.PostBindPlugin, "post_bind", _NAME, "bind", _READY, "bind"),
)}
"""The hooks of upstream's host."""

PLANNING_HOOKS = {hook.export: hook for hook in (
    Hook("preenqueue", "i32", planning.PreEnqueuePlugin, "pre_enqueue", ("pod",), "queue"),
    Hook("queuekey", "i32", planning.QueueSortPlugin, "queue_key", ("pod",), "queue"),
    Hook("strictqueue", "i32", planning.QueueSortPlugin, "strict_queue", ("pod",), "queue"),
    Hook("timelimit", "i32", planning.QueueSortPlugin, "time_limit", ("pod",), "queue"),
    Hook("account", "i32", planning.QueueSortPlugin, "account", ("pod",), "queue"),
    Hook("group", "i32", planning.GroupPlugin, "group", ("pod",), "queue"),
    Hook("evictable", "i32", planning.PreemptionPlugin, "evictable", _NODE, "preempt", _STARTED),
    Hook("podreads", "i32", _BuiltIn, "podreads", (), "queue"),
    Hook("halflife", "i32", _BuiltIn, "halflife", (), "start"),
    Hook("warm", "i32", _BuiltIn, "warm", (), "score"),
)}
"""The hooks that only kubesched's own hosts call. Each sends its value through `view.answer`."""
# fmt: on

ALL_HOOKS = HOOKS | PLANNING_HOOKS

POINTS = {
    "filter": ("filter", "postFilter"),
    "score": ("preScore", "score"),
    "reserve": ("reserve",),
    "permit": ("permit",),
    "bind": ("preBind", "bind", "postBind"),
}
"""The main exports, and the profile's extension points at which each registers a guest.

Every guest is also registered at `preFilter`.
"""

_REFUSED = {
    frozenset(names.split())
    for names in (
        "reserve permit",
        "filter reserve permit",
        "score reserve permit",
        "filter reserve bind",
        "filter permit bind",
        "filter score reserve permit",
        "filter reserve permit bind",
        "score reserve permit bind",
    )
}

_ONLY_IF_WRITTEN = {"timelimit", "account"}
"""The host knows their defaults, and spares the calls."""

_BINDING_GROUP = {"reserve", "unreserve", "permit", "bind", "postbind"}


def main_exports(exports: Collection[str]) -> frozenset[str]:
    """Return the keys of `POINTS` that the host sees in `exports`."""
    return frozenset("reserve" if name == "unreserve" else name for name in exports).intersection(
        POINTS
    )


def points_of(exports: Collection[str]) -> tuple[str, ...]:
    """Return the extension points at which the host registers a guest, in cycle order."""
    main = main_exports(exports)
    return ("preFilter", *(point for name in POINTS if name in main for point in POINTS[name]))


def host_accepts(exports: Collection[str]) -> bool:
    """Return whether the host's interface mask lets a guest with these hooks load."""
    main = main_exports(exports)
    return main not in _REFUSED if main else set(exports) - PLANNING_HOOKS.keys() == {"prefilter"}


def implemented(plugin: type) -> frozenset[str]:
    """Return the exports whose interface the class inherits."""
    return frozenset(
        name
        for name, hook in ALL_HOOKS.items()
        if issubclass(plugin, hook.interface)
        and (name not in _ONLY_IF_WRITTEN or overrides(plugin, hook))
    )


def overrides(plugin: type, hook: Hook) -> bool:
    """Return whether the class has its own version of a hook that has a default."""
    return getattr(plugin, hook.method) is not getattr(hook.interface, hook.method)


def host_normalizes(plugin: type) -> bool:
    """Return whether the class asks for the `normalizescore` export, as conformance tests do.

    The real host shuffles what that export returns, so no other plugin uses it.
    """
    return bool(getattr(plugin, "_host_normalizes", False))


def is_shared(plugin: type) -> bool:
    """Return whether one instance serves every pod. Only our own hosts run such a plugin."""
    return issubclass(plugin, api.RefreshPlugin) or bool(watches_of(plugin))


def keeps_nodes(plugin: type) -> timedelta | None:
    """Return `keep_nodes`, if it can have an effect."""
    return None if is_shared(plugin) else getattr(plugin, "keep_nodes", None)


def exports_for(plugin: type) -> tuple[str, ...]:
    """Return the class's hooks, plus the fewest do-nothing ones that make them safe to call.

    docs/abi.md gives the reason for each rule.
    """
    own = implemented(plugin)
    exports = {"prefilter", *own}
    if "normalizescore" in own and not host_normalizes(plugin):
        exports = (exports - {"normalizescore"}) | {"prescore"}
    if own & {"prefilter", "filter", "evictable"} and watches_of(plugin):
        exports.add("podreads")
    if watches_of(plugin):
        exports.add("warm")
    if getattr(plugin, "usage_half_life", None) is not None and PODS in watches_of(plugin):
        exports.add("halflife")
    if "filter" in own and keeps_nodes(plugin):
        exports |= {"reserve", "unreserve", "addpod", "removepod"}
    exports |= {ALL_HOOKS[name].needs for name in exports} - {""}
    # A shared instance keeps a pod's state from `reserve` until `postbind`.
    if exports & {"permit", "bind"} or ("reserve" in exports and is_shared(plugin)):
        exports |= _BINDING_GROUP
    paddings = (extra for size in range(3) for extra in combinations(("filter", "score"), size))
    exports.update(next(extra for extra in paddings if host_accepts({*exports, *extra})))
    if "filter" in exports:
        exports.add("postfilter")
    if "score" in exports and "score" not in own:
        exports.add("prescore")
    return tuple(name for name in ALL_HOOKS if name in exports)
