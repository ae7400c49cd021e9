"""Finds the guests that a configuration names, and starts them as its profiles."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from pathlib import Path

from kubesched._internal import InputError, points_of
from kubesched_host.guests import Guest
from kubesched_scheduler.cycle import Profile
from kubesched_scheduler.manifests.objects import Warn
from kubesched_scheduler.manifests.problems import hint, quote
from kubesched_scheduler.plugins import Plugin, is_source, open_guest
from kubesched_scheduler.profiles import _in_tree
from kubesched_scheduler.profiles._in_tree import DEFAULT_BINDER, POINTS
from kubesched_scheduler.profiles._ordering import Order, multi_point, order
from kubesched_scheduler.profiles._reading import ProfileText, WasmArgs, read_profiles
from kubesched_scheduler.stock import NEWEST, Settings, Version

_FILE = "file://"


@dataclass
class Configuration:
    version: Version
    profiles: dict[str, Profile] = field(default_factory=dict)
    """By scheduler name."""
    plugins: list[Plugin] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """The Go plugins that a real scheduler would also run with this configuration."""


@contextmanager
def open_configuration(
    path: str | os.PathLike[str],
    *,
    warn: Warn,
    version: Version = NEWEST,
    stand_ins: Mapping[str, Path] | None = None,
    opener: Callable[[Path], Guest] = open_guest,
    explain: bool = False,
    now: float | None = None,
) -> Iterator[Configuration]:
    """Check every profile, then start its plugins. `stand_ins` gives a file for a plugin's name."""
    texts = read_profiles(path, warn, version)
    files = _files(texts, stand_ins or {}, warn)
    opener = cache(opener)
    guests = [{name: opener(file) for name, file in named.items()} for named in files]
    orders = [
        order(text, {name: points_of(guest.exports) for name, guest in named.items()})
        for text, named in zip(texts, guests, strict=True)
    ]
    configuration = Configuration(version)
    left_out: set[str] = set()
    with ExitStack() as stack:
        for text, named, ordered in zip(texts, guests, orders, strict=True):
            plugins = {}
            for name, guest in named.items():
                given = text.wasm.get(name, WasmArgs(text.path))
                plugin = Plugin(
                    guest,
                    name=name,
                    config=given.config,
                    severity=given.severity,
                    args=given.args,
                    explain=explain,
                    now=now,
                )
                plugins[name] = stack.enter_context(plugin)
            configuration.plugins += plugins.values()
            configuration.profiles[text.scheduler_name] = _profile(text, ordered, plugins, warn)
            left_out |= {name for names in ordered.points.values() for name in names} - {*plugins}
        configuration.left_out = [name for name in POINTS if name in left_out - {DEFAULT_BINDER}]
        for name in sorted(left_out - POINTS.keys()):
            configuration.left_out.append(name)
            warn(
                f"{texts[0].document.file}: plugin {quote(name)} has no guestURL, so it is taken "
                "to be compiled into the scheduler, and is left out"
            )
        yield configuration


def stock_settings(
    path: str | os.PathLike[str], warn: Warn, version: Version = NEWEST
) -> dict[str, Settings]:
    """Return what each profile of a stock scheduler says about its plugins, by scheduler name."""
    texts = read_profiles(path, warn, version, served=True)
    return {each.scheduler_name: _profile(each, order(each, {}), {}, warn).stock for each in texts}


def _profile(text: ProfileText, ordered: Order, plugins: dict[str, Plugin], warn: Warn) -> Profile:
    # The default binder never answers Skip, so no later binder runs. Any other Go binder is
    # taken to behave the same way.
    binders = list(takewhile(plugins.__contains__, ordered.points["bind"]))
    points = {
        point: [plugins[name] for name in names if name in plugins]
        for point, names in (ordered.points | {"bind": binders}).items()
    }
    built_in = {
        point: tuple(name for name in names if name in POINTS and name not in plugins)
        for point, names in ordered.points.items()
    }
    facts = _in_tree.plugins(text.version)
    for first, second in (("preFilter", "filter"), ("preScore", "score")):
        for name in built_in[second]:
            if second in facts[name].prepared and name not in built_in[first]:
                problem = (
                    f"plugin {quote(name)} runs at {second} but not at {first}, so kube-scheduler"
                    " would fail each pod with an error; enable or disable it at both"
                )
                warn(str(text.document.error((*text.path, "plugins", first), problem)))
    stock = Settings(
        version=text.version,
        pre_filters=built_in["preFilter"],
        filters=built_in["filter"],
        scores=tuple((name, ordered.weights[name]) for name in built_in["score"]),
        preempts="DefaultPreemption" in built_in["postFilter"],
        **text.stock_args,
    )
    return Profile(points, ordered.weights, binders != ordered.points["bind"], stock)


def _files(
    texts: list[ProfileText], stand_ins: Mapping[str, Path], warn: Warn
) -> list[dict[str, Path]]:
    """Return each profile's guests."""
    enabled = [{entry.name: entry for entry in multi_point(text)} for text in texts]
    names = {name for entries in enabled for name in entries}
    for name in sorted(stand_ins.keys() - names):
        raise InputError(
            f"--plugin: no profile in {texts[0].document.file} has {quote(name)} under "
            f"multiPoint.enabled{hint(name, names)}"
        )
    files: list[dict[str, Path]] = []
    for text, entries in zip(texts, enabled, strict=True):
        found = {}
        for name, entry in entries.items():
            problem = None
            if name in text.wasm:
                found[name] = stand_ins.get(name) or _guest_file(text, name, warn)
                if any(name in earlier for earlier in files):
                    problem = "the real host refuses one name in two profiles; rename it in one"
            elif name in stand_ins:
                found[name] = stand_ins[name]
                if name not in POINTS:
                    problem = "the real host also needs a pluginConfig entry with a guestURL"
            if problem:
                warn(str(text.document.error(entry.path, f"plugin {quote(name)}: {problem}")))
        files.append(found)
    return files


def _guest_file(text: ProfileText, name: str, warn: Warn) -> Path:
    given = text.wasm[name]
    url, at = given.url, (*given.path, "guestURL")
    if url.startswith(_FILE):
        # Like the host, take the rest as a path, with no unescaping.
        path = Path(url.removeprefix(_FILE))
        for candidate in (path, Path(text.document.file).parent / path):
            if "\0" not in url and candidate.exists():
                if is_source(candidate):
                    warn(str(text.document.error(at, "the real host needs a built .wasm file")))
                return candidate
        problem = f"there is no file {quote(str(path))}"
    elif url.startswith(("http://", "https://")):
        problem = "kubesched does not download plugins"
    else:
        problem = f"must start with {_FILE}, http:// or https://" if url else "missing"
    raise text.document.error(at, f"{problem}; to use a local copy, pass --plugin {name}=PATH")
