"""The build: source, to staged files, to a component, to a core module."""

import warnings
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from kubesched._internal import PluginError, Watch
from kubesched_build import cache, limits, metadata, stage
from kubesched_build.componentize import componentize
from kubesched_build.guest.truth import IGNORE
from kubesched_build.process import tidy_on_signal
from kubesched_build.source import PluginSource
from kubesched_build.survey import survey

_PACKAGE = Path(__file__).parent


class Built(NamedTuple):
    core: Path
    component: Path
    cached: bool
    """Whether nothing had to be built."""
    exports: tuple[str, ...]
    contents: metadata.Contents
    watches: tuple[Watch, ...]


@tidy_on_signal()
def build(
    source: PluginSource,
    *,
    memory_limit: int = limits.DEFAULT_MEMORY,
    budget: float = limits.DEFAULT_BUDGET,
    progress: Callable[[str], None] | None = None,
    warn: Callable[[str], None] = warnings.warn,
    strict: bool = False,
    exports: Sequence[str] | None = None,
) -> Built:
    """Return the plugin's two files, in the cache. `progress` is told of each stage.

    `warn` is told of what will differ in wasm, and with `strict` that also fails the build.
    `exports` replaces the core module's own hooks, for tests.
    """
    report = progress or (lambda _: None)
    report(f"Checking {source.name}")
    needs = survey(source)
    for warning in needs.warnings:
        warn(warning)
    if strict and needs.warnings:
        raise PluginError(
            f"{source.name}: --strict makes each warning an error\n"
            f"Apply its fix, or end its line with `{IGNORE}`."
        )
    contents = metadata.Contents.of(needs.contents)
    watches = tuple(Watch(*each) for each in needs.watches)
    files = stage.collect(source, needs)
    versions = {name: version(name) for name in ("kubesched", "componentize-py")}
    hooks = tuple(needs.exports if exports is None else exports)

    def make_component() -> bytes:
        report("Snapshotting Python with componentize-py")
        snapshot = componentize(source, files, watching=bool(watches))
        described = metadata.Metadata(
            source.name,
            tuple(needs.exports),
            {**versions, "python": snapshot.python},
            snapshot.modules,
            tuple(needs.implemented),
            contents=contents,
            watches=watches,
            needs_serve=tuple(needs.needs_serve),
            config_schema=needs.config_schema,
        )
        return snapshot.component + described.section()

    def make_core() -> bytes:
        from kubesched_build.lower import lower  # Loads wasmtime, which a cached build can spare.

        report("Lowering to a core module")
        return lower(component.read_bytes(), hooks, memory_limit=memory_limit, budget=budget)

    staged = [
        cache.key(name, content) if isinstance(content, bytes) else f"{name} {content}"
        for name, content in files.items()
    ]
    staged += [source.name, *map(repr, (contents, watches, needs.config_schema))]
    staged += needs.needs_serve
    component_key = cache.key(str(metadata.FORMAT), *versions.values(), *needs.exports, *staged)
    component, had_component = cache.fetch(f"{component_key}.component.wasm", make_component)
    core_key = cache.key(component_key, f"{memory_limit} {budget:g}", *hooks, *_lowering_sources())
    core, had_core = cache.fetch(f"{core_key}.wasm", make_core)
    return Built(core, component, had_component and had_core, hooks, contents, watches)


def _lowering_sources() -> list[bytes]:
    """Return the lowering's own code, which can change in a checkout while the version does not."""
    paths = [_PACKAGE / "wasm.py", *sorted(_PACKAGE.glob("lower/*.*"))]
    return [path.read_bytes() for path in paths]
