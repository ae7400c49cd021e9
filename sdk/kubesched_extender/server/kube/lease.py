"""Says whether the scheduler beside this server is the leader.

A standby's server sees the same pending pods, and must not plan or evict for them too.
"""

import asyncio
import math
import socket
import time
from urllib.parse import quote

from kubesched_extender.needs import Rule
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.shared import log

_POLL_SECONDS, _TRUSTED_SECONDS = 1, 5


class Lease:
    """With no `address`, this is taken for the only server."""

    def __init__(self, api: Api, address: str | None) -> None:
        self._api, self._address = api, address
        self._until = 0.0 if address else math.inf

    @property
    def held(self) -> bool:
        return time.monotonic() < self._until

    def note_request(self) -> None:
        """Only the leader asks about pods."""
        self._until = max(self._until, time.monotonic() + _TRUSTED_SECONDS)

    async def run(self) -> None:
        while self._address:
            namespace, _, name = (quote(part, safe="") for part in self._address.partition("/"))
            path = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}"
            try:
                lease = await self._api.get(path, Rule("coordination.k8s.io", "leases", ("get",)))
                # kube-scheduler calls itself HOSTNAME_UUID, and a sidecar has the same host name.
                holder = lease["spec"].get("holderIdentity") or ""
                if holder.rpartition("_")[0] == socket.gethostname():
                    self.note_request()
            except ApiError as error:
                if error.code != 404:
                    log.warn_once(f"the scheduler's lease cannot be read: {error}")
            await asyncio.sleep(_POLL_SECONDS)
        await asyncio.Event().wait()
