"""Each pod from Reserve until the watch shows it bound, or it gives up its node.

The scheduler never says that it has given a pod up. It disconnects, or asks about the pod again,
or says nothing, so every wait here has an end.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus

from kubesched_extender.needs import BIND, GET_POD
from kubesched_extender.server.jobs import Jobs
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.server.metrics import WatchMetrics
from kubesched_extender.server.tasks import Tasks
from kubesched_extender.shared import log
from kubesched_extender.shared.ipc import StageCall
from kubesched_extender.shared.protocol import PodHeader, RequestFailed, RequestOutcome
from kubesched_extender.shared.stages import News, Ready, Stages, Wait
from kubesched_scheduler.cluster import ApiObject

EXPIRY_SECONDS = 660
"""A little longer than the scheduler waits for a pod's volumes."""
_ASK_AGAIN_SECONDS = 0.5


@dataclass
class Placement:
    pod: PodHeader
    node: str
    asked: bool = False
    """Whether its /bind has come."""
    reserved: bool = False
    allowed: bool = False
    committed: bool = False
    """Whether its Binding may have reached the API server."""
    bound: bool = False
    shown: bool = False
    """Whether the watch has shown it on a node, or gone."""
    over: bool = False
    wait: Wait | None = None
    """What the plugin asked for at Permit."""
    failure: RequestFailed | None = None
    assumed: ApiObject | None = None
    seen: float = field(default_factory=time.monotonic)
    """When the pod was last known to exist."""
    _changed: asyncio.Event = field(default_factory=asyncio.Event)

    def set(self, **fields: object) -> None:
        vars(self).update(fields)
        self._changed.set()

    def give_up(self, reason: str) -> None:
        if not (self.failure or self.committed):
            self.set(failure=RequestFailed(RequestOutcome.REFUSED, reason))

    def abandon(self, waited: float) -> None:
        """Give up because the scheduler hung up on /bind after that many seconds."""
        if self.wait and not (self.allowed or self.failure) and waited < self.wait.seconds:
            log.warn_once(
                f"the plugin asked a pod to wait at Permit for up to {self.wait.seconds:g} s, but"
                f" the scheduler hung up after {waited:.0f} s. Unless the scheduler has stopped,"
                " that is its httpTimeout: shorten the wait, or raise --permit-timeout of"
                " `kubesched config` or `kubesched manifests`"
            )
        self.give_up("the scheduler has stopped waiting")

    def check(self) -> None:
        if self.failure:
            raise self.failure

    async def until(self, condition: Callable[[], object], seconds: float | None = None) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    self._changed.clear()
                    await self._changed.wait()
        return bool(condition())


