"""The one scheduler: its queue, groups and preemption.

`Scheduler.handle` takes an event and the time, and returns effects. `OfflineScheduler` applies them
to the store, and the extender's executor applies them to a real cluster. `schedule` drives the
former over a fixed list of pods, for `run`.
"""

from kubesched_scheduler.cycle import Eviction
from kubesched_scheduler.scheduling import _events as events
from kubesched_scheduler.scheduling._batch import schedule
from kubesched_scheduler.scheduling._budgets import BUDGETS, Budget
from kubesched_scheduler.scheduling._offline import Departure, OfflineScheduler
from kubesched_scheduler.scheduling._options import (
    OUR_GATE,
    Options,
    Profiles,
    has_our_gate,
    is_unschedulable,
    reason_to_skip,
)
from kubesched_scheduler.scheduling._outlook import Outlook
from kubesched_scheduler.scheduling._pods import Record, State
from kubesched_scheduler.scheduling._scheduler import Scheduler
from kubesched_scheduler.scheduling._timers import Timer, Timers
from kubesched_scheduler.scheduling._transaction import chosen, release
from kubesched_scheduler.scheduling._waits import Waits

__all__ = [
    "BUDGETS",
    "OUR_GATE",
    "Budget",
    "Departure",
    "Eviction",
    "OfflineScheduler",
    "Options",
    "Outlook",
    "Profiles",
    "Record",
    "Scheduler",
    "State",
    "Timer",
    "Timers",
    "Waits",
    "chosen",
    "events",
    "has_our_gate",
    "is_unschedulable",
    "reason_to_skip",
    "release",
    "schedule",
]
