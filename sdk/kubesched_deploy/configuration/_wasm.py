"""A built plugin in a profile of the wasm host."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubesched._errors import InputError, PluginError
from kubesched_deploy.configuration._document import blank
from kubesched_scheduler.plugins import inspect_file, start_problem
from kubesched_scheduler.profiles import IN_TREE


@dataclass(frozen=True)
class WasmPlugin:
    path: Path
    weight: int = 1
    name: str | None = None
    url: str | None = None
    """Where the scheduler will find the file, if not at `path`."""
    config: str | None = None
    severity: int | None = None


def with_wasm_plugin(
    plugin: WasmPlugin, scheduler_name: str | None, warn: Callable[[str], None]
) -> dict[str, Any]:
    """Refuses a plugin that the host would not load or start."""
    url = plugin.url or f"file://{plugin.path.resolve().as_posix()}"
    if not url.startswith(("file://", "http://", "https://")):
        raise InputError("--guest-url must start with file://, http:// or https://")
    report = inspect_file(plugin.path)
    if report.problems:
        raise PluginError(f"{plugin.path}: the host cannot load it: {'; '.join(report.problems)}")
    name = plugin.name or report.name
    if name in IN_TREE or name == "*":
        raise InputError(f"the scheduler has its own use for the name {name}; pass another --name")
    if problem := start_problem(plugin.path, plugin.config or ""):
        if plugin.config is not None:
            raise PluginError(problem)
        warn(f"{problem}\nIf it needs a configuration, pass --guest-config.")

    entry: dict[str, Any] = {"name": name}
    if "score" in report.points:
        entry["weight"] = plugin.weight
    plugins: dict[str, Any] = {"multiPoint": {"enabled": [entry]}}
    if report.ours and "bind" in report.exports:
        # Behind DefaultBinder the hook would never run. Our do-nothing one answers Skip.
        plugins["bind"] = {"enabled": [{"name": name}]}
    settings: dict[str, Any] = {"guestURL": url}
    if plugin.config:
        settings["guestConfig"] = plugin.config
    if plugin.severity:
        settings["logSeverity"] = plugin.severity
    document = blank(scheduler_name)
    document["profiles"][0] |= {
        "plugins": plugins,
        "pluginConfig": [{"name": name, "args": settings}],
    }
    return document
