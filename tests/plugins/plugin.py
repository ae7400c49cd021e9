"""The shared test guest: every class in this folder, chosen by the configuration.

The configuration is JSON: `{"plugin": "module:Class", "config": "that class's own"}`.
"""

import importlib
import json
import pkgutil

from kubesched import PreFilterPlugin
from kubesched._runtime import config as _config

MODULES = {
    found.name: importlib.import_module(f"{__package__}.{found.name}")
    for found in pkgutil.iter_modules(importlib.import_module(__package__).__path__)
}


class Plugin(PreFilterPlugin):
    def __new__(cls, config: str, handle):
        choice = json.loads(config)
        return _config.construct(cls.find(choice["plugin"]), choice.get("config", ""), handle)

    @staticmethod
    def find(spec):
        module, _, name = spec.partition(":")
        return getattr(MODULES[module], name)

    def pre_filter(self, state, pod):
        raise AssertionError("__new__ returns an object of another class")
