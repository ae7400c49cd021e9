"""Says whose pods are this server's, and whether it may write to the cluster now.

Only a leading scheduler sends requests, and a scheduler that stops leading exits. So a request is
the proof, and it holds until that scheduler's process ends or its Lease changes hands. The proof
outlives a restart of the server, in `neighbours`.

Gated pods, and pods that fit nowhere, cause no request. If a flag has named the scheduler, one
server on the leader's host therefore *stands in* until some server is called. Before it evicts, a
stand-in gives the scheduler a few seconds to call.
"""

import asyncio
import os
import random
import socket
import time
from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from kubesched_extender.needs import leases_of
from kubesched_extender.server.kube.client import Api
from kubesched_extender.server.kube.lease import Lease
from kubesched_extender.server.neighbours import Calls, Neighbours, Program
from kubesched_extender.settings import ClusterSettings
from kubesched_extender.shared import log

POLL_SECONDS = 1
STAND_IN_SECONDS = 3
_TRUSTED_SECONDS = 5
"""How long a request counts for, if the Lease that `--lease` names cannot be read."""
_SEEK_SECONDS = 30
"""The pause between two looks for a scheduler's process that could not be found."""
_UNCALLED = (
    "waiting for a scheduler to call; until then nothing in the cluster is changed. Start the"
    " scheduler with what `kubesched config PLUGIN --extender URL` prints, or pass --scheduler-name"
)
_STANDBY = (
    "waiting for this server's scheduler to lead; until then nothing in the cluster is changed"
)


class Leadership:
    """Only a server that `plans` must be alone. Any other server only retries pods."""

    def __init__(self, api: Api, settings: ClusterSettings, plugin: str, *, plans: bool) -> None:
        self._settings, self._plans = settings, plans
        self._named = frozenset(settings.schedulers or settings.profiles)
        self._lease, self._neighbours = Lease(api), Neighbours(api.address, plugin)
        self._calls = Calls(server=Program.of(os.getpid()), names=self._named)
        self._inherited: Calls | None = None
        self._leading, self._decided = asyncio.Event(), asyncio.Event()
        self._proven = False
        self._peer: tuple[str, int] | None = None
        self._next_seek = 0.0
        self._said = ""

    @property
    def names(self) -> frozenset[str]:
        """The `schedulerName` of each pod that is this server's."""
        return self._calls.names

    @property
    def leads(self) -> bool:
        return self._leading.is_set()

    @property
    def standing_in(self) -> bool:
        return self.leads and not self._proven

    async def until_leading(self) -> None:
        await self._leading.wait()

    async def names_beyond(self, known: Collection[str]) -> frozenset[str]:
        """Wait for names other than these, and return them."""
        while not (new := self.names.difference(known)):
            await self._next_decision()
        return new

    def listen_on(self, port: int) -> None:
        """Take over from the last server on this port, which the same scheduler would call."""
        self._inherited = next((x for x in self._neighbours.read() if x.port == port), None)
        self._calls = replace(self._calls, port=port)

    async def note_request(self, name: str, peer: tuple[str, int] | None) -> None:
        """Hear that the scheduler at `peer` has asked about a pod of this profile."""
        before = self._calls
        self._calls = replace(before, last=time.time(), names=self._named or before.names | {name})
        news = not self._proven or self.names != before.names
        if (news or peer != self._peer) and before.scheduler and not before.scheduler.running:
            self._calls, self._next_seek = replace(self._calls, scheduler=None), 0
        self._peer = peer
        if peer and not self._calls.scheduler and time.monotonic() >= self._next_seek:
            self._next_seek, news = time.monotonic() + _SEEK_SECONDS, True
            found = await asyncio.to_thread(Program.connected_from, peer)
            self._calls = replace(self._calls, scheduler=found)
        if news:
            self._decide()

    async def confirm(self) -> None:
        """Bring `leads` up to date, before an eviction."""
        if self.standing_in:
            with suppress(TimeoutError):
                # Stand-ins on several hosts must not all go at the same moment.
                async with asyncio.timeout(STAND_IN_SECONDS * random.uniform(1, 1.5)):
                    while self.standing_in:
                        await self._next_decision()
        await self._look()

    async def run(self) -> None:
        while True:
            await self._look()
            await asyncio.sleep(POLL_SECONDS)

    async def _next_decision(self) -> None:
        self._decided.clear()
        await self._decided.wait()

    async def _look(self) -> None:
        settings, inherited = self._settings, self._inherited
        if settings.lease:
            await self._lease.read([settings.lease])
        elif self._plans:
            names = self.names or (inherited.names if inherited else ())
            stated = settings.stated_leases
            await self._lease.read(leases_of(names) if stated is None else stated)
        self._decide()

    def _decide(self) -> None:
        if (earlier := self._inherited) and self._holds(earlier):
            mine, self._inherited = self._calls, None
            self._calls = replace(
                mine,
                names=self._named or mine.names | earlier.names,
                last=max(mine.last, earlier.last),
                scheduler=mine.scheduler or earlier.scheduler,
            )
        mine = self._calls
        if mine.names:  # Until then, the last server's record may yet be of use.
            self._neighbours.write(mine)
        others = [
            x for x in self._neighbours.read() if x.port != mine.port and x.names & mine.names
        ]
        outdone = self._plans and any(x.last > mine.last and self._holds(x) for x in others)
        self._proven = self._holds(mine) and not outdone
        if self._proven or (self._named and not outdone and self._stands_in(others)):
            self._leading.set()
        else:
            self._leading.clear()
        self._decided.set()
        self._say()

    def _holds(self, calls: Calls) -> bool:
        """Return whether the scheduler that last called a server still leads."""
        term = self._lease.term
        if not calls.last or (calls.scheduler and not calls.scheduler.running):
            return False
        if term:  # A scheduler that calls after the Lease has run out does not use that Lease.
            return calls.last >= (term.ends if term.over else term.began)
        if self._settings.lease:
            return time.time() < calls.last + _TRUSTED_SECONDS
        return bool(calls.scheduler) or calls.serving

    def _stands_in(self, others: list[Calls]) -> bool:
        if not self._plans:
            return True
        term = self._lease.term
        if (term.over or term.host != socket.gethostname()) if term else self._settings.lease:
            return False
        # The scheduler that called last has stopped leading, so its server comes last.
        mine = self._calls
        return all(
            (mine.last, mine.port) < (each.last, each.port) and not self._holds(each)
            for each in others
            if each.serving or self._holds(each)
        )

    def _say(self) -> None:
        if self._proven:
            state = "acting for the scheduler that has called"
        elif self.leads:
            state = "acting for the scheduler that the flags name, which has not called yet"
        else:
            state = _STANDBY if self.names else _UNCALLED
        about = {"schedulers": ",".join(sorted(self.names))} if self.names else {}
        if (said := f"{state} {about}") != self._said:
            self._said = said
            log.write("info", state, **about)
