"""The one table of hooks, and the host's rules about which of them a guest may export.

The SDK, the build and the shim all read it.
"""

from collections.abc import Collection
from itertools import combinations
from typing import Literal, NamedTuple

from kubesched._runtime import interfaces as api


class Hook(NamedTuple):
    export: str
    """The name of the wasm export."""
    result: Literal["i32", "i64"] | None
    """The export's wasm result type."""
    interface: type
    method: str
    parameters: tuple[str, ...]
    """The method's parameters after `self`."""


_NODE = ("state", "pod", "node_info")
_NAME = ("state", "pod", "node_name")
_ADD = ("state", "pod", "pod_to_add", "node_info")
_REMOVE = ("state", "pod", "pod_to_remove", "node_info")

HOOKS = {
    hook.export: hook
    for hook in (
        Hook("enqueue", None, api.EnqueueExtensions, "events_to_register", ()),
        Hook("prefilter", "i32", api.PreFilterPlugin, "pre_filter", ("state", "pod")),
        Hook("addpod", "i32", api.PreFilterExtensions, "add_pod", _ADD),
        Hook("removepod", "i32", api.PreFilterExtensions, "remove_pod", _REMOVE),
        Hook("filter", "i32", api.FilterPlugin, "filter", _NODE),
        Hook("postfilter", "i64", api.PostFilterPlugin, "post_filter", ("state", "pod", "codes")),
        Hook("prescore", "i32", api.PreScorePlugin, "pre_score", ("state", "pod", "nodes")),
        Hook("score", "i64", api.ScorePlugin, "score", _NODE),
        Hook(
            "normalizescore",
            "i32",
            api.ScoreExtensions,
            "normalize_score",
            ("state", "pod", "scores"),
        ),
        Hook("reserve", "i32", api.ReservePlugin, "reserve", _NAME),
        Hook("unreserve", None, api.ReservePlugin, "unreserve", _NAME),
        Hook("permit", "i64", api.PermitPlugin, "permit", _NAME),
        Hook("prebind", "i32", api.PreBindPlugin, "pre_bind", _NAME),
        Hook("bind", "i32", api.BindPlugin, "bind", _NAME),
        Hook("postbind", None, api.PostBindPlugin, "post_bind", _NAME),
    )
}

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

_BINDING_GROUP = {"reserve", "unreserve", "permit", "bind", "postbind"}


def main_exports(exports: Collection[str]) -> frozenset[str]:
    """Return the keys of `POINTS` that the host sees in `exports`."""
    return frozenset("reserve" if name == "unreserve" else name for name in exports).intersection(
        POINTS
    )


def host_accepts(exports: Collection[str]) -> bool:
    """Return whether the host's interface mask lets a guest with these hooks load."""
    main = main_exports(exports)
    return main not in _REFUSED if main else set(exports) == {"prefilter"}


def implemented(plugin: type) -> frozenset[str]:
    """Return the exports whose interface the class inherits."""
    return frozenset(name for name, hook in HOOKS.items() if issubclass(plugin, hook.interface))


def host_normalizes(plugin: type) -> bool:
    """Return whether the class asks for the `normalizescore` export, as conformance tests do.

    The real host shuffles what that export returns, so no other plugin uses it.
    """
    return bool(getattr(plugin, "_host_normalizes", False))


def exports_for(plugin: type) -> tuple[str, ...]:
    """Return the class's hooks, plus the fewest do-nothing ones that make them safe to call.

    docs/abi.md gives the reason for each rule.
    """
    own = implemented(plugin)
    exports = {"prefilter", *own}
    if "normalizescore" in own and not host_normalizes(plugin):
        exports = (exports - {"normalizescore"}) | {"prescore"}
    if "postfilter" in exports:
        exports.add("filter")
    if "prescore" in exports:
        exports.add("score")
    if exports & {"permit", "prebind", "bind", "postbind"}:
        exports |= _BINDING_GROUP
    paddings = (extra for size in range(3) for extra in combinations(("filter", "score"), size))
    exports.update(next(extra for extra in paddings if host_accepts({*exports, *extra})))
    if "filter" in exports:
        exports.add("postfilter")
    if "score" in exports and "score" not in own:
        exports.add("prescore")
    return tuple(name for name in HOOKS if name in exports)
