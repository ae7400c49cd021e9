"""Moves the scheduler from one instant to the next.

At each instant, finished pods leave, victims of preemption leave, nodes come and go, controllers
create pods, and then the queue is scheduled.

A run always ends. Arrivals and completions are finite, and what can repeat for ever between them is
cut short: pods that evict each other, pods that are tried without end, as when PostFilter keeps
moving a nomination, and a plugin that keeps asking to be called later.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace

from kubesched_host import stack
from kubesched_scheduler.cluster import Store
from kubesched_scheduler.cycle import Cycle, Profile
from kubesched_scheduler.plugins import undisturbed
from kubesched_scheduler.scheduling import Departure, Eviction, OfflineScheduler, reason_to_skip
from kubesched_scheduler.simulation._history import History, Run
from kubesched_scheduler.simulation._times import SECOND
from kubesched_scheduler.simulation._trace import Trace
from kubesched_scheduler.simulation._workloads import Workloads

MAX_ATTEMPTS = 200
"""When one pod has failed this many attempts at one instant while no pod arrived, started or left,
scheduling pauses until one does."""
MAX_IDLE_INSTANTS, MAX_IDLE_TIME = 10_000, 8 * 86_400 * SECOND
"""When no pod is left to arrive or to finish, a plugin's recurring timers are followed for this
many instants or for this long, which covers a rule about weekends."""
FEWEST_IDLE_INSTANTS = 100
"""That many are followed however far off they are."""
ATTEMPTS_PER_RETRY = 50
"""Keeps the periodic retry of a long queue to a small part of a run's cost."""


class Simulation:
    """One run of one policy.

    `listener` hears each scheduling attempt. `explained` has the UIDs of the pods whose reasons for
    waiting are kept.
    """

    def __init__(
        self,
        trace: Trace,
        profiles: Profile | dict[str, Profile],
        *,
        stock: bool = False,
        explained: Collection[str] = (),
        listener: Callable[[Cycle], object] | None = None,
    ) -> None:
        self.now = 0
        self.failed_refreshes = Counter[str]()
        self._trace, self._listener = trace, listener
        self._explaining: dict[str, History] = {}
        """The explained pods that are in the queue."""
        self._failed_attempts: Counter[str] = Counter()
        self._accounts: dict[str, str] = {}
        self._looping = ""
        """The address of the pod for which scheduling has paused."""
        self._attempts = self._idle_instants = 0
        every = profiles.values() if isinstance(profiles, dict) else [profiles]
        self._has_wasm = any(profile.has_wasm for profile in every)
        cluster = Store([*trace.nodes, *trace.objects])
        self._scheduler = OfflineScheduler(
            profiles, cluster, stock=stock, now=self._clock(0), listener=self._hear
        )
        self._workloads = Workloads(trace, self._scheduler, self._note_event)
        for uid in explained:
            self._workloads.by_uid[uid].reasons = []

    @property
    def started(self) -> int:
        """How many of the arriving pods have started."""
        return self._workloads.started

    def run(self) -> Run:
        with undisturbed():
            self._workloads.begin()
            while (now := self._next_instant()) is not None:
                self._step(now)
        run = self._workloads.close()
        for history in self._workloads.by_uid.values():
            if history.last is None and not history.reason:
                history.reason = self._reason(history)
        return replace(run, accounts=self._accounts)

    def _clock(self, now: int) -> float:
        return (self._trace.origin + now) / SECOND

    def _next_instant(self) -> int | None:
        workloads, due = self._workloads, self._scheduler.next_time or math.inf
        if workloads.has_pending:  # Otherwise one late `refresh` serves as well.
            due = min(due, self._scheduler.next_refresh)
        if (own := workloads.next_time) is None:
            self._idle_instants += 1
            is_late = self.now - workloads.last_event > MAX_IDLE_TIME
            if self._idle_instants > (FEWEST_IDLE_INSTANTS if is_late else MAX_IDLE_INSTANTS):
                return None
        if due == math.inf:
            return own
        timer = max(self.now, round(due * SECOND) - self._trace.origin)
        return timer if own is None else min(own, timer)

    def _step(self, now: int) -> None:
        if now > self.now:
            self._failed_attempts.clear()
        self.now, scheduler, workloads = now, self._scheduler, self._workloads
        clock, due = self._clock(now), min(scheduler.next_time or math.inf, scheduler.next_refresh)
        scheduler.now = max(scheduler.now, clock)
        workloads.end_pods(now)
        # The scheduler adds seconds as floats, so its deadline may be a hair past this instant.
        for call in scheduler.advance(due if 0 < due - clock < 1 / SECOND / 1.5 else clock):
            self.failed_refreshes.update(filter(None, [call.unheard_failure]))
        workloads.change_cluster()
        stack.run(self._schedule, deep=self._has_wasm)
        for history in workloads.created:
            pod = history.submission.pod
            if (account := scheduler.account(pod.uid)) and account != pod.namespace:
                self._accounts[pod.uid] = account
            if history.reasons is not None:
                self._explaining[pod.uid] = history
        workloads.created.clear()
        for uid, history in list(self._explaining.items()):
            if history.last or history.failed is not None:
                del self._explaining[uid]
            elif (reasons := history.reasons) is not None:
                reason = self._reason(history) or "its controller has yet to replace it"
                if not reasons or reasons[-1][1] != reason:
                    reasons.append((now, reason))

    def _schedule(self) -> None:
        while not self._looping and self._scheduler.step():
            self._attempts += 1
        if self._attempts >= ATTEMPTS_PER_RETRY and not self._looping:
            self._attempts = 0
            if self._scheduler.retry():
                self._schedule()

    def _reason(self, history: History) -> str:
        pod = history.submission.pod
        reason = self._scheduler.reason(pod.uid)
        reason = reason or reason_to_skip(pod.view, self._scheduler.profile_of(pod.view)) or ""
        if self._looping:
            reason += (
                f"; the simulation stopped scheduling, because {self._looping} was tried"
                f" {MAX_ATTEMPTS} times while nothing else happened"
            )
        return reason

    def _note_event(self) -> None:
        self._looping, self._idle_instants = "", 0
        self._failed_attempts.clear()

    def _hear(self, event: Cycle | Eviction | Departure) -> None:
        workloads = self._workloads
        if isinstance(event, Cycle):
            if event.node:
                workloads.start(workloads.by_uid[event.pod.uid], event.node)
            else:
                self._failed_attempts[event.pod.uid] += 1
                if self._failed_attempts[event.pod.uid] >= MAX_ATTEMPTS:
                    self._looping = event.pod.address
            if self._listener:
                self._listener(event)
        elif isinstance(event, Eviction):
            workloads.evict(workloads.by_uid[event.victim.uid], event.why, event.preemptor.address)
        else:
            workloads.depart(workloads.by_uid[event.pod.uid])
