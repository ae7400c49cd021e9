"""Scheduling on a throwaway control plane, for `kubesched compare` and `pytest --real-scheduler`.

This package writes objects into the API server, runs kube-scheduler and `kubesched serve`, follows
the pods, and stands in for the controllers that the scheduler depends on.
"""

from kubesched_deploy.rehearsal._budgets import Budgets
from kubesched_deploy.rehearsal._evictions import Eviction, evictions
from kubesched_deploy.rehearsal._pods import PodState, PodWatch, address_of, pod_path
from kubesched_deploy.rehearsal._programs import Metrics, Scheduler, Server
from kubesched_deploy.rehearsal._volumes import bind_claims
from kubesched_deploy.rehearsal._writing import FLAGS, Writer, as_new

__all__ = [
    "FLAGS",
    "Budgets",
    "Eviction",
    "Metrics",
    "PodState",
    "PodWatch",
    "Scheduler",
    "Server",
    "Writer",
    "address_of",
    "as_new",
    "bind_claims",
    "evictions",
    "pod_path",
]
