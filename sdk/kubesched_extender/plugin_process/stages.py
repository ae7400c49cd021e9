"""A pod's cycle in the stages that a scheduler's requests ask for, over the watched cluster.

This runs in the plugin's process. A stage goes on with the guest's cycle if that is its pod's, and
otherwise starts the cycle again. So between a node's last Filter and its Reserve, no other pod is
ever reserved.
"""

import gc
import math
import random
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from kubesched_extender.needs import Needs
from kubesched_extender.plugin_process.requests import read_pod
from kubesched_extender.plugin_process.search import Search
from kubesched_extender.plugin_process.served_cycle import ServedCycle, event_about
from kubesched_extender.shared import log
from kubesched_extender.shared.protocol import (
    Answer,
    Nodes,
    PodHeader,
    RequestFailed,
    RequestOutcome,
    Verb,
    priority_list,
)
from kubesched_extender.shared.recent import Recent
from kubesched_extender.shared.stages import Filtered, Found, News, Ready, Stages, Wait
from kubesched_host.records import ERROR, UNRESOLVABLE, Event, Verdict
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.collector import collector_paused
from kubesched_scheduler.cycle import (
    Cycle,
    CycleFailed,
    Profile,
    Trial,
    end_wait,
    filter_nodes,
    post_filter,
    reach,
    score_nodes,
)
from kubesched_scheduler.plugins import Plugin
from kubesched_scheduler.scheduling import Waits
from kubesched_scheduler.stock import NEWEST, Version, defaults

_WARMING_SECONDS = 0.2
REMEMBERED_PODS = 64
"""How many pods' nodes are kept from /filter, in case scoring has to filter them again."""
_REJECTED = "the plugin rejected it while it waited at Permit"
_UNSEEN = Verdict(UNRESOLVABLE, "node(s) had not yet reached the plugin's watch")


