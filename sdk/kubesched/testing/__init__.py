"""Test a plugin, natively or in wasm. pytest's `plugin` fixture is a `Harness`.

`kubesched.testing.strategies` generates pods, nodes and clusters. It and `check_contract` need
hypothesis.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Call",
    "Event",
    "Harness",
    "LogLine",
    "Outcome",
    "PluginFailure",
    "Session",
    "check_contract",
    "load_nodes",
    "load_pods",
    "make_node",
    "make_pod",
]

if TYPE_CHECKING:
    from kubesched_testing._contract import check_contract
    from kubesched_testing._failures import PluginFailure
    from kubesched_testing._harness import Harness
    from kubesched_testing._objects import load_nodes, load_pods, make_node, make_pod
    from kubesched_testing._results import Call, Event, LogLine, Outcome
    from kubesched_testing._session import Session
else:
    # pytest imports this package in every project, and should not load wasmtime for all of them.
    _MODULES = ("_objects", "_results", "_failures", "_session", "_harness", "_contract")

    def __getattr__(name):
        for module in _MODULES if name in __all__ else ():
            if found := getattr(import_module(f"kubesched_testing.{module}"), name, None):
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
