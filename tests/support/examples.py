"""The examples, each with its sample cluster."""

from pathlib import Path

from kubesched_build import pipeline
from kubesched_build.source import PluginSource

FOLDER = Path(__file__).parents[2] / "examples"
NAMES = sorted(path.parent.name for path in FOLDER.glob("*/plugin.py"))


def built(name):
    return pipeline.build(PluginSource.find(FOLDER / name))


def config(name):
    """Return the example's guestConfig."""
    path = FOLDER / name / "config.json"
    return path.read_text(encoding="utf-8") if path.exists() else ""
