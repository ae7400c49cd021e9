"""Releases gated pods when the plugin does not plan, and so would never let them through.

Such pods were gated for an earlier plugin of this scheduler, or by a policy that was left behind.
"""

import asyncio
import re
from collections.abc import Collection
from contextlib import suppress

import msgspec

from kubesched_extender.needs import LIST_PODS, UNGATE
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.server.kube.events import Events
from kubesched_extender.server.kube.gates import Gates
from kubesched_extender.shared import log
from kubesched_extender.shared.protocol import PodHeader
from kubesched_scheduler.scheduling import OUR_GATE

_PERIOD_SECONDS = 5


async def release_leftovers(api: Api, events: Events, schedulers: Collection[str]) -> None:
    """Remove our gate from these schedulers' pods until cancelled, if the server has that right.

    `manifests --gate` grants the right, and later manifests leave it in place.
    """
    if not (schedulers and await _may_ungate(api)):
        await asyncio.Event().wait()
    gates = Gates(api, events, lambda _: True)
    async with asyncio.TaskGroup() as opening:
        while True:
            with suppress(ApiError):  # The watches report an API server that is away.
                for pod in [pod for name in schedulers for pod in await _gated(api, name)]:
                    log.warn_once(
                        f"removing the scheduling gate {OUR_GATE} from pods, since this plugin has"
                        " no use for it; if new pods get it, delete the policy that adds it"
                    )
                    opening.create_task(gates.open(pod))
            await asyncio.sleep(_PERIOD_SECONDS)


async def _may_ungate(api: Api) -> bool:
    while True:
        try:
            return await api.may(UNGATE)
        except ApiError as error:
            if not error.transient:
                return False
            await asyncio.sleep(_PERIOD_SECONDS)


async def _gated(api: Api, scheduler: str) -> list[PodHeader]:
    # The API server answers this from an index of its cache.
    name = re.sub(r"[\\,=]", r"\\\g<0>", scheduler)
    query = {"fieldSelector": f"spec.nodeName=,spec.schedulerName={name}", "resourceVersion": "0"}
    return [
        PodHeader.of(msgspec.json.encode(pod))
        for pod in (await api.get("/api/v1/pods", LIST_PODS, query))["items"]
        if {"name": OUR_GATE} in pod["spec"].get("schedulingGates", ())
    ]
