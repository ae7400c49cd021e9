"""Scheduler profiles, from a KubeSchedulerConfiguration file."""

from kubesched_scheduler.profiles._in_tree import DEFAULT_WEIGHTS
from kubesched_scheduler.profiles._in_tree import POINTS as IN_TREE
from kubesched_scheduler.profiles._reading import DEFAULT_SCHEDULER, read_configuration
from kubesched_scheduler.profiles._schema import API_VERSION, KIND
from kubesched_scheduler.profiles._starting import Configuration, open_configuration, stock_settings

__all__ = [
    "API_VERSION",
    "DEFAULT_SCHEDULER",
    "DEFAULT_WEIGHTS",
    "IN_TREE",
    "KIND",
    "Configuration",
    "open_configuration",
    "read_configuration",
    "stock_settings",
]
