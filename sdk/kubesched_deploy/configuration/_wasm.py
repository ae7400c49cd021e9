"""Adds a built plugin to the profiles of a configuration for the wasm scheduler."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubesched._internal import InputError, PluginError
from kubesched_build.pipeline import build
from kubesched_build.source import PluginSource
from kubesched_deploy.configuration._document import Config, enabled
from kubesched_deploy.configuration._opening import opened
from kubesched_host.guests import Guest
from kubesched_scheduler.manifests.objects import Warn
from kubesched_scheduler.plugins import inspect_file, is_source, start_problem
from kubesched_scheduler.profiles import IN_TREE

WASM_KUBERNETES = 33
"""The Kubernetes 1.x that upstream's wasm scheduler is built on."""
WASM_FAULTS = (
    "On a newer cluster it binds a pod that claims a device without allocating the device, and"
    " overfills nodes with pods that state their requests for the whole pod."
)
SERVE_INSTEAD = "The same main.wasm runs under `kubesched serve`, beside a stock scheduler"
WASM_SKEW = (
    f"the wasm scheduler is built on Kubernetes 1.{WASM_KUBERNETES}, which Kubernetes does not"
    f" support beside an API server newer than 1.{WASM_KUBERNETES + 1}. {WASM_FAULTS}\n"
    + SERVE_INSTEAD
)


@dataclass(frozen=True)
class WasmPlugin:
    path: Path
    weight: int = 1
    name: str | None = None
    url: str | None = None
    """Where the scheduler will find the file, if not at `path`."""
    config: str | None = None
    severity: int | None = None


def as_module(path: Path, progress: Callable[[str], None], warn: Warn) -> Path:
    """Return the core module, which is built if `path` is source."""
    if not is_source(path):
        return path
    _without_watches(path)
    return build(PluginSource.find(path), progress=progress, warn=warn).core


def add_wasm_plugin(
    config: Config, plugin: WasmPlugin, scheduler_name: str | None, warn: Warn
) -> None:
    """Add the plugin to the profile named `scheduler_name`, or to every profile if that is None.

    Raises PluginError if the wasm scheduler would refuse to load or start the plugin.
    """
    url = plugin.url or f"file://{plugin.path.resolve().as_posix()}"
    if not url.startswith(("file://", "http://", "https://")):
        raise InputError("--guest-url must start with file://, http:// or https://")
    if is_source(plugin.path):
        _without_watches(plugin.path)
    report = inspect_file(plugin.path)
    if report.problems:
        raise PluginError(f"{plugin.path}: the host cannot load it: {'; '.join(report.problems)}")
    for warning in report.warnings:
        warn(f"{plugin.path}: {warning}")
    guest = _without_watches(plugin.path)
    name = plugin.name or report.name
    if name in IN_TREE or name == "*":
        raise InputError(f"the scheduler has its own use for the name {name}; pass another --name")
    if problem := start_problem(plugin.path, plugin.config or ""):
        if plugin.config is not None:
            raise PluginError(problem)
        warn(f"{problem}\nIf it needs a configuration, pass --guest-config.")

    entry = {"name": name} | ({"weight": plugin.weight} if "score" in report.points else {})
    # Behind DefaultPreemption or DefaultBinder these would run too late, or never. Another SDK
    # may export a hook that its author never wrote, and that answers Success; ours answers Skip.
    ahead = {
        "postFilter": "postfilter" in (guest.implemented or ()),
        "bind": report.ours and "bind" in report.exports,
    }
    args: dict[str, Any] = {"guestURL": url}
    if plugin.config:
        args["guestConfig"] = plugin.config
    if plugin.severity:
        args["logSeverity"] = plugin.severity
    for profile in config["profiles"]:
        if scheduler_name in (None, profile["schedulerName"]):
            _put(enabled(profile, "multiPoint"), entry)
            for point in filter(ahead.get, ahead):
                _put(enabled(profile, point), {"name": name}, first=True)
            _put(profile.setdefault("pluginConfig", []), {"name": name, "args": args})


def _without_watches(path: Path) -> Guest:
    guest = opened(path)
    if guest.watches:
        raise PluginError(
            f"{path}: it watches the cluster, which the wasm host cannot show it; run it with"
            " `kubesched serve`, and configure that with `kubesched config PLUGIN --extender URL`"
        )
    return guest


def _put(entries: list[Config], entry: Config, *, first: bool = False) -> None:
    """Replace the entry of that name, so that merging again changes nothing."""
    names = [each.get("name") for each in entries]
    if entry["name"] in names:
        entries[names.index(entry["name"])] = entry
    else:
        entries.insert(0 if first else len(entries), entry)
