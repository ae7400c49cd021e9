"""Which plugin runs where, in what order and with what weight, by kube-scheduler's rules.

The rules are those of mergePluginSet, expandMultiPointPlugins and getScoreWeights in
k8s.io/kubernetes/pkg/scheduler, and refusals start with the scheduler's words.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from kubesched_scheduler.manifests.problems import hint, quote
from kubesched_scheduler.profiles import _in_tree
from kubesched_scheduler.profiles._reading import Entry, ProfileText
from kubesched_scheduler.profiles._schema import POINTS

Implemented = Mapping[str, Collection[str]]
"""The extension points of each plugin, by name."""

# Permit takes an instance for the pod's binding cycle. PostBind or Unreserve gives it back.
_BINDING = ("permit", "preBind", "bind", "postBind")
_LEAKS = "the scheduler would keep an instance for each pod that "
_NEEDED_TO_BIND = {
    "permit": "binding would take the instance of another pod, or crash the scheduler",
    "postBind": _LEAKS + "is bound",
    "reserve": _LEAKS + "fails to bind",
}


class Order(NamedTuple):
    points: dict[str, list[str]]
    weights: dict[str, int]


def multi_point(text: ProfileText) -> list[Entry]:
    """Return the default plugins that are not disabled, then the profile's own."""
    own = text.entries("multiPoint")
    disabled = {entry.name for entry in text.entries("multiPoint", "disabled")}
    replacements = {entry.name: entry for entry in own}
    defaults = [
        replacements.get(name, Entry(name, weight, text.path))
        for name, weight in _in_tree.default_weights(text.version).items()
        if disabled.isdisjoint({name, "*"})
    ]
    return defaults + [entry for entry in own if entry not in defaults]


def order(text: ProfileText, guests: Implemented) -> Order:
    """Return the plugins at each extension point, and their weights.

    Raise InputError for a profile that the scheduler or the wasm host would refuse.
    """
    # What an out-of-tree Go plugin implements is unknown, so it is allowed at every point.
    built_in = {name: facts.points for name, facts in _in_tree.plugins(text.version).items()}
    known = {**built_in, **dict.fromkeys(text.compiled, POINTS), **guests}
    everywhere = multi_point(text)
    for entry in (*everywhere, *(entry for point in POINTS for entry in text.entries(point))):
        if entry.name not in known:
            raise text.document.error(entry.path, _unknown(text, entry, everywhere, known))
    _refuse_repeats(text, [entry for entry in everywhere if entry.name in guests])
    points = {point: _at(text, point, everywhere, known) for point in POINTS}
    _check_whole(text, points, guests)
    weights: dict[str, int] = {}
    for entry in (*text.entries("score"), *everywhere):
        weights.setdefault(entry.name, entry.weight or 1)
    return Order(points, weights)


def _unknown(text: ProfileText, entry: Entry, everywhere: list[Entry], known: Implemented) -> str:
    problem = f"plugin {quote(entry.name)} does not exist"
    if entry.name in _in_tree.POINTS:
        return f"{problem} in Kubernetes {text.version}"
    if entry not in everywhere and entry.name in text.wasm:
        return f"{problem}: the wasm host registers only the names under multiPoint.enabled"
    return (
        f"{problem}{hint(entry.name, {*known, *text.wasm})}; a wasm plugin must be under "
        "multiPoint.enabled, and have a pluginConfig entry with a guestURL. A Go plugin that is "
        "compiled into your scheduler is left out if it has an entry without one"
    )


def _at(text: ProfileText, point: str, everywhere: list[Entry], known: Implemented) -> list[str]:
    entries = text.entries(point)
    for entry in entries:
        if point not in known[entry.name]:
            raise text.document.error(
                entry.path,
                f"plugin {quote(entry.name)} does not extend {point}; "
                f"it can run at {', '.join(known[entry.name])}",
            )
    _refuse_repeats(text, entries)
    own = [entry.name for entry in entries]
    disabled = {entry.name for entry in text.entries(point, "disabled")}
    if "*" in disabled:
        return own
    if point == "bind":
        disabled |= text.compiled - set(own)
    inherited = [e for e in everywhere if point in known[e.name] and e.name not in disabled]
    _refuse_repeats(text, [entry for entry in inherited if entry.name not in own])
    names = [entry.name for entry in inherited]
    return [
        *(name for name in own if name in names),
        *(name for name in names if name not in own),
        *(name for name in own if name not in names),
    ]


def _refuse_repeats(text: ProfileText, entries: list[Entry]) -> None:
    seen = set()
    for entry in entries:
        if entry.name in seen:
            problem = f"plugin {quote(entry.name)} already registered; list it once"
            raise text.document.error(entry.path, problem)
        seen.add(entry.name)


def _check_whole(text: ProfileText, points: dict[str, list[str]], guests: Implemented) -> None:
    error, path = text.document.error, (*text.path, "plugins")
    if not points["queueSort"]:
        raise error(path, "one queue sort plugin is required; enable PrioritySort")
    if not points["bind"]:
        raise error(path, f"at least one bind plugin is needed; enable {_in_tree.DEFAULT_BINDER}")
    for name, implemented in guests.items():
        active = [point for point in POINTS if name in points[point]]
        binding = [point for point in active if point in _BINDING]
        needs = [(active, "preFilter", "its cycle state would never reset")]
        needs += [(binding, point, harm) for point, harm in _NEEDED_TO_BIND.items()]
        for running, point, harm in needs:
            if running and point in implemented and point not in active:
                raise error(
                    (*path, point, "disabled"),
                    f"plugin {quote(name)} is disabled at {point} but runs at {running[0]}, so "
                    f"{harm}; enable it at {point}",
                )
