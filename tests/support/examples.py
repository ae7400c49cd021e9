"""The examples, each with its sample cluster."""

from pathlib import Path

from kubesched_build import pipeline
from kubesched_build.source import PluginSource

FOLDER = Path(__file__).parents[2] / "examples"
_SOURCES = {
    path.relative_to(FOLDER).parts[0]: path.read_bytes()
    for path in sorted(FOLDER.glob("*/plugin.py")) + sorted(FOLDER.glob("*/src/*/plugin.py"))
}
WATCHING = [name for name, source in _SOURCES.items() if b"watches = " in source]
LIVE = [name for name, source in _SOURCES.items() if b"RefreshPlugin" in source]
NAMES = [name for name in _SOURCES if name not in WATCHING + LIVE]
"""Those that upstream's host can load: it has no cluster view, and no network."""


def built(name):
    return pipeline.build(PluginSource.find(FOLDER / name))


def config(name):
    """Return the example's guestConfig."""
    path = FOLDER / name / "config.json"
    return path.read_text(encoding="utf-8") if path.exists() else ""
