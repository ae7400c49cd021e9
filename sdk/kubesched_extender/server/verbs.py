"""Answers the scheduler's requests from a watch of the cluster."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import NamedTuple

from kubesched_extender.server.kube import canary
from kubesched_extender.server.kube.claims import read_claim
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.server.kube.devices import release_devices
from kubesched_extender.server.kube.leftover_gates import release_leftovers
from kubesched_extender.server.placements import bind
from kubesched_extender.server.pods import scheduler_of
from kubesched_extender.server.recovery import Recovery
from kubesched_extender.server.sampling import Sampling
from kubesched_extender.server.sync import Sync
from kubesched_extender.server.tasks import Tasks
from kubesched_extender.settings import ClusterSettings
from kubesched_extender.shared import protocol
from kubesched_extender.shared.ipc import StageCall
from kubesched_extender.shared.protocol import (
    Answer,
    PodHeader,
    RequestFailed,
    RequestOutcome,
    Verb,
)
from kubesched_extender.shared.recent import Recent
from kubesched_extender.shared.stages import Filtered, Stages
from kubesched_host.records import UNRESOLVABLE, Verdict

_PASSED_PODS, _PASSED_BYTES, _BYTES_PER_NAME = 10_000, 64 * 2**20, 100
WATCH_SECONDS, _MOMENT = 1, 0.05
"""How long to wait for the watch to show a pod, if that is needed, and if it only saves work."""


class _Passed(NamedTuple):
    pod: PodHeader
    nodes: list[str]


class Verbs:
    """With `settings.schedulers`, the pods of any other profile pass untouched."""

    def __init__(self, sync: Sync, api: Api, settings: ClusterSettings) -> None:
        self.jobs = self._sync = sync
        self._api, self._settings, self._needs = api, settings, sync.needs
        self.verbs: tuple[Verb, ...] = ("filter", "prioritize", "score", "preempt")
        self.verbs += ("bind",) if sync.needs.binds else ()
        self._passed: Recent[str, _Passed] = Recent(_PASSED_PODS, _PASSED_BYTES)
        """By UID: the last answer to /filter. No other pod or node is bound."""
        self._recovery = Recovery(sync, api)
        self._sampling = Sampling(sync)
        self._stopping = False
        self._tasks = Tasks()
        self._early: asyncio.Task[Answer] | None = None
        self._last_passed: tuple[str, protocol.Nodes] | None = None
        self._scores_follow = False
        """Whether the last pod that passed came to /score with just the nodes that it passed."""

    @property
    def problem(self) -> str | None:
        loading = "the plugin's process is loading the cluster" if self._sync.behind else None
        return self._sync.problem or loading

    def tasks(self) -> list[Coroutine[None, None, None]]:
        tasks = [self._sync.tend(), self._recovery.run(), self._tasks.run(), *self._sync.tasks()]
        if not self._needs.plans:
            tasks.append(release_leftovers(self._api, self._sync.events, self._settings.schedulers))
        return tasks

    def stop(self) -> None:
        self._stopping = True
        for placement in self._sync.placements.live.values():
            if not placement.allowed:
                placement.give_up("the server is stopping")

    async def answer(
        self, verb: Verb, body: bytes, left: asyncio.Future[None], peer: tuple[str, int] | None
    ) -> Answer:
        pod = None
        try:
            if verb == "bind":
                pod, node = protocol.parse_binding(body)
                answer = await self._bind(pod, node, left)
            elif verb == "preempt":
                pod, victims = protocol.parse_preemption(body)
                pod = await self._hear(pod, peer)
                answer = await self._preempt(pod, victims, left)
            else:
                pod, nodes = protocol.parse_names(body)
                pod = await self._hear(pod, peer)
                if verb == "filter":
                    self._passed.forget(pod.uid)
                    filtered = await self._filter(pod, nodes, left)
                    self._note_passed(pod, filtered.feasible)
                    self._score_early(pod, filtered.feasible)
                    answer = Answer(protocol.filter_result(filtered.feasible, filtered.refused))
                else:
                    answer = await self._score(verb, pod, nodes, left)
        except RequestFailed as failure:
            answer = Answer.failure(failure.outcome, str(failure))
        except ApiError as error:
            answer = Answer.failure(RequestOutcome.API_ERROR, str(error))
        if verb == "bind" and answer.outcome == RequestOutcome.REFUSED:
            self._sync.metrics.refused.inc()
        return answer._replace(pod=pod.address if pod else "")

    async def _hear(self, pod: PodHeader, peer: tuple[str, int] | None) -> PodHeader:
        """Note that a scheduler has called. Return the pod, with the watch's scheduler name."""
        sync, watched = self._sync, None
        if canary.is_canary(pod.address):
            if await canary.exists(self._api, pod):
                await sync.leadership.note_request(pod.scheduler, peer)
            return pod
        if self._needs.binds and not sync.problem:
            watched = await sync.pods.wait_for(pod, WATCH_SECONDS if sync.planning else _MOMENT)
        if watched:
            pod = pod._replace(scheduler=scheduler_of(watched))
        # A request that someone has made up, to try the server, must not start evictions.
        if watched or sync.problem or not sync.planning:
            await sync.leadership.note_request(pod.scheduler, peer)
        return pod

    def _note_passed(self, pod: PodHeader, nodes: list[str]) -> None:
        if nodes and self._needs.binds:
            size = len(pod.json) + _BYTES_PER_NAME * len(nodes)
            self._passed.put(pod.uid, _Passed(pod, nodes), size)

    def _score_early(self, pod: PodHeader, names: list[str]) -> None:
        """Have the plugin score while the scheduler runs its own scores, which come first."""
        self._early = None
        if names[1:] and self._needs.scores and self._is_ours(pod):
            nodes = protocol.Nodes.of(names)
            if self._scores_follow:
                scoring = self._scores("score", pod, nodes, lambda: True)
                self._early = self._tasks.start(scoring)
            self._last_passed, self._scores_follow = (pod.uid, nodes), False

    async def _scores(
        self, verb: Verb, pod: PodHeader, nodes: protocol.Nodes, wanted: Callable[[], bool]
    ) -> Answer:
        job = StageCall(Stages.score, (verb, pod.uid, pod.json, nodes.listed))
        try:
            answer: Answer = await self._sync.run(job, wanted)
        except RequestFailed as failure:
            return Answer.failure(failure.outcome, str(failure))
        return answer

    async def _filter(
        self, pod: PodHeader, nodes: protocol.Nodes, left: asyncio.Future[None]
    ) -> Filtered:
        sync, names = self._sync, nodes.names()
        if canary.is_canary(pod.address):
            return Filtered([], dict.fromkeys(names, Verdict(UNRESOLVABLE, canary.REFUSAL)))
        if not self._is_ours(pod):
            return Filtered(names, {})
        await self._take_turn(pod)
        await sync.placements.withdraw(pod.uid)
        early = self._needs.counts and await self._awaits_volumes(pod)
        changes = sync.changes
        job = StageCall(Stages.choose if early else Stages.filter, (pod.json, names))
        filtered: Filtered = await sync.run(job, lambda: not left.done())
        if early and filtered.feasible:
            filtered = await self._reserve_early(pod, filtered)
        if sync.planning and not filtered.feasible:
            sync.retries.forget(pod.uid)  # The planner wakes the pod, once it has found it room.
        elif not filtered.feasible:
            sync.retries.rejected(pod, changes)
            await self._sampling.refused(pod, len(names))
        else:
            self._sampling.forget(pod.uid)
            sync.retries.forget(pod.uid)
            if self._needs.binds and not (early or filtered.promised):
                sync.hold.expect(pod.uid)
        return filtered

    async def _reserve_early(self, pod: PodHeader, filtered: Filtered) -> Filtered:
        """Its /bind comes once its volumes are made on the node, too late to refuse that node."""
        (node,) = filtered.feasible
        await self._sync.pods.wait_for(pod, WATCH_SECONDS)
        await self._sync.placements.withdraw(pod.uid)
        placement = self._sync.placements.start(pod, node)
        await placement.until(lambda: placement.reserved or placement.failure)
        if placement.failure and placement.failure.outcome == RequestOutcome.REFUSED:
            refusal = Verdict(UNRESOLVABLE, str(placement.failure))
            return Filtered([], filtered.refused | {node: refusal})
        placement.check()
        return filtered

    async def _score(
        self, verb: Verb, pod: PodHeader, nodes: protocol.Nodes, left: asyncio.Future[None]
    ) -> Answer:
        if not (self._is_ours(pod) and self._needs.scores):
            return Answer(protocol.priority_list(dict.fromkeys(nodes.names(), 0), verb))
        await self._take_turn(pod)
        early, self._early = self._early, None
        self._scores_follow = verb == "score" and self._last_passed == (pod.uid, nodes)
        if early and self._scores_follow:
            answer = await early
        else:
            answer = await self._scores(verb, pod, nodes, lambda: not left.done())
        if answer.outcome == RequestOutcome.OK and (self._needs.sees_pods or self._needs.binds):
            self._sync.hold.expect(pod.uid)
        return answer

    async def _preempt(
        self, pod: PodHeader, victims: dict[str, protocol.Victims], left: asyncio.Future[None]
    ) -> Answer:
        if canary.is_canary(pod.address) or self._sampling.spares_victims(pod):
            victims = {}
        elif self._is_ours(pod):
            await self._take_turn(pod)
            changes = self._sync.changes
            uids = {node: [each.uid for each in its.pods or ()] for node, its in victims.items()}
            job = StageCall(Stages.preempt, (pod.json, uids))
            kept = await self._sync.run(job, lambda: not left.done())
            if victims := {node: victims[node] for node in kept}:
                self._sampling.preempting(pod)
            elif not self._sync.planning:
                self._sync.retries.rejected(pod, changes)
        return Answer(protocol.preemption_result(victims))

    async def _bind(self, named: PodHeader, node: str, left: asyncio.Future[None]) -> Answer:
        sync, asked = self._sync, time.monotonic()
        try:
            placement = sync.placements.live.get(named.uid)
            if not placement or placement.node != node or placement.asked or placement.failure:
                pod = await self._passed_pod(named, node)
                if not self._is_ours(pod):
                    await bind(self._api, pod, node, {})
                    self._passed.forget(pod.uid)
                    return Answer(protocol.BOUND)
                await sync.placements.withdraw(pod.uid)
                self._check()
                if self._stopping:
                    raise RequestFailed(RequestOutcome.REFUSED, "the server is stopping")
                placement = sync.placements.start(pod, node)
            placement.set(asked=True)
            left.add_done_callback(lambda _: placement.abandon(time.monotonic() - asked))
            await placement.until(lambda: placement.reserved or placement.failure)
        finally:
            sync.hold.release(named.uid)
        await placement.until(lambda: placement.bound or placement.failure)
        if placement.failure and placement.failure.outcome == RequestOutcome.REFUSED:
            # Before the answer, after which the scheduler may try the pod again.
            await asyncio.shield(release_devices(self._api, placement.pod))
        placement.check()
        self._passed.forget(named.uid)
        return Answer(protocol.BOUND)

    async def _passed_pod(self, named: PodHeader, node: str) -> PodHeader:
        """Return the pod of a /bind. The caller borrows our credentials, so check what it asks."""
        passed = self._passed.get(named.uid)
        if not (passed and passed.pod.address == named.address and node in passed.nodes):
            problem = f"this server has not passed the pod for node {node} since it started"
            raise RequestFailed(RequestOutcome.REFUSED, problem)
        watched = await self._sync.pods.wait_for(named, WATCH_SECONDS)
        if watched is None or watched.spec.node_name or self._sync.pods.departed.get(named.uid):
            self._check()
            problem = "the pod has been deleted, has a node, or has yet to reach the watch"
            raise RequestFailed(RequestOutcome.REFUSED, problem)
        name, profiles = scheduler_of(watched), self._settings.profiles
        if profiles and name not in profiles:
            problem = f"the pod is for {name}, which is not a profile in --scheduler-config"
            raise RequestFailed(RequestOutcome.REFUSED, problem)
        return passed.pod._replace(scheduler=name)

    async def _awaits_volumes(self, pod: PodHeader) -> bool:
        for name in pod.claims:
            if not (await read_claim(self._api, pod, name)).bound:
                return True
        return False

    async def _take_turn(self, pod: PodHeader) -> None:
        await self._sync.hold.wait(pod.uid)
        self._check()
        await self._recovery.restore_reservations()
        if self._sync.history:
            await self._sync.history.wait()

    def _check(self) -> None:
        if problem := self._sync.problem:
            raise RequestFailed(RequestOutcome.NOT_READY, problem)

    def _is_ours(self, pod: PodHeader) -> bool:
        return not self._settings.schedulers or pod.scheduler in self._settings.schedulers
