"""Everything in a run but the scheduler: the pods' controllers, their work, and the nodes.

The driver calls `end_pods` and then `change_cluster` at each instant, and reports what the
scheduler does with `start`, `evict` and `depart`.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from functools import partial

from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.scheduling import OfflineScheduler, Timer, Timers
from kubesched_scheduler.simulation._controller import Controller
from kubesched_scheduler.simulation._crews import Crew
from kubesched_scheduler.simulation._history import Absence, History, Run, Stay, Stopped
from kubesched_scheduler.simulation._nodes import NodeEvent
from kubesched_scheduler.simulation._pods import as_pending, comes_with_node
from kubesched_scheduler.simulation._resources import Amounts, amounts_of, is_device
from kubesched_scheduler.simulation._rules import Cause, JobRules
from kubesched_scheduler.simulation._times import SECOND
from kubesched_scheduler.simulation._trace import Trace
from kubesched_scheduler.stock import held_devices

MAX_STOPS = 20
"""A pod that is stopped this often while no pod arrives or finishes is not queued again."""

_ADVICE = {
    "BackoffLimitExceeded": "; to let a Job outlast evictions, have its podFailurePolicy ignore"
    " DisruptionTarget"
}


class Workloads:
    """`on_event` hears that a pod has arrived, started or left."""

    def __init__(
        self, trace: Trace, scheduler: OfflineScheduler, on_event: Callable[[], object]
    ) -> None:
        self.now = self.started = 0
        self.pods, self.existing = (
            [History(each, each.arrival) for each in given]
            for given in (trace.pods, trace.existing)
        )
        self.by_uid = {x.submission.pod.uid: x for x in (*self.existing, *self.pods)}
        self.created: list[History] = []
        """The pods that have been created since the driver last cleared this list."""
        self._trace, self._scheduler, self._on_event = trace, scheduler, on_event
        self._arrivals = deque(self.pods)
        self._endings, self._limits, self._changes = Timers(), Timers(), Timers()
        self.last_event = 0
        self._jobs = defaultdict[Hashable, list[History]](list)
        """The pods of each job that can fail as a whole."""
        self._crews: dict[Hashable, Crew] = {}
        self._controllers: dict[JobRules, Controller] = {}
        self._deadlines: dict[Controller, Timer] = {}
        self._unsynced: dict[Controller, None] = {}
        self._limit_of: dict[History, Timer] = {}
        self._pending: set[History] = set()
        self._departed: list[History] = []
        self._stops, self._restarts = Counter[History](), Counter[Hashable]()
        self._absent: dict[str, tuple[int, list[History]]] = {}
        """Since when each node is away, and the pods that come back with it."""
        self._absences: list[Absence] = []
        for each in self.by_uid.values():
            traits = each.submission.traits
            if traits.needs_all_pods or traits.rules:
                self._jobs[each.submission.job_key].append(each)
            if traits.needs_all_pods:
                self._crews.setdefault(each.submission.job_key, Crew()).add(each)
            if traits.rules and traits.rules not in self._controllers:
                self._controllers[traits.rules] = Controller(traits.rules)

    def begin(self) -> None:
        first = {each.node.name: each for each in reversed(self._trace.node_events)}
        for event in first.values():
            if event.verb == "join":
                self._remove_node(event._replace(verb="fail"))
        for event in self._trace.node_events:
            action = self._add_node if event.verb == "join" else self._remove_node
            self._changes.at(event.time, partial(action, event))
        for history in self.existing:
            if controller := self._controller(history):
                controller.adopt()
            self._scheduler.put(history.submission.pod)
            self.created.append(history)
            self.start(history, history.submission.pinned, history.submission.began)

    def close(self) -> Run:
        start = self._trace.pods[0].arrival if self._trace.pods else 0
        end = max(start, self.last_event)
        for crew in self._crews.values():
            crew.close(end)
        for controller in self._controllers.values():
            for history in controller.unmade:
                history.reason = "its Job creates it only once another pod has succeeded"
                history.arrival = history.arrival if history.stays else end
        for name, (since, returning) in self._absent.items():
            self._absences.append(Absence(self._capacity(name), since, None))
            for history in returning:
                history.reason = f"it runs only on {name}, which is gone"
        return Run(self._trace, self.pods, self.existing, self._absences, start, end)

    @property
    def next_time(self) -> int | None:
        if self._departed:
            return self.now
        times = [self._endings.next_time, self._limits.next_time, self._changes.next_time]
        if self._arrivals:
            times.append(self._arrivals[0].arrival)
        return int(first) if (first := min(times)) < math.inf else None

    @property
    def has_pending(self) -> bool:
        return bool(self._pending)

    def end_pods(self, now: int) -> None:
        self.now = now
        self._endings.run(now)
        self._limits.run(now)

    def change_cluster(self) -> None:
        self._changes.run(self.now)
        while self._departed:
            departed, self._departed = self._departed, []
            for history in departed:
                self._replace(history)
        self._sync()
        while self._arrivals and self._arrivals[0].arrival <= self.now:
            self._arrive(self._arrivals.popleft())

    # One pod's life

    def _arrive(self, history: History) -> None:
        if history.failed is not None:
            return None
        self._note_event(progress=True)
        if not (controller := self._controller(history)):
            return self._create(history)
        if controller not in self._deadlines:
            self._time_deadline(controller, history)
        controller.unmade.append(history)
        self._unsynced[controller] = None
        return self._sync()

    def _sync(self) -> None:
        """Create the pods that Jobs now want."""
        for controller in self._unsynced:
            for history in controller.make(self.now):
                history.arrival = history.arrival if history.stays else self.now
                self._create(history)
            if controller.unmade and (due := controller.next_time(self.now)) is not None:
                self._changes.at(due, partial(self._unsynced.setdefault, controller))
        self._unsynced.clear()

    def _create(self, history: History) -> None:
        given = history.submission
        pinned = given.pinned if not history.stays or self._stays_put(history) else ""
        pod = as_pending(given.pod).on_node(pinned) if history.stays else given.pod
        self._scheduler.put(pod.created((self._trace.origin + self.now) // SECOND))
        self._pending.add(history)
        self.created.append(history)
        if pinned:
            self.start(history, pinned)

    def start(self, history: History, node: str, began: int | None = None) -> None:
        """`began` is when a pod that was running already started, counted as all times are."""
        self._note_event()
        self.started += began is None and not history.stays
        self._pending.discard(history)
        held = history.submission.requests
        if any(map(is_device, held)):  # A claim may be shared, or may ask for all of a node's.
            pod = self._live(history)
            held = amounts_of(pod, held_devices(self._scheduler.cluster, pod))
        history.stays.append(Stay(node, self.now, held))
        began, traits = self.now if began is None else began, history.submission.traits
        self._crew(history).start(history, began, self._endings, self._finish)
        if (limit := traits.time_limit) is not None and (
            traits.needs_all_pods or history.submission.outlasts_limit
        ):
            kill = partial(self._kill, history, Cause.TIME_LIMIT, "it has reached its time limit")
            self._limit_of[history] = self._limits.at(max(began + limit, self.now), kill)
        if node in self._absent:
            self._limits.at(self.now, partial(self._lose_node, history))

    def _finish(self, history: History) -> None:
        self._note_event(progress=True)
        history.stays[-1].end, history.finished, history.failed = self.now, True, None
        self._crew(history).finish(history)
        self._crews.pop(history, None)
        if timer := self._limit_of.pop(history, None):
            timer.cancel()
        self._scheduler.finish(self._live(history))
        if controller := self._controller(history):
            controller.succeed(history)
            self._unsynced[controller] = None

    def evict(self, history: History, why: str, preemptor: str) -> None:
        self._note_event()
        history.stays[-1].stopped = Stopped(self.now, Cause.EVICTION, why, preemptor)

    def _terminate(self, history: History, cause: Cause, why: str) -> None:
        """Delete a pod with its grace period. The scheduler reports its departure."""
        if history.is_running and not history.stays[-1].stopped:
            history.stays[-1].stopped = Stopped(self.now, cause, why)
            self._scheduler.put(self._live(history).terminating(self._scheduler.now))

    def _kill(self, history: History, cause: Cause, why: str) -> None:
        if history.is_running:
            stay = history.stays[-1]
            stay.stopped = stay.stopped or Stopped(self.now, cause, why)
            self._scheduler.delete(self._live(history))
            self.depart(history)

    def depart(self, history: History) -> None:
        if not history.is_running:
            return None
        stay = history.stays[-1]
        if not stay.stopped:  # It was being deleted when the run started, and does not come back.
            stay.end, history.finished = self.now, True
            return self._note_event()
        self._note_event()
        stay.end = self.now
        if timer := self._limit_of.pop(history, None):
            timer.cancel()
        if self._crew(history).stop(history, self.now) and history.submission.duration is not None:
            for each in self._crew(history).members:
                del self._stops[each]
        return self._departed.append(history)

    def _replace(self, history: History) -> None:
        """Do what the controller of a pod that has been stopped would do."""
        given, stay = history.submission, history.stays[-1]
        assert stay.stopped
        time, cause, why, preemptor = stay.stopped
        if history.failed is not None:
            return self._give_up(history, history.reason)
        self._stops[history] += 1
        if controller := self._controller(history):
            time = self.now if controller.rules.awaits_end else time
            reason, whole = controller.fail(history, cause, time)
            self._unsynced[controller] = None
            if reason and not whole:
                return self._give_up(history, f"its index has failed, the last time as {why}")
            if reason and not self._fail_job(history, reason):
                return None
            if controller.has_succeeded and controller.rules.ends_with_first_success:
                history.finished = True
                return stay.lose_all()
        elif cause is Cause.TIME_LIMIT and given.outlasts_limit:
            for each in self._crew(history).members:
                self._give_up(each, "its job needs longer than its time limit")
            return None
        if self._stops[history] >= MAX_STOPS:
            history.reason = (
                f"it was {'evicted' if preemptor else 'stopped'} {MAX_STOPS} times while no pod"
                f" arrived or finished, the last time {f'for {preemptor}' if preemptor else why},"
                " so it was not queued again"
            )
        elif stay.node in self._absent and self._stays_put(history):
            self._absent[stay.node][1].append(history)
        elif controller:
            controller.unmade.appendleft(history)
        else:
            self._create(history)
        return None

    # Jobs that fail

    def _time_deadline(self, controller: Controller, member: History) -> None:
        def expire() -> None:
            own = (x for x in self._job(member) if x.submission.traits.rules is controller.rules)
            if any(not x.finished and x.failed is None for x in own):
                self._fail_job(member, "DeadlineExceeded")

        if timer := self._deadlines.pop(controller, None):
            timer.cancel()
        if (seconds := controller.rules.deadline) is not None:
            self._deadlines[controller] = self._changes.at(self.now + seconds * SECOND, expire)

    def _fail_job(self, culprit: History, reason: str) -> bool:
        """Stop all the pods of a job. Return whether its JobSet starts them again."""
        key, rules = culprit.submission.job_key, culprit.submission.traits.rules
        assert rules
        restarts = self._restarts[key] < rules.restarts[reason] and self._stops[culprit] < MAX_STOPS
        if not restarts:
            for each in self._job(culprit):
                self._give_up(each, f"its Job has failed: {reason}{_ADVICE.get(reason, '')}")
            return False
        self._restarts[key] += 1
        self._stops[culprit] += reason == "DeadlineExceeded"
        for each in self._job(culprit):
            self._terminate(each, Cause.JOB, f"its JobSet restarts: {reason}")
            if not each.finished and each.stays and (stopped := each.stays[-1].stopped):
                each.stays[-1].stopped = stopped._replace(cause=Cause.JOB)
            if controller := self._controller(each):
                controller.restart()
                self._time_deadline(controller, each)
                self._unsynced[controller] = None
        return True

    def _give_up(self, history: History, reason: str) -> None:
        """A pod that never finishes has lost all of its work, whatever its checkpoints."""
        if history.finished:
            return
        self._note_event()
        if history.failed is None:
            history.failed, history.reason = self.now, reason
        if history in self._pending:
            self._pending.remove(history)
            self._scheduler.delete(self._live(history))
        if (controller := self._controller(history)) and history in controller.unmade:
            controller.unmade.remove(history)
        self._terminate(history, Cause.JOB, "its job has failed")
        for stay in () if history.is_running else history.stays:
            stay.lose_all()

    # Nodes

    def _remove_node(self, event: NodeEvent) -> None:
        name, cluster = event.node.name, self._scheduler.cluster
        pods = [self.by_uid[pod.uid] for pod in cluster.pods_on(name)]
        self._scheduler.delete(event.node)
        grace = 0
        for history in pods:
            if event.verb == "fail":
                self._lose_node(history)
            else:
                grace = max(grace, history.submission.pod.grace_period * SECOND)
                self._terminate(history, Cause.EVICTION, f"its node {name} is drained")
        self._absent[name] = self.now + grace, []

    def _lose_node(self, history: History) -> None:
        if history.is_running:
            self._kill(history, Cause.NODE_FAILURE, f"its node {history.stays[-1].node} is down")

    def _add_node(self, event: NodeEvent) -> None:
        since, returning = self._absent.pop(event.node.name)
        self._absences.append(
            Absence(self._capacity(event.node.name), min(since, self.now), self.now)
        )
        self._scheduler.put(event.node)
        for history in returning:
            self._create(history)

    # Small questions

    def _note_event(self, *, progress: bool = False) -> None:
        """Note that a pod arrived, started or left. Arrivals and completions are progress."""
        self.last_event = self.now
        self._on_event()
        if progress:
            self._stops.clear()

    def _capacity(self, node: str) -> Amounts:
        return next(x.capacity for x in self._trace.node_events if x.node.name == node)

    def _live(self, history: History) -> ApiObject:
        pod, cluster = history.submission.pod, self._scheduler.cluster
        return cluster.pods.get(pod.uid) or pod

    def _crew(self, history: History) -> Crew:
        given = history.submission
        key = given.job_key if given.traits.needs_all_pods else history
        if key not in self._crews:
            self._crews[key] = Crew()
            self._crews[key].add(history)
        return self._crews[key]

    def _job(self, history: History) -> Iterable[History]:
        return self._jobs[history.submission.job_key]

    def _controller(self, history: History) -> Controller | None:
        rules = history.submission.traits.rules
        return self._controllers[rules] if rules else None

    def _stays_put(self, history: History) -> bool:
        return bool(history.submission.pinned) and comes_with_node(history.submission)
