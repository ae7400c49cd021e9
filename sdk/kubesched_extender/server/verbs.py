"""Answers the scheduler's requests from a watch of the cluster."""

import asyncio
import time
from collections.abc import Collection, Coroutine

from kubesched_extender.needs import GET_POD
from kubesched_extender.server.kube.claims import read_claim
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.server.kube.devices import release_devices
from kubesched_extender.server.placements import bind
from kubesched_extender.server.recovery import Recovery
from kubesched_extender.server.sampling import Sampling
from kubesched_extender.server.scoring import Scoring
from kubesched_extender.server.sync import Sync
from kubesched_extender.shared import log, protocol
from kubesched_extender.shared.ipc import Job
from kubesched_extender.shared.protocol import Answer, Outcome, PodHeader, RequestFailed, Verb
from kubesched_extender.shared.recent import Recent
from kubesched_extender.shared.stages import Filtered, Stages
from kubesched_host.records import UNRESOLVABLE, Verdict

_REMEMBERED_PODS, _REMEMBERED_BYTES = 1024, 32 * 2**20
_WHOLE_NODES = (
    "the scheduler sends whole nodes, so it is not configured for a server that watches;"
    " give it what `kubesched config PLUGIN --extender URL` prints"
)


class Verbs:
    """With `schedulers`, the pods of any other profile pass untouched."""

    def __init__(self, sync: Sync, api: Api, schedulers: Collection[str]) -> None:
        self.jobs = self._sync = sync
        self._api, self._schedulers, self._needs = api, schedulers, sync.needs
        self.verbs: tuple[Verb, ...] = ("filter", "prioritize", "score", "preempt")
        self.verbs += ("bind",) if sync.needs.binds else ()
        self._filtered: Recent[str, PodHeader] = Recent(_REMEMBERED_PODS, _REMEMBERED_BYTES)
        self._recovery = Recovery(sync, api, self._is_ours)
        self._sampling, self._scoring = Sampling(sync), Scoring(sync)
        self._stopping = False

    @property
    def problem(self) -> str | None:
        loading = "the plugin's process is loading the cluster" if self._sync.behind else None
        return self._sync.problem or loading

    def tasks(self) -> list[Coroutine[None, None, None]]:
        return [self._sync.tend(), self._recovery.run(), *self._sync.tasks()]

    def stop(self) -> None:
        self._stopping = True
        for placement in self._sync.placements.live.values():
            if not placement.allowed:
                placement.give_up("the server is stopping")

    async def answer(self, verb: Verb, body: bytes, left: asyncio.Future[None]) -> Answer:
        pod = None
        try:
            if verb == "bind":
                pod, node = protocol.parse_binding(body)
                answer = await self._bind(pod, node, left)
            elif verb == "preempt":
                pod, victims = protocol.parse_preemption(body)
                answer = await self._preempt(pod, victims, left)
            else:
                pod, nodes = protocol.parse_names(body)
                if nodes.whole is not None:
                    log.warn_once(_WHOLE_NODES)
                if verb == "filter":
                    filtered = await self._filter(pod, nodes, left)
                    answer = Answer(nodes.result(filtered.feasible, filtered.refused))
                else:
                    answer = await self._score(verb, pod, nodes, left)
        except RequestFailed as failure:
            answer = Answer.failure(failure.outcome, str(failure))
        except ApiError as error:
            answer = Answer.failure(Outcome.API_ERROR, str(error))
        if verb == "bind" and answer.outcome == Outcome.REFUSED:
            self._sync.metrics.refused.inc()
        return answer._replace(pod=pod.address if pod else "")

    async def _filter(
        self, pod: PodHeader, nodes: protocol.Nodes, left: asyncio.Future[None]
    ) -> Filtered:
        sync, names = self._sync, nodes.names()
        self._filtered.put(pod.uid, pod, len(pod.json))
        if not self._is_ours(pod):
            return Filtered(names, {})
        await self._take_turn(pod)
        await sync.placements.withdraw(pod.uid)
        will_bind = self._needs.binds and nodes.whole is None
        early = will_bind and self._needs.counts and await self._awaits_volumes(pod)
        if sync.planning:
            await sync.await_pod(pod)
        changes = sync.changes
        job = Job(Stages.choose if early else Stages.filter, (pod.json, names))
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
            if will_bind and not (early or filtered.promised):
                sync.hold.expect(pod.uid)
        if self._needs.scores:
            self._scoring.foresee(pod, filtered.feasible)
        return filtered

    async def _reserve_early(self, pod: PodHeader, filtered: Filtered) -> Filtered:
        """Its /bind comes once its volumes are made on the node, too late to refuse that node."""
        (node,) = filtered.feasible
        await self._sync.placements.withdraw(pod.uid)
        placement = self._sync.placements.start(pod, node)
        await placement.until(lambda: placement.reserved or placement.failure)
        if placement.failure and placement.failure.outcome == Outcome.REFUSED:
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
        answer = await self._scoring.answer(verb, pod, nodes, lambda: not left.done())
        if self._needs.sees_pods or (self._needs.binds and nodes.whole is None):
            self._sync.hold.expect(pod.uid)
        return answer

    async def _preempt(
        self, pod: PodHeader, victims: dict[str, protocol.Victims], left: asyncio.Future[None]
    ) -> Answer:
        if self._sampling.spares_victims(pod):
            victims = {}
        elif self._is_ours(pod):
            await self._take_turn(pod)
            changes = self._sync.changes
            uids = {node: [each.uid for each in its.pods or ()] for node, its in victims.items()}
            job = Job(Stages.preempt, (pod.json, uids))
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
                pod = await self._pod(named)
                if not self._is_ours(pod):
                    await bind(self._api, pod, node, {})
                    return Answer(protocol.BOUND)
                await sync.placements.withdraw(pod.uid)
                self._check()
                if self._stopping or sync.departed.get(pod.uid):
                    why = "the server is stopping" if self._stopping else "the pod has been deleted"
                    raise RequestFailed(Outcome.REFUSED, why)
                placement = sync.placements.start(pod, node)
            placement.set(asked=True)
            left.add_done_callback(lambda _: placement.abandon(time.monotonic() - asked))
            await placement.until(lambda: placement.reserved or placement.failure)
        finally:
            sync.hold.release(named.uid)
        await placement.until(lambda: placement.bound or placement.failure)
        if placement.failure and placement.failure.outcome == Outcome.REFUSED:
            # Before the answer, after which the scheduler may try the pod again.
            await asyncio.shield(release_devices(self._api, placement.pod))
        placement.check()
        return Answer(protocol.BOUND)

    async def _pod(self, named: PodHeader) -> PodHeader:
        if pod := self._filtered.get(named.uid):
            return pod
        pod = PodHeader.of(await self._api.send("GET", named.path, GET_POD))
        if pod.uid != named.uid or pod.node:
            raise RequestFailed(Outcome.REFUSED, "the pod has been replaced, or has a node")
        return pod

    async def _awaits_volumes(self, pod: PodHeader) -> bool:
        for name in pod.claims:
            if not (await read_claim(self._api, pod, name)).bound:
                return True
        return False

    async def _take_turn(self, pod: PodHeader) -> None:
        if self._sync.planning:
            self._sync.planning.lease.note_request()
        await self._sync.hold.wait(pod.uid)
        self._check()
        await self._recovery.restore_reservations()

    def _check(self) -> None:
        if problem := self._sync.problem:
            raise RequestFailed(Outcome.NOT_READY, problem)

    def _is_ours(self, pod: PodHeader) -> bool:
        return not self._schedulers or pod.scheduler in self._schedulers
