"""The one scheduler that steps: its queue, groups, Permit's waits and preemption.

`Scheduler` is told of each change to the cluster, and of the time. `simulate`, the testing kit and
the server's planner drive it directly. `schedule` drives it over a fixed list of pods, for `run`.
"""

from kubesched_scheduler.cycle import Eviction
from kubesched_scheduler.scheduling._batch import schedule
from kubesched_scheduler.scheduling._budgets import BUDGETS
from kubesched_scheduler.scheduling._core import Core
from kubesched_scheduler.scheduling._intake import OUR_GATE, Profiles, has_our_gate, reason_to_skip
from kubesched_scheduler.scheduling._jobs import (
    AFTER_A_FAILURE,
    QUEUE_HOOKS,
    Answers,
    Entry,
    Job,
    Rank,
)
from kubesched_scheduler.scheduling._planner import EvictionPlan, chosen, may_preempt, release
from kubesched_scheduler.scheduling._scheduler import Departure, Scheduler
from kubesched_scheduler.scheduling._waits import Waits

__all__ = [
    "AFTER_A_FAILURE",
    "BUDGETS",
    "OUR_GATE",
    "QUEUE_HOOKS",
    "Answers",
    "Core",
    "Departure",
    "Entry",
    "Eviction",
    "EvictionPlan",
    "Job",
    "Profiles",
    "Rank",
    "Scheduler",
    "Waits",
    "chosen",
    "has_our_gate",
    "may_preempt",
    "reason_to_skip",
    "release",
    "schedule",
]
