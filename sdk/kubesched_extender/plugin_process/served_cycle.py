"""A scheduling cycle that logs what its hooks say, and ends when its request's time is up."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kubesched_extender.shared import log
from kubesched_extender.shared.ipc import over_time
from kubesched_extender.shared.protocol import RequestFailed, RequestOutcome
from kubesched_host.records import Event, Reference, Verdict
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cycle import Cycle
from kubesched_scheduler.plugins import Call, Plugin

_BATCH, _LARGEST_SAMPLE = 100, 500


@dataclass
class ServedCycle(Cycle):
    timeout: float = 0.0
    deadline: float = math.inf
    send_event: Callable[[Event], None] | None = None

    renew: Callable[[str], None] | None = None
    """Restarts the time that the server allows, given the pod's address."""

    def pulse(self) -> None:
        if self.renew:
            self.renew(self.pod.address)

    def record(self, call: Call) -> Call:
        if call.logs or call.events:
            log.relay(call)
            for event in call.events:
                if self.send_event:
                    self.send_event(event)
        self._check_time(call.plugin, call.reason if call.fault else "")
        return super().record(call)

    def call_each(
        self, plugin: Plugin, export: str, names: Sequence[str]
    ) -> tuple[dict[str, int], dict[str, Verdict], Call | None]:
        """A request that runs out of time between two batches keeps its process, and its caches."""
        values: dict[str, int] = {}
        rejections: dict[str, Verdict] = {}
        size, failed = _BATCH if len(names) > _LARGEST_SAMPLE else _LARGEST_SAMPLE, None
        for start in range(0, len(names), size):
            passed, refused, failed = super().call_each(plugin, export, names[start : start + size])
            values |= passed
            rejections |= refused
            self._check_time(plugin.name)
            if failed:
                break
        return values, rejections, failed

    def warn(self, call: Call, problem: str) -> None:
        log.warn_once(f'plugin "{call.plugin}" {problem}')

    def _check_time(self, plugin: str, fault: str = "") -> None:
        if time.monotonic() > self.deadline:
            problem = fault or over_time(self.timeout)
            raise RequestFailed(RequestOutcome.TIMEOUT, f'plugin "{plugin}" timed out: {problem}')


def event_about(pod: ApiObject, kind: str, reason: str, note: str) -> Event:
    regarding = Reference("Pod", "v1", pod.name, pod.namespace, pod.uid)
    return Event(kind, reason, "Scheduling", note, regarding, Reference())
