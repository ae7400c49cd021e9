"""The shared test guest, which holds every class in tests/plugins and is built once."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kubesched._runtime.hooks import HOOKS, exports_for
from kubesched_build import pipeline
from kubesched_build.source import PluginSource, load_plugin

KINDS = ("native", "component", "core")
SOURCE = PluginSource.find(Path(__file__).parents[1] / "plugins")


@dataclass(frozen=True)
class Shared:
    """How to run one class of the shared guest."""

    spec: str
    exports: tuple[str, ...]
    """The hooks to let the host see. The file may export more."""
    plugin_class: type
    """The class for a native run. Like the file, it takes `config()`."""
    path: Path | None
    """The file, unless the kind is native."""

    def config(self, text=""):
        """Return the guestConfig that chooses the class, and gives it `text`."""
        return json.dumps({"plugin": self.spec, "config": text})


def shared(spec, kind, exports=None):
    """Prepare the class `"module:Class"`, with its own exports unless others are given.

    A "core" file exports all 15 hooks, so that one compiled module serves every class. A "lowered"
    file exports exactly `exports`, and costs a lowering and a compilation of its own.
    """
    hooks = tuple(exports_for(find(spec)) if exports is None else exports)
    paths = {
        "native": lambda: None,
        "component": lambda: built().component,
        "core": lambda: built().core,
        "lowered": lambda: built(hooks).core,
    }
    return Shared(spec, hooks, _chooser(), paths[kind]())


def find(spec):
    """Return the class itself."""
    return _chooser().find(spec)


def module(name):
    """Return a module of the shared guest, as a native run imports it."""
    return _chooser().find.__globals__["MODULES"][name]


@cache
def built(exports=tuple(HOOKS), **settings):
    # The probes use what the guest lacks on purpose.
    return pipeline.build(SOURCE, exports=exports, warn=lambda _: None, **settings)


@cache
def _chooser():
    return load_plugin(SOURCE)
