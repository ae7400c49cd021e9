"""Follows a scheduler until it has done all that it can, and stands in for the kubelets."""

import math
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from kubesched_deploy.compare._devices import allocated_devices
from kubesched_deploy.compare._dump import Dump, Role
from kubesched_deploy.control_plane import ApiError, Client
from kubesched_deploy.rehearsal import (
    DisruptionController,
    Eviction,
    Ledger,
    PodState,
    PodWatch,
    Scheduler,
    Server,
    Settling,
    Setup,
    bind_claims,
    evictions,
    gates_of,
    pod_path,
    tend_device_claims,
)

_TICK = 0.5
_RETRYING = 30
"""Seconds without progress after which a scheduler that only tries pods again is given up."""
_STALLED = 90
"""The same for one that has not answered for every pod. It covers a minute at Permit."""
_NO_ANSWER = f"no answer within {_STALLED} s, as for a pod that waits at Permit or for a volume"
_HELD_BACK = "kept out of the scheduler's queue, as for a device claim that could not be created"


@dataclass
class RunResult:
    """Pods are named as namespace/name."""

    placed: dict[str, str] = field(default_factory=dict)
    """Each one's node."""
    pending: dict[str, str] = field(default_factory=dict)
    """The scheduler's last message about each."""
    evicted: dict[str, Eviction] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    """The message about each pod whose last attempt ended in an error."""
    bind_times: list[float] = field(default_factory=list)
    devices: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """Those that each pod has in the end, under their names in a quota."""


class Follower:
    """Make it before the scheduler starts, so that it misses nothing."""

    def __init__(self, api: Client, dump: Dump, refused: Collection[str], setup: Setup) -> None:
        self._api = api
        self._result = RunResult()
        self._wanted = dump.scheduled.keys() - refused
        self._terminating = dump.having(Role.TERMINATING)
        self._gone: set[str] = set()
        self._victims: list[PodState] = []
        self._progressed = math.inf
        for address in self._wanted:
            if gates := gates_of(dump.pods[address].manifest["spec"]):
                names = ", ".join(gate["name"] for gate in gates)
                self._result.pending[address] = f"held by the scheduling gate {names}"
        self._has_devices = self._devices_due = dump.has_devices
        self._tend_devices()
        self._watch, self._budgets = PodWatch(api), DisruptionController(api)
        self._budgets.update(self._watch.pods.values(), ())
        self._ledger, self._known = Ledger(setup.watches), dict(self._watch.pods)
        for pod in self._known.values():
            self._ledger.count(None, pod)
        self._claims_remain = bind_claims(api)

    def follow(
        self, scheduler: Scheduler, server: Server | None, tick: Callable[[int, int], None]
    ) -> RunResult:
        """`tick` is told how many pods have been tried, of how many."""
        result, settling = self._result, Settling(self._ledger, scheduler, server)
        self._progressed = time.monotonic()
        while True:
            before = self._progressed
            for when, pod in self._watch.take(_TICK):
                self._ledger.count(self._known.get(pod.uid), pod)
                self._known[pod.uid] = pod
                self._note(when, pod)
            if self._progressed != before:
                self._budgets.update(self._watch.pods.values(), self._victims)
            untried = self._wanted - result.placed.keys() - result.pending.keys() - self._gone
            tick(len(self._wanted) - len(untried), len(self._wanted))
            self._claims_remain = self._claims_remain and bind_claims(self._api)
            self._tend_devices()
            if self._progressed == before and self._is_done(settling, untried):
                result.devices = allocated_devices(self._api) if self._has_devices else {}
                broken = self._budgets.broken
                result.evicted = evictions(self._api, self._victims, broken, self._known)
                return result

    def _tend_devices(self) -> None:
        while self._devices_due:
            self._devices_due = tend_device_claims(self._api)

    def _is_done(self, settling: Settling, untried: Collection[str]) -> bool:
        """Return whether to stop. If so, note why the scheduler said nothing of these pods."""
        if not (untried or self._result.pending):
            return True
        settled = settling.is_settled(self._watch.pods.values()) and self._watch.is_current()
        # A pod that waits at Permit for the first time gets its answer when the wait ends.
        if settled and not (untried and settling.held):
            reason = _HELD_BACK
        elif time.monotonic() - self._progressed > (_STALLED if untried else _RETRYING):
            reason = _NO_ANSWER
        else:
            return False
        self._result.pending |= dict.fromkeys(untried, reason)
        return True

    def _note(self, when: float, pod: PodState) -> None:
        result, address = self._result, pod.address
        if address in self._gone or address in self._terminating:
            return
        was_pending = result.pending.pop(address, None) is not None
        result.errors.pop(address, None)
        if pod.leaving:
            self._victims.append(pod)
            result.placed.pop(address, None)
            self._end(address)
        elif address not in self._wanted or address in result.placed:
            return
        elif pod.node:
            result.placed[address] = pod.node
            result.bind_times.append(when)
        elif not self._note_failure(pod) or was_pending:
            return
        self._progressed = time.monotonic()

    def _note_failure(self, pod: PodState) -> bool:
        if pod.nominated_node:
            for address, other in self._terminating.items():
                if other.node == pod.nominated_node and address not in self._gone:
                    self._end(address)
        if pod.failure is not None:
            self._result.pending[pod.address] = pod.failure
            if pod.erred:
                self._result.errors[pod.address] = pod.failure
        return pod.failure is not None

    def _end(self, address: str) -> None:
        """Finish a pod's deletion, as its kubelet would."""
        self._gone.add(address)
        self._devices_due = self._has_devices
        with suppress(ApiError):  # A pod with no grace period has gone already.
            self._api.send("DELETE", f"{pod_path(address)}?gracePeriodSeconds=0")
