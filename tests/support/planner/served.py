"""The server's planner acting on a world, beside a model of the scheduler, on a virtual clock."""

import inspect
import json
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count

from kubesched_extender.plugin_process.planner.stages import PlanningStages
from kubesched_extender.settings import PlannerSettings
from kubesched_extender.shared.protocol import RequestFailed
from kubesched_scheduler.cycle import CycleFailed
from support.planner.executor import Executor, Restless, kept_room
from support.planner.stock_model import ExtenderError, StockScheduler
from support.planner.world import Plan, Pod, encoded
from support.planner.writes import Writes

AVOIDED = 300 + 60
"""For how long after a lost promise a pod may avoid the node, or evict nobody."""
MARKS_LAST = 120
"""After this, the controller manager resets DisruptionTarget on a pod that was not deleted."""
_IDLE_TICK, _MOST_TURNS = 10, 2000
_TAKES_A_CLOCK = "clock" in inspect.signature(PlanningStages).parameters


class Served(Executor):
    CALM = 45

    def __init__(self, world, policy, settings=None):
        super().__init__(world, policy)
        self._settings = settings or PlannerSettings()
        self.scheduler = StockScheduler(world, self)
        self.failing_binds = 0
        """How many of the next bindings the API server refuses."""
        self.controls_budgets = True
        self.stages = self.writes = None
        self._missed = self._down_for = self._back_at = 0
        self._unsent, self._settled, self._held, self._ended = {}, [], {}, []
        self._started, self._marked_at, self._reads = [], {}, count()
        self._outstanding = True
        with self._running():
            self._start_server()

    def __exit__(self, *_):
        if self.writes:
            self.writes.close()
        super().__exit__()

    @property
    def missed_wakeups(self):
        return self._missed + getattr(self.stages, "missed_wakeups", 0)

    def reason(self, pod):
        return pod.message

    # Faults

    def kill(self, down_for=0, after_writes=0):
        """Kill the server, now or after so many more writes. Another starts after `down_for`."""
        if self.writes:
            self.writes.left, self._down_for = after_writes, down_for

    def replace_plugins_process(self):
        if self.stages:
            with self._running():
                self._start_process()
                self._ask("recall", *self.writes.recollection().args)
                for pod, node in list(self._held.items()):
                    self._reserve(pod, node)

    def stall_scheduler(self, seconds):
        self.scheduler.stalled_until = self.world.now + seconds
        self._doubt(None, seconds + AVOIDED)

    def refuse_node(self, name, seconds):
        self.scheduler.refused[name] = self.world.now + seconds
        self._doubt(None, seconds + AVOIDED)

    def forbid_evictions(self, seconds):
        if self.writes:
            self.writes.forbidden_until = self.world.now + seconds
            self._doubt(None, seconds + AVOIDED)

    def restart_scheduler(self):
        self.scheduler.restart()
        self._ended += ((pod, "the scheduler has stopped waiting") for pod in self._held)

    # Time

    def settle(self):
        with self._running():
            self._settle()

    def wait(self, seconds):
        world = self.world
        end = world.now + seconds
        with self._running():
            self._settle()
            while world.now < end:
                busy = self._outstanding or self.scheduler.queued() or not self.stages
                leaving = (pod.leaves for pod in world.pods.values() if pod.leaves)
                world.now = min(end, world.now + (1 if busy else _IDLE_TICK), *leaving)
                self._settle()

    @contextmanager
    def _running(self):
        """The monotonic clock also moves as it is read, so that a slice of planning ends."""
        real = time.time, time.monotonic
        time.monotonic = lambda: self.world.now + next(self._reads) / 10**5
        if not _TAKES_A_CLOCK:
            time.time = lambda: self.world.now
        self.listen()
        try:
            yield
        finally:
            time.time, time.monotonic = real

    def _settle(self):
        """The planner gets a turn whenever something has changed, and not for each request."""
        for _ in range(_MOST_TURNS):
            self._run_controllers()
            self._tend_server()
            busy = False
            if self.stages:
                planned = self._ask("plan", 0, [])
                busy, self._outstanding = planned.busy, planned.outstanding
            if self._follow_up() or busy:
                continue
            if not self.scheduler.step():
                return
            while not self._follow_up() and self.scheduler.step():
                pass
        raise Restless(f"{_MOST_TURNS} turns at one instant")

    def _follow_up(self):
        """Do what the server does after a job. Return whether there was anything to do."""
        any_news = bool(self._ended or self._settled)
        while self.writes and (self.writes.flush() or self._ended):
            self._end_bind(*self._ended.pop(0))
        started, self._started = self._started, []
        self.world.watcher.bound(started)
        self.world.doomed.clear()
        any_news |= bool(self.world.changes) or bool(self.writes and self.writes.left == 0)
        self._deliver()
        return any_news or bool(self.stages and self._unsent)

    def _deliver(self):
        changes, self.world.changes = self.world.changes, {}
        self._unsent |= changes
        for thing, exists in changes.items():
            self.scheduler.hear(thing, exists)
            if thing in self._held and not exists:
                self._ended.append((thing, "the pod has been deleted"))

    def _run_controllers(self):
        world = self.world
        for pod in list(world.pods.values()):
            if pod.leaves and pod.leaves <= world.now:
                world.depart(pod)
            elif not (pod.marked and pod.running):
                self._marked_at.pop(pod, None)
            elif self._marked_at.setdefault(pod, world.now) + MARKS_LAST <= world.now:
                pod.conditions["DisruptionTarget"] = {"type": "DisruptionTarget", "status": "False"}
                world.update(pod)
        for budget in world.budgets.values() if self.controls_budgets else ():
            healthy = sum(pod.running and budget.covers(pod) for pod in world.pods.values())
            if budget.stated != (allowed := max(healthy - budget.min_available, 0)):
                world.update(budget, stated=allowed)

    def _doubt(self, pod, seconds):
        self.world.doubts[pod] = max(self.world.doubts[pod], self.world.now + seconds)

    # The server

    def _tend_server(self):
        if self.writes and self.writes.left == 0:
            self.writes.close()
            self._missed, self.stages, self.writes = self.missed_wakeups, None, None
            self._back_at = self.world.now + self._down_for
            self.world.acted = max(self.world.acted, self._back_at)
            self._doubt(None, self._down_for)
            for pod in self._held:
                self.scheduler.bind_ended(pod, "EOF")
            self._held, self._ended, self._settled = {}, [], []
        if not self.writes and self.world.now >= self._back_at:
            self._start_server()

    def _start_server(self):
        self.writes = Writes(self.world, self._ask)
        self._start_process()
        for pod in list(self.world.pods.values()):
            if pod.conditions.get("PodScheduled", {}).get("reason") == "Unschedulable":
                self.writes.retry(pod)

    def _start_process(self):
        self._missed = self.missed_wakeups
        self.start_plugin()
        clock = {"clock": lambda: self.world.now} if _TAKES_A_CLOCK else {}
        self.stages = PlanningStages(
            self.plugin, lambda _: None, self._settings, lambda _: None, **clock
        )
        self.overhear(self.stages._scheduler, self.stages.cluster)
        self.stages.adopt(["default-scheduler"])
        listed = sorted(self.world, key=lambda each: (isinstance(each, Pod), each.name))
        self._unsent = dict.fromkeys(listed, True)

    def _ask(self, method, *arguments):
        """Run a job, after the changes that the plugin's process has not yet heard."""
        stages = self.stages
        self.plugin.move_to(self.world.now)
        self._deliver()
        unsent, settled, self._unsent, self._settled = self._unsent, self._settled, {}, []
        changes = [_as_watched(*each) for each in unsent.items()]
        with self.timed():
            stages.update(changes, settled)
        before = kept_room(stages.cluster)
        try:
            with self.timed():
                return getattr(stages, method)(*arguments)
        except (RequestFailed, CycleFailed) as failure:
            raise ExtenderError(str(failure)) from failure
        finally:
            with self.timed():
                news = stages.news()
            self._hear(news, before)

    def _hear(self, news, before):
        pods = self.world.pods
        self._ended += ((x, "") for x in self._held if x.name in news.allowed)
        self._ended += ((x, news.rejected[x.name]) for x in self._held if x.name in news.rejected)
        orders = news.orders.preemptions
        claimed = (
            {(x.pod.uid, x.kept.node if x.kept else "") for order in orders for x in order.rooms},
            (),
        )
        for order in orders:
            if victims := [pods[x.pod.uid] for x in order.victims if x.pod.uid in pods]:
                rooms = self.resolved(before, claimed, kept_room(self.stages.cluster))
                preemptor = order.victims[0].preemptor
                self.world.plan(Plan(preemptor and pods.get(preemptor.uid), victims, *rooms))
        self.writes.hear(news)

    # The scheduler's requests

    def offering(self, pod, names):
        planned = self.stages and self.stages.cluster.node_of(pod.name)
        if planned and planned not in names:
            for each in self.world.members(pod.group) if pod.group else [pod]:
                self._doubt(each, AVOIDED)

    def filter(self, pod, names):
        filtered = self._request("filter", pod, names)
        return filtered.feasible, {name: x.reason for name, x in filtered.refused.items()}

    def preempt(self, pod, victims):
        if nodes := self._request("preempt", pod, victims):
            raise AssertionError(f"the scheduler may evict for {pod.name} too, on {nodes}")

    def bind(self, pod, node):
        self._held[pod] = node
        self._reserve(pod, node)

    def _request(self, method, pod, nodes):
        """The calls that the scheduler asks for are not the planner's own work."""
        if not self.stages:
            raise ExtenderError("connection refused")
        first = len(self.calls)
        try:
            return self._ask(method, _json(pod), nodes)
        finally:
            self.calls[first:] = [call for call in self.calls[first:] if call[1] != pod.name]

    def _reserve(self, pod, node):
        try:
            if self._ask("reserve", pod.name, _json(pod), node) is None:
                self._ended.append((pod, ""))
        except ExtenderError as error:
            self._ended.append((pod, str(error)))

    def _end_bind(self, pod, error):
        if pod not in self._held:
            return
        node = self._held.pop(pod)
        try:
            error or self._ask("pre_bind", pod.name)
        except ExtenderError as refusal:
            error = str(refusal)
        if not error and (self.failing_binds or self.writes.left == 0):
            self.failing_binds, error = max(self.failing_binds - 1, 0), "the binding was refused"
            self._doubt(pod, 60)
            self._spoil(pod)
        if not error and (pod.name not in self.world.pods or node not in self.world.nodes):
            error = "not found"
            self._spoil(pod)
        if not error:
            self.world.bind(pod, node)
            self._started.append(pod)
        with suppress(ExtenderError):
            self._ask("unreserve" if error else "post_bind", pod.name)
        self._settled.append(pod.name)
        self.scheduler.bind_ended(pod, error)

    def _spoil(self, pod):
        self.world.damaged.add(pod.group)
        self.world.failed_binds.add(pod.group)


def _json(pod):
    return json.dumps(pod.manifest()).encode()


def _as_watched(thing, exists):
    if not exists:
        return replace(encoded(thing), uid="", data=b""), None
    return encoded(thing), thing.node if isinstance(thing, Pod) and not thing.succeeded else ""
