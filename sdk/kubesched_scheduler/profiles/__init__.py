"""Scheduler profiles, from a KubeSchedulerConfiguration file."""

from kubesched_scheduler.profiles._in_tree import POINTS as IN_TREE
from kubesched_scheduler.profiles._reading import DEFAULT_SCHEDULER
from kubesched_scheduler.profiles._shape import API_VERSION, KIND
from kubesched_scheduler.profiles._starting import Configuration, open_configuration

__all__ = [
    "API_VERSION",
    "DEFAULT_SCHEDULER",
    "IN_TREE",
    "KIND",
    "Configuration",
    "open_configuration",
]
