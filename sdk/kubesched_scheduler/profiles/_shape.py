"""The fields of a KubeSchedulerConfiguration, and a check of a document against them."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Any

from kubesched_scheduler.manifests import Document
from kubesched_scheduler.manifests.problems import FieldPath, describe, quote

API_VERSION = "kubescheduler.config.k8s.io/v1"
KIND = "KubeSchedulerConfiguration"

POINTS = (
    "preEnqueue",
    "queueSort",
    "preFilter",
    "filter",
    "postFilter",
    "preScore",
    "score",
    "reserve",
    "permit",
    "preBind",
    "bind",
    "postBind",
)

# A shape is a dict of fields, a list of one shape, a range of integers, or a type.
_INT32 = range(-(2**31), 2**31)
_POSITIVE = range(1, 2**31)
_PERCENTAGE = range(101)
_PLUGINS = [{"name": str, "weight": _INT32}]

CONFIGURATION = {
    "apiVersion": str,
    "kind": str,
    "parallelism": _POSITIVE,
    "leaderElection": dict,
    "clientConnection": dict,
    "enableProfiling": bool,
    "enableContentionProfiling": bool,
    "percentageOfNodesToScore": _PERCENTAGE,
    "podInitialBackoffSeconds": _POSITIVE,
    "podMaxBackoffSeconds": _POSITIVE,
    "delayCacheUntilActive": bool,
    "extenders": [dict],
    "profiles": [
        {
            "schedulerName": str,
            "percentageOfNodesToScore": _PERCENTAGE,
            "plugins": {
                point: {"enabled": _PLUGINS, "disabled": _PLUGINS}
                for point in (*POINTS, "multiPoint")
            },
            "pluginConfig": [{"name": str, "args": dict}],
        }
    ],
}
WASM_ARGS = {"guestURL": str, "guestConfig": str, "logSeverity": _INT32, "Args": [str]}

_NAMES = {str: "text", bool: "true or false", dict: "a mapping", list: "a list"}


def nearest(name: str, known: Iterable[str]) -> str:
    """Return a hint such as ` (did you mean "score"?)`, or nothing."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    close = get_close_matches(name.lower(), by_lower, n=1)
    return f" (did you mean {quote(by_lower[close[0]])}?)" if close else ""


def checked(
    document: Document,
    path: FieldPath,
    value: Any,
    shape: Any,
    unknown: Callable[[FieldPath, str], None],
) -> Any:
    """Return the value without its null and unknown fields, or raise InputError."""
    if isinstance(shape, range):
        if type(value) is float and value.is_integer():
            value = int(value)
        if type(value) is not int or value not in shape:
            wanted = "a 32-bit integer" if shape is _INT32 else f"{shape[0]} to {shape[-1]}"
            fix = "; remove the quotes" if isinstance(value, str) and value.isdecimal() else ""
            raise document.error(path, f"expected {wanted}, got {describe(value)}{fix}")
        return value
    kind: Any = shape if isinstance(shape, type) else type(shape)
    if not isinstance(value, kind):
        fix = "; put it in quotes" if kind is str and value is not None else ""
        raise document.error(path, f"expected {_NAMES[kind]}, got {describe(value)}{fix}")
    if isinstance(shape, list):
        return [checked(document, (*path, i), v, shape[0], unknown) for i, v in enumerate(value)]
    if not isinstance(shape, dict):
        return value
    fields = {}
    for key, item in value.items():
        if key not in shape:
            unknown((*path, key), f"unknown field{nearest(key, shape)}")
        elif item is not None:
            fields[key] = checked(document, (*path, key), item, shape[key], unknown)
    return fields
