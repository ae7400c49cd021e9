"""Scheduling on a throwaway control plane, for `kubesched compare` and `pytest --real-scheduler`.

This package writes objects into the API server, runs kube-scheduler and `kubesched serve`, follows
the pods, and stands in for the controllers that the scheduler depends on.
"""

from kubesched_deploy.rehearsal._budgets import DisruptionController
from kubesched_deploy.rehearsal._devices import listed, tend_device_claims
from kubesched_deploy.rehearsal._evictions import Eviction, evictions
from kubesched_deploy.rehearsal._inventory import Key
from kubesched_deploy.rehearsal._live import LiveCluster, TooLong
from kubesched_deploy.rehearsal._pods import PodState, PodWatch, address_of, pod_path
from kubesched_deploy.rehearsal._programs import Scheduler, Server
from kubesched_deploy.rehearsal._settling import Ledger, Settling
from kubesched_deploy.rehearsal._setups import STOCK, Setup, served, without_extenders
from kubesched_deploy.rehearsal._versions import note_other_version
from kubesched_deploy.rehearsal._volumes import bind_claims
from kubesched_deploy.rehearsal._writing import FLAGS, NEVER_LOADED, Writer, as_new, gates_of

__all__ = [
    "FLAGS",
    "NEVER_LOADED",
    "STOCK",
    "DisruptionController",
    "Eviction",
    "Key",
    "Ledger",
    "LiveCluster",
    "PodState",
    "PodWatch",
    "Scheduler",
    "Server",
    "Settling",
    "Setup",
    "TooLong",
    "Writer",
    "address_of",
    "as_new",
    "bind_claims",
    "evictions",
    "gates_of",
    "listed",
    "note_other_version",
    "pod_path",
    "served",
    "tend_device_claims",
    "without_extenders",
]
