"""Decides whether a real scheduler and `kubesched serve` have finished all that they can do.

A quiet moment proves nothing on a busy machine, so this goes by what the two programs report:

1. Both have heard of every change. The scheduler counts the events that it has handled, and
   `serve` reports the resource version that each of its watches has reached.
2. Every pod without a node is accounted for: the scheduler has set it aside as unschedulable or
   gated, or `serve` holds it at Permit. So no pod is queued, being tried or being bound.
3. No preemption is under way, and `serve` has no retry or plan outstanding.
4. All of that holds twice in a row, with no change in between.

The scheduler does not count updates of nodes exactly, nor events of other kinds. For those, the
pause between the two looks is the only safeguard.
"""

import re
import time
from collections import Counter
from collections.abc import Collection

from kubesched_deploy.rehearsal._pods import PodState
from kubesched_deploy.rehearsal._programs import Metrics, Scheduler, Server
from kubesched_extender.needs import PODS, Source

_PAUSE = 0.25
"""The least number of seconds between the two looks."""
_UNCOUNTED_PAUSE = 10
"""The same if the scheduler's counts fall short, as when another version names them otherwise."""
_ASSIGNED, _UNSCHEDULED = "AssignedPod", "Unschedul(?:ed|able)Pod"
"""Kubernetes 1.37 says UnscheduledPod, where earlier versions say UnschedulablePod."""


class Ledger:
    """The changes that the scheduler and `serve` should have heard of."""

    def __init__(self, watches: Collection[Source]) -> None:
        self._watches = watches
        self.events: Counter[str] = Counter()
        """By a pattern of the scheduler's name for each sort of event."""
        self.versions: dict[Source, int] = {}
        """The resource version of the latest change that each watch of `serve` is shown."""

    def count(self, old: PodState | None, new: PodState) -> None:
        """Note a change to a pod as the scheduler's two handlers of pods see it."""
        before = old and (_ASSIGNED if old.node else _UNSCHEDULED)
        after = None if new.gone else _ASSIGNED if new.node else _UNSCHEDULED
        if PODS in self._watches:
            self.versions[PODS] = max(new.version, self.versions.get(PODS, 0))
        if before == after:
            self.events[f"{after}Update"] += 1
        else:
            self.events.update(f"{x}{y}" for x, y in ((before, "Delete"), (after, "Add")) if x)

    def heard_by_scheduler(self, metrics: Metrics) -> bool:
        handled = "scheduler_event_handling_duration_seconds_count"
        return all(metrics.total(handled, f'"{name}"') >= n for name, n in self.events.items())

    def heard_by_server(self, metrics: Metrics) -> bool:
        def reached(watch: Source) -> int:
            labels = watch.api_version, watch.kind, watch.namespace or ""
            pattern = ".*".join(f'"{re.escape(label)}"' for label in labels)
            return metrics.total("kubesched_watch_resource_version", pattern)

        return all(reached(watch) >= version for watch, version in self.versions.items())


class Settling:
    """One wait for the cluster to settle. Ask `is_settled` again and again."""

    def __init__(self, ledger: Ledger, scheduler: Scheduler, server: Server | None) -> None:
        self._ledger, self._scheduler, self._server = ledger, scheduler, server
        self._state: object = None
        self._since, self._errors_before = 0.0, 0
        self.held = 0
        """How many pods wait at Permit."""
        self.obstacle = ""
        """What was still going on at the latest look."""

    def is_settled(self, pods: Collection[PodState]) -> bool:
        """`pods` must be up to date, and the ledger with them."""
        ours, theirs = self._server and self._server.metrics(), self._scheduler.metrics()
        self.held = ours.total("kubesched_waiting_pods") if ours else 0
        self.obstacle = (ours and self._server_busy(ours)) or self._scheduler_busy(theirs, pods)
        if self.obstacle:
            return False
        # A pod whose attempt ends in an error, as when Reserve refuses it, is retried for ever.
        failing = theirs.total("scheduler_pending_pods", '"backoff"')
        errors = theirs.total("scheduler_schedule_attempts_total", '"error"')
        state = {(p.uid, p.node, p.leaving, 0 if failing else p.version) for p in pods}, self.held
        if state != self._state:
            self._state, self._since, self._errors_before = state, time.monotonic(), errors
        self.obstacle = "the pods kept changing"
        pause = _PAUSE if self._ledger.heard_by_scheduler(theirs) else _UNCOUNTED_PAUSE
        waited = time.monotonic() - self._since >= pause
        return waited and errors - self._errors_before >= 2 * failing

    def _server_busy(self, metrics: Metrics) -> str:
        if not self._ledger.heard_by_server(metrics):
            return "kubesched serve had not heard of every change"
        if metrics.total("kubesched_outstanding_work"):
            return "kubesched serve still had pods to retry or to plan for"
        return ""

    def _scheduler_busy(self, metrics: Metrics, pods: Collection[PodState]) -> str:
        active, backoff, gated, unschedulable = (
            metrics.total("scheduler_pending_pods", f'"{queue}"')
            for queue in ("active", "backoff", "gated", "unschedulable")
        )
        pending = [pod for pod in pods if not pod.node]
        if (
            active
            or backoff > sum(pod.erred for pod in pending)
            or backoff + gated + unschedulable + self.held != len(pending)
            or sum(pod.failure is None for pod in pending) > gated + self.held
            or metrics.total("scheduler_goroutines", '"binding"') != self.held
        ):
            return "the scheduler was still trying pods"
        begun = metrics.total("scheduler_preemption_victims_count")
        ended = metrics.total("scheduler_preemption_goroutines_execution_total")
        if begun > ended and metrics.total(
            "kubernetes_feature_enabled", "SchedulerAsyncPreemption"
        ):
            return "the scheduler was still evicting pods"
        return ""
