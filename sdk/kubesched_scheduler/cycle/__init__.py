"""The scheduling and binding cycles, as kube-scheduler 1.33 runs them.

`schedule` runs everything for many pods. For less, make a `Cycle` and `reach` a hook. A plugin's
error raises `CycleFailed`.
"""

from kubesched_scheduler.cycle._filtering import change_pods, post_filter
from kubesched_scheduler.cycle._order import end_wait, filter_nodes, reach, score_nodes
from kubesched_scheduler.cycle._queue import schedule
from kubesched_scheduler.cycle._state import Cycle, CycleFailed, Profile

__all__ = [
    "Cycle",
    "CycleFailed",
    "Profile",
    "change_pods",
    "end_wait",
    "filter_nodes",
    "post_filter",
    "reach",
    "schedule",
    "score_nodes",
]
