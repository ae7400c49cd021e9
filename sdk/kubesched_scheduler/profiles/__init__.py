"""Scheduler profiles, from a KubeSchedulerConfiguration file."""

from kubesched_host.profiles._in_tree import POINTS as IN_TREE
from kubesched_host.profiles._reading import DEFAULT_SCHEDULER
from kubesched_host.profiles._shape import API_VERSION, KIND
from kubesched_host.profiles._starting import Configuration, open_configuration

__all__ = [
    "API_VERSION",
    "DEFAULT_SCHEDULER",
    "IN_TREE",
    "KIND",
    "Configuration",
    "open_configuration",
]
