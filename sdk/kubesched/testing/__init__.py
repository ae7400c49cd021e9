"""Test a plugin, either natively or as the built wasm module.

pytest's `plugin` fixture is a `Harness`, and its `cluster` fixture is a `Cluster`.
`kubesched.testing.strategies` generates pods, nodes and clusters. The strategies and
`check_contract` need hypothesis.
"""

from kubesched_testing._cluster import Cluster
from kubesched_testing._contract import check_contract
from kubesched_testing._devices import make_claim, make_devices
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
    "make_claim",
    "make_devices",
    "make_node",
    "make_pod",
]
