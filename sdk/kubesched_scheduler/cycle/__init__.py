"""The scheduling and binding cycles, as kube-scheduler 1.33 runs them.

Make a `Cycle` for one pod, and `reach` a hook: the hooks before it run first. A plugin's error
raises `CycleFailed`. The package `scheduling` decides which pod has a cycle when.
"""

from kubesched_scheduler.cycle._binding import NEVER_BINDS, on_one_node
from kubesched_scheduler.cycle._filtering import change_pods, post_filter
from kubesched_scheduler.cycle._order import end_wait, filter_nodes, reach, score_nodes
from kubesched_scheduler.cycle._state import Cycle, CycleFailed, Eviction, Profile, inside
from kubesched_scheduler.cycle._trial import Trial

__all__ = [
    "NEVER_BINDS",
    "Cycle",
    "CycleFailed",
    "Eviction",
    "Profile",
    "Trial",
    "change_pods",
    "end_wait",
    "filter_nodes",
    "inside",
    "on_one_node",
    "post_filter",
    "reach",
    "score_nodes",
]
