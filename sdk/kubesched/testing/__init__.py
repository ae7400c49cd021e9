"""Test a plugin, natively or in wasm. pytest's `plugin` fixture is a `Harness`.

`kubesched.testing.strategies` generates pods, nodes and clusters. It and `check_contract` need
hypothesis.
"""

from kubesched_testing._cluster import Cluster
from kubesched_testing._contract import check_contract
from kubesched_testing._failures import PluginFailure
from kubesched_testing._harness import Harness
from kubesched_testing._objects import load_nodes, load_objects, load_pods, make_node, make_pod
from kubesched_testing._results import Call, Event, LogLine, Outcome
from kubesched_testing._session import Session

__all__ = [
    "Call",
    "Cluster",
    "Event",
    "Harness",
    "LogLine",
    "Outcome",
    "PluginFailure",
    "Session",
    "check_contract",
    "load_nodes",
    "load_objects",
    "load_pods",
    "make_node",
    "make_pod",
]
