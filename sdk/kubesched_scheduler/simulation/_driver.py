"""Moves the scheduler from one instant to the next.

At each instant, finished pods leave, victims of preemption leave and queue again, new pods arrive,
and then the queue is scheduled.

A run always ends. Arrivals and completions are finite, and the two things that can repeat for ever
between them are cut short: pods that evict each other, and pods that are tried without end, as when
PostFilter keeps moving a nomination.
"""

import heapq
from collections import Counter, deque
from collections.abc import Callable, Collection
from itertools import count

from kubesched._internal import diverted
from kubesched_host import stack
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.cycle import Cycle, Profile
from kubesched_scheduler.scheduling import Departure, Eviction, OfflineScheduler, reason_to_skip
from kubesched_scheduler.simulation._history import Evicted, History, Run, Stay
from kubesched_scheduler.simulation._pods import as_pending
from kubesched_scheduler.simulation._times import SECOND
from kubesched_scheduler.simulation._trace import Trace

MAX_EVICTIONS = 20
"""A pod that is evicted this often while no pod arrives or finishes is not queued again."""
MAX_ATTEMPTS = 200
"""When one pod has failed this many attempts while no pod arrived, started or left, scheduling
pauses until one does."""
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
        self.started = 0
        """How many of the arriving pods have started."""
        self._trace, self._listener = trace, listener
        self._pods = [History(each) for each in trace.pods]
        self._existing = [History(each) for each in trace.existing]
        self._by_uid = {each.submission.pod.uid: each for each in (*self._existing, *self._pods)}
        for uid in explained:
            self._by_uid[uid].reasons = []
        self._arrivals = deque(self._pods)
        self._completions: list[tuple[int, int, History, Stay]] = []
        self._sequence = count()
        self._departed: list[History] = []
        self._explaining: dict[str, list[tuple[int, str]]] = {}
        """The reasons so far of each explained pod that is in the queue."""
        self._recent_evictions: Counter[str] = Counter()
        self._failed_attempts: Counter[str] = Counter()
        self._paused = False
        self._last_event = self._attempts = 0
        every = profiles.values() if isinstance(profiles, dict) else [profiles]
        self._has_wasm = any(profile.has_wasm for profile in every)
        self._cluster = Store([*trace.nodes, *trace.objects])
        self._scheduler = OfflineScheduler(
            profiles, self._cluster, stock=stock, now=self._clock(0), listener=self._hear
        )

    def run(self) -> Run:
        for history in self._existing:
            self._scheduler.put(history.submission.pod)
            self._start(history, history.submission.pinned)
        with diverted():  # Once for the whole run is far cheaper than once for each attempt.
            while (now := self._next_instant()) is not None:
                self._step(now)
        for uid, history in self._by_uid.items():
            if history.last is None and not history.reason:
                history.reason = self._reason(uid)
        start = self._trace.pods[0].arrival if self._trace.pods else 0
        return Run(self._trace, self._pods, self._existing, start, max(start, self._last_event))

    def _clock(self, now: int) -> float:
        return (self._trace.origin + now) / SECOND

    def _next_instant(self) -> int | None:
        if self._departed:
            return self.now
        # A victim that was evicted before its time leaves its completion behind.
        while self._completions and self._completions[0][3].end is not None:
            heapq.heappop(self._completions)
        times = [self._completions[0][0]] if self._completions else []
        if self._arrivals:
            times.append(self._arrivals[0].submission.arrival)
        if (due := self._scheduler.next_time) is not None:
            times.append(max(self.now, round(due * SECOND) - self._trace.origin))
        return min(times, default=None)

    def _step(self, now: int) -> None:
        self.now, scheduler = now, self._scheduler
        while self._completions and self._completions[0][0] <= now:
            _, _, history, stay = heapq.heappop(self._completions)
            if stay.end is None:
                self._finish(history, stay)
        clock, due = self._clock(now), scheduler.next_time
        # The scheduler adds seconds as floats, so its deadline may be a hair past this instant.
        scheduler.advance(due if due is not None and 0 < due - clock < 1 / SECOND / 1.5 else clock)
        departed, self._departed = self._departed, []
        for history in departed:
            self._requeue(history)
        while self._arrivals and self._arrivals[0].submission.arrival <= now:
            self._arrive(self._arrivals.popleft())
        stack.run(self._schedule, deep=self._has_wasm)
        for uid, reasons in self._explaining.items():
            reason = self._reason(uid)
            if not reasons or reasons[-1][1] != reason:
                reasons.append((now, reason))

    def _schedule(self) -> None:
        while not self._paused and self._scheduler.step():
            self._attempts += 1
        if self._attempts >= ATTEMPTS_PER_RETRY and not self._paused:
            self._attempts = 0
            if self._scheduler.retry():
                self._schedule()

    def _reason(self, uid: str) -> str:
        view = self._by_uid[uid].submission.pod.view
        reason = self._scheduler.reason(uid)
        reason = reason or reason_to_skip(view, self._scheduler.profile_of(view)) or ""
        if self._paused:
            looping = self._by_uid[self._failed_attempts.most_common(1)[0][0]].submission.pod
            reason += (
                f"; the simulation stopped scheduling, because {looping.address} was tried"
                f" {MAX_ATTEMPTS} times while nothing else happened"
            )
        return reason

    def _arrive(self, history: History) -> None:
        self._note_event(progress=True)
        submission = history.submission
        self._create(history, submission.pod)
        if submission.pinned:
            self.started += 1
            self._start(history, submission.pinned)

    def _requeue(self, history: History) -> None:
        """Queue a victim again as a new pod, which has all of its work to do."""
        pod = history.submission.pod
        self._recent_evictions[pod.uid] += 1
        if self._recent_evictions[pod.uid] < MAX_EVICTIONS:
            self._create(history, as_pending(pod))
        else:
            evicted = history.stays[-1].evicted
            history.reason = (
                f"it was evicted {MAX_EVICTIONS} times while no pod arrived or finished, the last"
                f" time for {evicted and evicted.preemptor}, so it was not queued again"
            )

    def _create(self, history: History, pod: ApiObject) -> None:
        self._scheduler.put(pod.created((self._trace.origin + self.now) // SECOND))
        if history.reasons is not None:
            self._explaining[pod.uid] = history.reasons

    def _start(self, history: History, node: str) -> None:
        self._note_event()
        stay, duration = Stay(node, self.now), history.submission.duration
        history.stays.append(stay)
        self._explaining.pop(history.submission.pod.uid, None)
        if duration is not None:
            entry = self.now + duration, next(self._sequence), history, stay
            heapq.heappush(self._completions, entry)

    def _finish(self, history: History, stay: Stay) -> None:
        self._note_event(progress=True)
        stay.end, history.finished = self.now, True
        self._scheduler.finish(self._cluster.pods[history.submission.pod.uid])

    def _note_event(self, *, progress: bool = False) -> None:
        """Note that a pod arrived, started or left. Arrivals and completions are progress."""
        self._last_event, self._paused = self.now, False
        self._failed_attempts.clear()
        if progress:
            self._recent_evictions.clear()

    def _hear(self, event: Cycle | Eviction | Departure) -> None:
        if isinstance(event, Cycle):
            if event.node:
                history = self._by_uid[event.pod.uid]
                self.started += not history.stays
                self._start(history, event.node)
            else:
                self._failed_attempts[event.pod.uid] += 1
                self._paused |= self._failed_attempts[event.pod.uid] >= MAX_ATTEMPTS
            if self._listener:
                self._listener(event)
        elif isinstance(event, Eviction):
            self._note_event()
            stay = self._by_uid[event.victim.uid].stays[-1]
            stay.evicted = Evicted(self.now, event.preemptor.address, event.why)
        elif not (history := self._by_uid[event.pod.uid]).finished:
            self._note_event()
            history.stays[-1].end = self.now
            # A pod that was being deleted when the run started does not come back.
            if history.stays[-1].evicted:
                self._departed.append(history)
            else:
                history.finished = True
