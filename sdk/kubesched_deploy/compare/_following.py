"""Follows a scheduler until it has done all that it can, and stands in for the kubelets."""

import math
import re
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from kubesched_deploy.compare._dump import Dump, Manifest, Role
from kubesched_deploy.compare._loading import address_of, pod_path
from kubesched_deploy.compare._volumes import bind_claims
from kubesched_deploy.control_plane import ApiError, Client

_TICK = 0.5
_QUIET = 3
"""Seconds without progress after which a scheduler with an empty queue is done."""
_RETRYING = 30
"""The same for one that only tries pods again."""
_STALLED = 90
"""The same for one that has not answered for every pod. It covers a minute at Permit."""
_NO_ANSWER = f"no answer within {_STALLED} s, as for a pod that waits at Permit or for a volume"
_QUEUED = re.compile(rb'^scheduler_pending_pods\{queue="(?:active|backoff)"\} (\d+)', re.MULTILINE)


@dataclass
class Outcome:
    """Pods are named as namespace/name."""

    placed: dict[str, str] = field(default_factory=dict)
    """Each one's node."""
    pending: dict[str, str] = field(default_factory=dict)
    """The scheduler's last message about each."""
    evicted: set[str] = field(default_factory=set)
    errors: dict[str, str] = field(default_factory=dict)
    """The message about each pod whose last attempt ended in an error."""
    bind_times: list[float] = field(default_factory=list)


class Follower:
    """Make it before the scheduler starts, so that it misses nothing."""

    def __init__(self, api: Client, dump: Dump, refused: Collection[str]) -> None:
        self._api = api
        self._outcome = Outcome()
        self._wanted = dump.scheduled.keys() - refused
        self._terminating = dump.having(Role.TERMINATING)
        self._gone: set[str] = set()
        self._nominated: set[str] = set()
        self._progressed = math.inf
        self._events: SimpleQueue[tuple[float, Manifest]] = SimpleQueue()
        for address in self._wanted:
            if gates := dump.pods[address].manifest["spec"].get("schedulingGates"):
                names = ", ".join(gate["name"] for gate in gates)
                self._outcome.pending[address] = f"held by the scheduling gate {names}"
        self._version = api.request("GET", "/api/v1/pods?limit=1")["metadata"]["resourceVersion"]
        threading.Thread(target=self._watch, daemon=True).start()

    def follow(self, scheduler: Client, tick: Callable[[int, int], None]) -> Outcome:
        """`tick` is told how many pods have been tried, of how many."""
        outcome, claims_remain = self._outcome, True
        self._progressed = time.monotonic()
        while True:
            due = time.monotonic() + _TICK
            with suppress(Empty):
                while (left := due - time.monotonic()) > 0:
                    self._note(*self._events.get(timeout=left))
            untried = self._wanted - outcome.placed.keys() - outcome.pending.keys() - self._gone
            tick(len(self._wanted) - len(untried), len(self._wanted))
            claims_remain = claims_remain and bind_claims(self._api)
            if self._events.empty() and self._is_done(scheduler, bool(untried)):
                outcome.pending |= dict.fromkeys(untried, _NO_ANSWER)
                return outcome

    def _is_done(self, scheduler: Client, untried: bool) -> bool:
        quiet = time.monotonic() - self._progressed
        if untried:
            return quiet > _STALLED
        if not self._outcome.pending or quiet > _RETRYING:
            return True
        if quiet < _QUIET or self._nominated:
            return False
        # A pod that ends in an error goes round for ever.
        queued = sum(map(int, _QUEUED.findall(scheduler.send("GET", "/metrics"))))
        return queued <= len(self._outcome.errors)

    def _watch(self) -> None:
        """Ends with the API server, which also drops a watcher that has fallen behind."""
        while self._api.answers("/livez"):
            with suppress(ApiError):
                for event in self._api.watch(f"/api/v1/pods?watch&resourceVersion={self._version}"):
                    if event["type"] != "ERROR":
                        self._version = event["object"]["metadata"]["resourceVersion"]
                        self._events.put((time.monotonic(), event))

    def _note(self, when: float, event: Manifest) -> None:
        pod, outcome = event["object"], self._outcome
        address = address_of(pod)
        if address in self._gone or address in self._terminating:
            return
        was_pending = outcome.pending.pop(address, None) is not None
        outcome.errors.pop(address, None)
        self._nominated.discard(address)
        if event["type"] == "DELETED" or "deletionTimestamp" in pod["metadata"]:
            outcome.evicted.add(address)
            outcome.placed.pop(address, None)
            self._end(address)
        elif address not in self._wanted or address in outcome.placed:
            return
        elif node := pod["spec"].get("nodeName"):
            outcome.placed[address] = node
            outcome.bind_times.append(when)
        elif not self._note_failure(address, pod["status"]) or was_pending:
            return
        self._progressed = time.monotonic()

    def _note_failure(self, address: str, status: Manifest) -> bool:
        if node := status.get("nominatedNodeName"):
            self._nominated.add(address)
            for other, pod in self._terminating.items():
                if pod.node == node and other not in self._gone:
                    self._end(other)
        for condition in status.get("conditions", ()):
            if (condition["type"], condition["status"]) == ("PodScheduled", "False"):
                self._outcome.pending[address] = condition.get("message", "")
                if condition.get("reason") == "SchedulerError":
                    self._outcome.errors[address] = condition.get("message", "")
                return True
        return False

    def _end(self, address: str) -> None:
        self._gone.add(address)
        with suppress(ApiError):  # A pod with no grace period has gone already.
            self._api.send("DELETE", f"{pod_path(address)}?gracePeriodSeconds=0")
