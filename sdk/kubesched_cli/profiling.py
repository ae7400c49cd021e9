"""`kubesched run --profile`: where source plugins spend their time."""

import cProfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kubesched._internal import InputError, folder_of
from kubesched_cli.render.terminal import columns
from kubesched_scheduler.plugins import Plugin
from kubesched_scheduler.plugins._native import NativeGuest

MAX_ROWS = 15


def attach(plugins: Sequence[Plugin]) -> cProfile.Profile:
    profiler = cProfile.Profile()
    native = [plugin for plugin in plugins if isinstance(plugin.guest, NativeGuest)]
    if not native:
        raise InputError("--profile sees only plugins that run from source; give the source")
    for plugin in native:
        plugin.around = profiler
    return profiler


def lines(profiler: cProfile.Profile, plugins: Sequence[Plugin]) -> Iterator[str]:
    """List the plugins' own functions, and what those call directly."""
    guests = (plugin.guest for plugin in plugins)
    folders = tuple(folder_of(each.plugin) for each in guests if isinstance(each, NativeGuest))

    def is_own(code: Any) -> bool:
        path = Path(getattr(code, "co_filename", "")).as_posix()
        # A project's folder may hold its virtual environment.
        inside = (path.removeprefix(folder) for folder in folders if path.startswith(folder))
        return any("site-packages/" not in rest for rest in inside)

    costs: dict[Any, tuple[float, float, int]] = {}
    entries: list[Any] = profiler.getstats()
    for entry in entries:
        if is_own(entry.code):
            for each in (entry, *(c for c in entry.calls or () if not is_own(c.code))):
                total, own, calls = costs.get(each.code, (0, 0, 0))
                costs[each.code] = (
                    total + each.totaltime,
                    own + each.inlinetime,
                    calls + each.callcount,
                )
    rows = [["TOTAL ms", "OWN ms", "CALLS", "FUNCTION"]]
    for code in sorted(costs, key=costs.__getitem__, reverse=True)[:MAX_ROWS]:
        total, own, calls = costs[code]
        rows.append([f"{total * 1e3:.2f}", f"{own * 1e3:.2f}", f"{calls:,}", _name(code)])
    yield "Costliest functions, slowed by the profiler itself:"
    yield from columns(rows, "  ")


def _name(code: Any) -> str:
    if isinstance(code, str):
        return code.strip("<>")
    return f"{code.co_qualname} ({Path(code.co_filename).name}:{code.co_firstlineno})"