class PluginStages(Stages):
    def __init__(
        self, plugin: Plugin, send_event: Callable[[Event], None], version: Version = NEWEST
    ) -> None:
        self.cluster = Store()
        self._needs = Needs.of(plugin.guest)
        self.timeout = plugin.guest.limits.timeout
        """For all hooks of a stage."""
        self._plugin = plugin
        self._cold, self._frozen = self.cluster.follow(), False
        self._send_event = send_event
        # A do-nothing filter is there for the wasm host, and would cost a call for each node.
        idle = () if "filter" in self._needs.hooks else ("filter",)
        points = {point: [plugin] for point in plugin.points if point not in idle}
        self._profile = Profile(points, stock=defaults(version))
        self._current: ServedCycle | None = None
        self._waits, self._news = Waits(self.cluster), News()
        self._reserved: dict[str, tuple[ServedCycle, str]] = {}
        self._filtered: Recent[str, Sequence[str]] = Recent(REMEMBERED_PODS, 0)

    @property
    def has_reservations(self) -> bool:
        return bool(self._reserved)

    @cached_property
    def _search(self) -> Search:
        return Search(self.cluster, self._profile.stock)

    def update(
        self, changes: Iterable[tuple[ApiObject, str | None]], settled: Iterable[str]
    ) -> None:
        """`settled` are the UIDs of pods that no longer need to be assumed."""
        for changed, node in changes:
            if node is not None:  # The watch leaves finished pods out.
                self.cluster.put(changed, node)
            # Changes are merged, so what we have under that name may be an earlier object.
            elif old := self.cluster.objects(changed.api_version, changed.kind).get(
                changed.address
            ):
                self.cluster.delete(old)
        for uid in settled:
            self.cluster.forget(uid)

    def news(self) -> News:
        self._waits.settle()
        news, self._news = self._news, News()
        return news

    def nothing(self) -> None:
        pass

    def warm(self) -> bool:
        end = time.monotonic() + _WARMING_SECONDS
        with collector_paused():
            while self._cold and time.monotonic() < end:
                if (name := self._cold.pop()) in self.cluster.nodes:
                    self._warm_node(name)
            if not self._cold:
                self._warm_cluster()
            if not self._frozen:
                gc.freeze()  # A pass of the collector over a large cluster takes seconds.
                self._frozen = not self._cold
        return not self._cold

    def filter(self, pod: bytes, names: Sequence[str]) -> Filtered:
        if not self._needs.plans:
            self._plugin.take_retry()  # It was for another pod.
        cycle = self._start(self._read(pod), names)
        self._filtered.put(cycle.pod.uid, names, 0)
        if not cycle.feasible:
            self._post_filter(cycle)
            if not self._needs.plans and (moment := self._plugin.take_retry()):
                self._news.retry_at[cycle.pod.uid] = moment
        refused = cycle.refused
        if len(cycle.feasible) + len(refused) < len(names):
            refused |= {name: _UNSEEN for name in names if name not in self.cluster.nodes}
        return Filtered(cycle.feasible, refused)

    def choose(self, pod: bytes, names: Sequence[str]) -> Filtered:
        """Filter, and pass only a node with the best score."""
        feasible, refused, promised = self.filter(pod, names)
        if self._current and self._needs.scores and feasible[1:]:
            scores = score_nodes(self._current, feasible)
            best = max(scores.values())
            feasible = [name for name in feasible if scores[name] == best]
        return Filtered(random.sample(feasible, min(len(feasible), 1)), refused, promised)

    def search(self, uid: str, tried: Sequence[str]) -> Found:
        cycle, self._current = self._resume(uid), None
        return self._search.find(cycle, set(tried)) if cycle else Found(worth_retrying=True)

    def score(self, verb: Verb, uid: str, pod: bytes, listed: bytes) -> Answer:
        """The answer is encoded here, since its bytes cross to the server faster than a dict."""
        names, cycle = Nodes(listed).names(), self._resume(uid)
        replayed = False
        if cycle is None or "score" in cycle.passed:
            replayed = self._needs.rejects
            again = dict.fromkeys([*(self._filtered.get(uid) or ()), *names]) if replayed else ()
            cycle = self._start(self._read(pod), again)
        return Answer(priority_list(self._scores(cycle, names), verb), replayed=replayed)

    def preempt(self, pod: bytes, victims: Mapping[str, Sequence[str]]) -> list[str]:
        """Return the nodes that pass without their victims, which are given by UID."""
        cycle, pods = self._cycle(self._read(pod)), self.cluster.pods
        self._current = None
        names = self._known(victims)
        passed = reach(cycle, "prefilter", names)
        kept = []
        # What PreFilter counted may change without the victims. Its other refusals stand.
        for node in names if cycle.counted else passed:
            with Trial(cycle, node, filter(None, map(pods.get, victims[node]))) as trial:
                kept += [node] * trial.fits()
            if time.monotonic() > cycle.deadline - self.timeout / 2:
                break  # Fewer candidates are better than no answer.
        return self._spare_the_held(cycle.pod, {node: victims[node] for node in kept})

    def reserve(self, uid: str, pod: bytes, node: str, allowed: bool = False) -> Wait | None:
        """Run Reserve and Permit. `allowed` says that the pod has already done its waiting."""
        cycle, real = self._resume(uid), self._watched(PodHeader.of(pod))
        if real is None:
            raise RequestFailed(RequestOutcome.REFUSED, "the pod has been deleted")
        # What a request says of a pod is not enough to bind it.
        if not (
            cycle and cycle.pod == real and node in cycle.feasible and node in self.cluster.nodes
        ):
            cycle = self._start(real, [node])
        self._current = None
        if not cycle.feasible:
            reason = cycle.refused.get(node, _UNSEEN).reason
            raise RequestFailed(RequestOutcome.REFUSED, f"node {node} no longer fits: {reason}")
        self._reserved[uid] = cycle, node
        try:
            if not reach(cycle, "permit", [node]) and not cycle.wait:
                raise RequestFailed(RequestOutcome.REFUSED, cycle.status.reason)
        except (RequestFailed, CycleFailed):
            self.unreserve(uid)
            raise
        self._reserved_for_real(cycle)
        if not cycle.wait or allowed:
            self.cluster.release(uid)
            return None
        seconds, plugin, why = cycle.wait.milliseconds / 1000, *cycle.wait[1:]
        self._waits.hold(cycle, self._waited, time.monotonic())
        note = f'plugin "{plugin}" holds the pod on {node} for up to {seconds:g} s'
        self._send_event(event_about(cycle.pod, "Normal", "Waiting", note + (why and f": {why}")))
        return Wait(seconds, cycle.wait.expired.reason)

    def reserve_to_bind(self, uid: str, pod: bytes, node: str) -> Wait | Ready:
        return self.reserve(uid, pod, node) or self.pre_bind(uid)

    def assume(self, pod: ApiObject) -> None:
        self.cluster.assume(pod)

    def expire(self, uid: str) -> None:
        """Reject a pod, unless it has just been allowed."""
        self.cluster.reject_waiting(uid)

    def pre_bind(self, uid: str) -> Ready:
        if uid not in self._reserved:
            raise RequestFailed(RequestOutcome.REFUSED, "its reservation has been lost")
        cycle, _ = self._reserved[uid]
        node = end_wait(cycle)
        passed = cycle.passed.get("prebind")  # A group's members pass it before they are let go.
        if not (passed or reach(self._timed(cycle), "prebind", node)):
            raise RequestFailed(RequestOutcome.REFUSED, cycle.status.reason)
        return Ready(self.cluster.pods.get(uid), dict(cycle.annotations))

    def post_bind(self, uid: str) -> None:
        self._end(uid, "postbind")

    def unreserve(self, uid: str) -> None:
        self._end(uid, "unreserve")

    def _end(self, uid: str, export: str) -> None:
        if uid in self._reserved:
            cycle, node = self._reserved.pop(uid)
            if export == "unreserve":
                self._waits.drop(uid)
                self._current = None  # It may run on the instance that holds that cycle's state.
            cycle.deadline = math.inf
            reach(cycle, export, [node])

    def _scores(self, cycle: ServedCycle, names: Sequence[str]) -> dict[str, int]:
        """Return a score for each node, which is 0 for a node that the cycle has not passed.

        A plugin's `score` may rely on state that its filtering leaves only for passing nodes.
        """
        passed = self._known(names)
        if self._needs.rejects and names != cycle.feasible:
            passed = list(filter(set(cycle.feasible).__contains__, passed))
        scores = score_nodes(cycle, passed) if passed else {}
        return scores if len(scores) == len(names) else dict.fromkeys(names, 0) | scores

    def _spare_the_held(self, pod: ApiObject, victims: Mapping[str, Sequence[str]]) -> list[str]:
        """Return the nodes on which the scheduler may evict, which never have a held victim.

        The scheduler would delete a pod that we hold at /bind. So we send such victims back to the
        queue, and let nobody be evicted: the scheduler then tries the preemptor again.
        """
        held = {node: [*filter(self._is_held, uids)] for node, uids in victims.items()}
        enough = [node for node, uids in held.items() if uids and len(uids) == len(victims[node])]
        without = [node for node, uids in held.items() if not uids]
        if without and not enough:
            return without
        for node in (enough or list(held))[:1]:
            for uid in held[node]:
                self._send_back(uid, f"it made way for {pod.address}, and is back in the queue")
        return []

    def _warm_node(self, name: str) -> None:
        call = self._plugin.call("warm", self.cluster, node=name)
        log.relay(call)
        if call.code == ERROR:
            raise RequestFailed(RequestOutcome.PLUGIN_ERROR, call.reason)

    def _waited(self, cycle: Cycle, rejection: Verdict | None) -> None:
        if rejection is None:
            self._allowed(cycle.pod.uid)
        else:  # Only a timeout names a plugin.
            reason = rejection.reason if rejection.plugin else _REJECTED
            self._send_back(cycle.pod.uid, reason)

    def _send_back(self, uid: str, reason: str) -> None:
        """Refuse a pod that is held at /bind."""
        self._news.rejected[uid] = reason
        self.unreserve(uid)

    # The planner's stages do these differently.

    def _warm_cluster(self) -> None:
        """Fill the caches that are not the plugin's own."""

    def _is_held(self, uid: str) -> bool:
        return uid in self.cluster.waiting

    def _allowed(self, uid: str) -> None:
        self._news.allowed.append(uid)

    def _reserved_for_real(self, cycle: Cycle) -> None:
        """Hear that a pod has passed Reserve at /bind."""

    def _post_filter(self, cycle: Cycle) -> None:
        """Run PostFilter for its side effects. Only the planner can act on a nomination."""
        if "postfilter" in self._needs.hooks:
            post_filter(cycle)
            for failure in cycle.failures:
                log.write("error", "post_filter failed", pod=cycle.pod.address, error=failure)

    def _known(self, names: Iterable[str]) -> list[str]:
        return list(filter(self.cluster.nodes.__contains__, names))

    def _watched(self, pod: PodHeader) -> ApiObject | None:
        seen = self.cluster.objects("v1", "Pod").get(pod.address)
        return seen if seen and seen.uid == pod.uid else None

    def _read(self, pod: bytes) -> ApiObject:
        """Return the pod of a request. If the watch has shown that version, none is converted."""
        header = PodHeader.of(pod)
        seen = self._watched(header)
        if seen and header.version and seen.view.metadata.resource_version == header.version:
            return seen
        return read_pod(pod)

    def _cycle(self, pod: ApiObject, **given: Any) -> ServedCycle:
        more = {"timeout": self.timeout, "send_event": self._send_event, **given}
        if self._needs.sees_pods and not self._needs.plans:
            spec = pod.view.spec
            more["rivals"] = self.cluster.rivals(pod, spec.priority or 0, spec.scheduler_name)
        return self._timed(ServedCycle(self._profile, self.cluster, pod, **more))

    def _start(self, pod: ApiObject, names: Iterable[str]) -> ServedCycle:
        self._current = None
        cycle = self._cycle(pod)
        filter_nodes(cycle, self._known(names))
        self._current = cycle
        return cycle

    def _resume(self, uid: str) -> ServedCycle | None:
        cycle = self._current
        return self._timed(cycle) if cycle and cycle.pod.uid == uid else None

    def _timed(self, cycle: ServedCycle) -> ServedCycle:
        cycle.deadline = time.monotonic() + (self.timeout or math.inf)
        return cycle
