"""Reads who holds a scheduler's Lease, and since when."""

import math
import time
from collections.abc import Iterable
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from kubesched_extender.needs import GET_LEASE
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.shared import log

_REFUSED_SECONDS = 30
"""The pause before a Lease that may not be read is asked for again."""


class Term(NamedTuple):
    """One scheduler's time as the leader, in Unix time."""

    host: str
    began: float
    ends: float
    """Unless the Lease is renewed."""

    @property
    def over(self) -> bool:
        return time.time() > self.ends


class _Spec(msgspec.Struct, rename="camel"):
    holder_identity: str = ""
    acquire_time: datetime | None = None
    renew_time: datetime | None = None
    lease_duration_seconds: float = math.inf


class _Lease(msgspec.Struct):
    spec: _Spec = msgspec.field(default_factory=_Spec)


class Lease:
    def __init__(self, api: Api) -> None:
        self.term: Term | None = None
        """None if there is no Lease, or it has never been read."""
        self.address = ""
        """The `namespace/name` of the Lease that was last found."""
        self._api = api
        self._last: _Spec | None = None
        self._refused: dict[str, float] = {}

    async def read(self, addresses: Iterable[str]) -> None:
        """Read the first of these Leases that exists. Each is a `namespace/name`."""
        missing = True
        for address in addresses:
            if time.monotonic() < self._refused.get(address, 0):
                missing = False
                continue
            namespace, _, name = (quote(part, safe="") for part in address.partition("/"))
            path = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}"
            try:
                body = await self._api.send("GET", path, GET_LEASE._replace(namespace=namespace))
                self.address = address
                return self._note(msgspec.json.decode(body, type=_Lease).spec)
            except ApiError as error:
                missing = missing and error.code == HTTPStatus.NOT_FOUND
                if error.code == HTTPStatus.FORBIDDEN:
                    self._refused[address] = time.monotonic() + _REFUSED_SECONDS
                    log.warn_once(f"the scheduler's Lease cannot be read: {error}")
            except msgspec.DecodeError:
                missing = False  # Not an API server's answer, which the watches report.
        if missing:
            self.term = self._last = None
        return None

    def _note(self, spec: _Spec) -> None:
        if spec == self._last:
            return
        # A renewal that we see happen is timed by our own clock, as the schedulers time it.
        renewed = time.time() if self._last or not spec.renew_time else spec.renew_time.timestamp()
        began = spec.acquire_time.timestamp() if spec.acquire_time else 0
        ends = renewed + spec.lease_duration_seconds if spec.holder_identity else renewed
        # kube-scheduler calls itself HOSTNAME_UUID.
        self.term, self._last = Term(spec.holder_identity.rpartition("_")[0], began, ends), spec