class Placements:
    """`settle` is told the UID of each pod that the store need no longer assume."""

    def __init__(
        self, jobs: Jobs, api: Api, metrics: WatchMetrics, settle: Callable[[Placement], None]
    ) -> None:
        self.live: dict[str, Placement] = {}
        self.bound: list[str] = []
        """The UIDs of pods whose reservation the next job is to end, with no hook to run."""
        self._jobs, self._api, self._metrics, self._settle = jobs, api, metrics, settle
        self.tasks = Tasks()
        metrics.reserved.set_function(lambda: len(self.live))
        metrics.waiting.set_function(lambda: self.waiting)

    @property
    def waiting(self) -> int:
        return sum(each.reserved and not each.allowed for each in list(self.live.values()))

    def start(self, pod: PodHeader, node: str) -> Placement:
        placement = self.live[pod.uid] = Placement(pod, node)
        self.tasks.start(self._follow(placement))
        return placement

    async def withdraw(self, uid: str) -> None:
        """End a pod's earlier placement, if it has one."""
        while earlier := self.live.get(uid):
            if earlier.committed:
                raise RequestFailed(RequestOutcome.REFUSED, f"it is being bound to {earlier.node}")
            earlier.give_up("the scheduler has started on it again")
            await earlier.until(lambda: earlier.over)

    def hear(self, news: News) -> None:
        for placement in filter(None, map(self.live.get, news.allowed)):
            placement.set(allowed=True)
        for uid, reason in news.rejected.items():
            if held := self.live.get(uid):
                held.reserved = False
                held.give_up(reason)

    async def restore(self) -> None:
        """Reserve each pod again, in a new process. The caller has the turn."""
        for each in sorted(self.live.values(), key=lambda each: not each.committed):
            if each.committed and each.assumed:
                await self._jobs.exchange(StageCall(Stages.assume, (each.assumed,)))
            elif each.reserved and not (each.committed or each.failure):
                given = each.pod.uid, each.pod.json, each.node, each.allowed
                reply = await self._jobs.exchange(StageCall(Stages.reserve, given))
                if reply.failure:
                    each.set(reserved=False, failure=reply.failure)
                elif reply.value is None:
                    each.set(allowed=True)

    async def _follow(self, placement: Placement) -> None:
        uid = placement.pod.uid
        try:
            await self._bind(placement, await self._prepare(placement))
        except RequestFailed as failure:
            placement.set(failure=placement.failure or failure, reserved=False)
            await self._finish(Stages.unreserve, placement)
        else:
            placement.set(bound=True)
            bound = time.monotonic()
            if "postbind" in self._jobs.supervisor.plugin.needs.hooks:
                await self._finish(Stages.post_bind, placement)
            else:
                self.bound.append(uid)
            if await placement.until(lambda: placement.shown, EXPIRY_SECONDS):
                self._metrics.lag.observe(max(placement.seen - bound, 0))
        finally:
            del self.live[uid]
            self._settle(placement)
            placement.set(over=True)

    async def _prepare(self, placement: Placement) -> Ready:
        """Run the hooks from Reserve to PreBind."""
        pod = placement.pod
        stage = Stages.reserve_to_bind if placement.asked else Stages.reserve
        outcome = await self._jobs.run(StageCall(stage, (pod.uid, pod.json, placement.node)))
        if isinstance(outcome, Ready):
            placement.set(reserved=True, allowed=True)
            return outcome
        await self._permit(placement, outcome)
        await placement.until(lambda: placement.asked or placement.failure, EXPIRY_SECONDS)
        if not placement.asked:
            placement.give_up("its reservation has expired")
        placement.check()
        return await self._jobs.ask(Stages.pre_bind, pod.uid)

    async def _permit(self, placement: Placement, wait: Wait | None) -> None:
        pod = placement.pod
        placement.set(reserved=True, wait=wait, allowed=placement.allowed or wait is None)
        if wait and not await placement.until(
            lambda: placement.allowed or placement.failure, wait.seconds
        ):
            await self._jobs.ask(Stages.expire, pod.uid)
            if not placement.allowed:
                placement.set(failure=RequestFailed(RequestOutcome.REFUSED, wait.expired))
        placement.check()

    async def _bind(self, placement: Placement, ready: Ready) -> None:
        pod, (assumed, annotations) = placement.pod, ready
        placement.check()
        placement.set(committed=True, assumed=assumed)
        try:
            await bind(self._api, pod, placement.node, annotations)
        except ApiError as error:
            # The scheduler hears at once. The pod keeps its room until we know where it is.
            placement.set(failure=RequestFailed(RequestOutcome.API_ERROR, str(error)))
            if error.definite or await self._node_of(pod) != placement.node:
                placement.committed = False
                placement.check()

    async def _node_of(self, pod: PodHeader) -> str:
        while True:
            await asyncio.sleep(_ASK_AGAIN_SECONDS)
            try:
                found = PodHeader.of(await self._api.send("GET", pod.path, GET_POD))
                return found.node if found.uid == pod.uid else ""
            except ApiError as error:
                if error.code == HTTPStatus.FORBIDDEN:
                    log.write("error", "a pod may be bound", pod=pod.address, error=error)
                if error.code in (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN):
                    return ""

    async def _finish(self, stage: Callable[[Stages, str], None], placement: Placement) -> None:
        try:
            await self._jobs.ask(stage, placement.pod.uid)
        except RequestFailed as failure:
            log.write("error", f"{stage.__name__} failed", pod=placement.pod.address, error=failure)


async def bind(api: Api, pod: PodHeader, node: str, annotations: Mapping[str, str]) -> None:
    """The API server copies a Binding's annotations to the pod, in the same write."""
    metadata = {"name": pod.name, "uid": pod.uid, "annotations": annotations}
    binding = {"metadata": metadata, "target": {"kind": "Node", "name": node}}
    await api.send("POST", f"{pod.path}/binding", BIND, binding)
