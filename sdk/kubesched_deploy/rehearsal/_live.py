"""A cluster that a test changes step by step, scheduled by kube-scheduler and `kubesched serve`.

Changes are collected, and written when the test next lets the cluster settle. Both programs are
suspended meanwhile, so that they meet the changes together, as the offline scheduler does.

This class is also the kubelet. It finishes a deletion when the pod's grace period has passed on a
clock of its own, which only `advance` moves.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property

from kubesched._internal import InputError, KubeschedError, PluginError
from kubesched_deploy.control_plane import PATIENCE, ApiError, ControlPlane
from kubesched_deploy.rehearsal._budgets import DisruptionController
from kubesched_deploy.rehearsal._devices import tend_device_claims
from kubesched_deploy.rehearsal._inventory import Inventory, Key
from kubesched_deploy.rehearsal._pods import PodState, PodWatch, pod_path
from kubesched_deploy.rehearsal._programs import Scheduler, Server
from kubesched_deploy.rehearsal._settling import Ledger, Settling
from kubesched_deploy.rehearsal._setups import Setup
from kubesched_deploy.rehearsal._volumes import bind_claims
from kubesched_extender.shared.conditions import QUEUED
from kubesched_scheduler.manifests.defaults import Manifest
from kubesched_scheduler.manifests.device_objects import CLASS, TEMPLATE

LONGEST_SLEEP = 120
"""The most seconds that one call of `advance` lets pass for real."""
_TICK = 0.05
_BETWEEN_EVENTS, _EVENT_DELAY = 5, 2
"""`serve` sends one event about a pod in five seconds at most, and looks for news once a second."""


class TooLong(KubeschedError):
    """The time that was to pass would have to pass for real, and is too long for a test."""


class LiveCluster:
    """Call `close` afterwards, which leaves the control plane as empty as it found it."""

    def __init__(self, plane: ControlPlane, setup: Setup, now: float) -> None:
        self._plane, self._setup, self._now = plane, setup, now
        self._running = ExitStack()
        self._ledger, self._budgets = Ledger(setup.watches), DisruptionController(plane)
        self._inventory = Inventory(plane, setup.watches, self._ledger)
        self._has_devices = False
        self._running.callback(self._tend_devices)
        self._running.callback(self._inventory.clear)
        self._watch = PodWatch(plane)
        self._running.callback(self._watch.stop)
        self._deletions: dict[Key, None] = {}
        self._puts: dict[Key, Manifest] = {}
        self._known: dict[str, PodState] = {}
        self._departures: dict[str, float] = {}
        """When each terminating pod leaves, by uid."""
        self.held = 0
        """How many pods waited at Permit when the cluster last settled."""
        self.victims: list[PodState] = []

    def close(self) -> None:
        self._running.close()

    def put(self, manifest: Manifest) -> None:
        self._puts[Key.of(manifest)] = manifest

    def delete(self, key: Key) -> None:
        self._puts.pop(key, None)
        self._deletions[key] = None

    def pods(self) -> list[PodState]:
        """Return all pods, including those that have finished."""
        return [*map(PodState.of, self._plane.request("GET", "/api/v1/pods")["items"])]

    def settle(self) -> None:
        """Write the changes, and wait until nothing more will happen by itself."""
        puts, deletions, self._puts, self._deletions = self._puts, self._deletions, {}, {}
        self._inventory.define_kinds(puts)
        # The scheduler hears of each kind separately. It must know the nodes and what runs there
        # before it meets a new pod, and should meet new pods before it fills freed room.
        queue = {k: m for k, m in puts.items() if k.kind == "Pod" and not m["spec"].get("nodeName")}
        setting = {key: manifest for key, manifest in puts.items() if key not in queue}
        early = [key for key in deletions if key.kind != "Pod" or key in setting]
        late = [key for key in deletions if key not in early]
        by_priority = sorted(queue.items(), key=lambda item: -item[1]["spec"].get("priority", 0))
        steps = [step for step in ((early, setting), (late, dict(by_priority))) if any(step)]
        for removed, written in steps:
            self._write(removed, written)
            self._wait()
        # Only a wait at Permit or the plugin's `refresh` can end without any change of ours.
        if not steps:
            self._wait()

    def advance(self, seconds: float) -> None:
        """Move the kubelet's clock. While a pod waits at Permit, the time passes for real."""
        end, slept = self._now + seconds, 0.0
        self.settle()
        while True:
            due = min(end, *self._departures.values()) if self._departures else end
            while self.held and self._now < due:
                if slept > LONGEST_SLEEP:
                    raise TooLong(
                        f"a pod still waits at Permit after {LONGEST_SLEEP} s, and a real"
                        " scheduler's clock cannot be moved"
                    )
                began = time.monotonic()
                time.sleep(min(due - self._now, 1))
                self._wait()
                slept += (passed := time.monotonic() - began)
                self._now = min(self._now + passed, due)
            self._now = due
            leaving = [uid for uid, when in self._departures.items() if when <= due]
            addresses = (self._known[uid].address.split("/") for uid in leaving)
            if leaving:
                self._write([Key("v1", "Pod", *address) for address in addresses], {})
                self._wait()
            elif due == end:
                return

    def planner_reason(self, pod: PodState) -> str | None:
        """Return the latest event in which `serve` says what a pod waits for, if there is one.

        The scheduler does not ask `serve` about a pod that its own filters refuse on every node.
        """
        path = f"/apis/events.k8s.io/v1/events?fieldSelector=regarding.uid={pod.uid},reason=Waiting"
        began = time.time()
        while self._setup.plans:
            events = self._plane.request("GET", path)["items"]
            told = [(datetime.fromisoformat(e["eventTime"]).timestamp(), e["note"]) for e in events]
            when, note = max(told, default=(0.0, None))
            if when > began or time.time() > max(began, when + _BETWEEN_EVENTS) + _EVENT_DELAY:
                return note
            time.sleep(_TICK)
        return None

    def outlook(self, address: str) -> str:
        """Return the message of a pod's condition about its place in the queue, once it is due."""
        time.sleep(_BETWEEN_EVENTS + _EVENT_DELAY if self._setup.plans else 0)
        conditions = self._plane.request("GET", pod_path(address))["status"].get("conditions", ())
        return str(next((x.get("message", "") for x in conditions if x["type"] == QUEUED), ""))

    @cached_property
    def _programs(self) -> tuple[Scheduler, Server]:
        """They start on first use, when the scope of each custom kind is known."""
        server = self._running.enter_context(Server(self._plane, self._setup))
        scheduler = self._running.enter_context(Scheduler(self._plane, self._setup, server))
        server.wait_until_ready()
        scheduler.wait_until_ready()
        return scheduler, server

    def _write(self, deletions: list[Key], puts: Mapping[Key, Manifest]) -> None:
        scheduler, server = self._programs
        with scheduler.suspended():
            with server.suspended():
                for key in deletions:
                    self._inventory.delete(key)
                for key, manifest in puts.items():
                    with _refusal_of(key):
                        self._inventory.put(manifest)
            server.wait_for(self._catch_up, "the watch of pods")
            server.wait_for(lambda: self._ledger.heard_by_server(server.metrics()), "its watches")

    def _wait(self) -> None:
        scheduler, server = self._programs
        settling = Settling(self._ledger, scheduler, server)
        deadline = time.monotonic() + PATIENCE
        while not (self._catch_up() and settling.is_settled(self._known.values())):
            self._check()
            if time.monotonic() > deadline:
                raise KubeschedError(
                    f"the cluster has not settled after {PATIENCE} s: {settling.obstacle}"
                )
        self._check()
        self.held = settling.held

    def _check(self) -> None:
        self._plane.check()
        for program in self._programs:
            program.check()
        if failures := self._programs[1].failures():
            raise PluginError(failures[0])

    def _catch_up(self) -> bool:
        """Take the changes to pods, and act on them. Return whether there are no more."""
        for _, pod in self._watch.take(_TICK):
            self._note(self._known.get(pod.uid), pod)
        self._known = dict(self._watch.pods)
        if self._inventory.has("PodDisruptionBudget"):
            self._budgets.update(self._known.values(), self.victims)
        if self._inventory.has("PersistentVolumeClaim"):
            bind_claims(self._plane)
        self._has_devices |= any(map(self._inventory.has, (CLASS, TEMPLATE)))
        return not self._tend_devices() and self._watch.is_current()

    def _tend_devices(self) -> bool:
        return self._has_devices and tend_device_claims(self._plane)

    def _note(self, old: PodState | None, pod: PodState) -> None:
        self._known[pod.uid] = pod
        self._ledger.count(old, pod)
        if pod.leaving and pod.preempted and not (old and old.leaving):
            self.victims.append(pod)
        if pod.gone:
            self._departures.pop(pod.uid, None)
        elif pod.leaving:
            self._departures.setdefault(pod.uid, self._now + (pod.grace_seconds or 0))
        elif old and pod.node and not old.node:
            # Preemption takes the youngest victims first.
            started = datetime.fromtimestamp(int(self._now), UTC).isoformat()
            with suppress(ApiError):  # It may have been evicted already.
                status = {"status": {"startTime": started}}
                self._plane.request("PATCH", f"{pod_path(pod.address)}/status", status)


@contextmanager
def _refusal_of(key: Key) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if not error.code:
            raise
        raise InputError(f"kube-apiserver refuses the {key.kind} {key.name}: {error}") from error
