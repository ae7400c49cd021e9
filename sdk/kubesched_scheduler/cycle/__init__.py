"""The scheduling and binding cycles, as kube-scheduler 1.33 runs them.

`schedule` runs everything for many pods. For less, make a `Cycle` and run its phases:
`filter_nodes`, then `score_nodes` on the feasible nodes or `post_filter` if there are none. A
phase raises `CycleFailed` when a plugin fails.
"""

from kubesched_scheduler.cycle._filtering import change_pods, filter_nodes, post_filter
from kubesched_scheduler.cycle._queue import schedule
from kubesched_scheduler.cycle._scoring import score_nodes
from kubesched_scheduler.cycle._state import Cycle, CycleFailed, Profile

__all__ = [
    "Cycle",
    "CycleFailed",
    "Profile",
    "change_pods",
    "filter_nodes",
    "post_filter",
    "schedule",
    "score_nodes",
]
