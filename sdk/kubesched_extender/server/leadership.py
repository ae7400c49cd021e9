"""Says whose pods are this server's, and whether it may write to the cluster now.

Only a leading scheduler sends requests, and a scheduler that stops leading exits. So a request is
the proof, and it holds until that scheduler's process ends or its Lease changes hands. The proof
outlives a restart of the server, in `neighbours`.

Gated pods, and pods that fit nowhere, cause no request. So a server whose scheduler could be the
leader creates a `canary` pod, which does. One server needs no request: the one whose own pod holds
the Lease, as the API server attests. A host's name proves nothing: a host can run several.
"""

import asyncio
import os
import socket
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from msgspec.structs import replace

from kubesched_extender.needs import leases_of
from kubesched_extender.server.kube.canary import Canary, Fate
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.server.kube.lease import Lease
from kubesched_extender.server.neighbours import Calls, Neighbours, Program
from kubesched_extender.settings import ClusterSettings
from kubesched_extender.shared import log

POLL_SECONDS = 1
_TRUSTED_SECONDS = 5
"""How long a request counts for, if nothing would show that its scheduler has stopped leading."""
_SEEK_SECONDS = 30
"""The pause between two looks for a scheduler's process that could not be found."""
_UNCALLED = (
    "waiting for a scheduler to call; until then nothing in the cluster is changed. Start the"
    " scheduler with what `kubesched config PLUGIN --extender URL` prints, or pass --scheduler-name"
)
_STANDBY = (
    "waiting for this server's scheduler to lead; until then nothing in the cluster is changed"
)
_CANNOT_ASK = (
    "waiting for this server's scheduler to call, which it does not for a pod that is gated or fits"
    " nowhere. To let the server cause a request, it needs a canary pod: "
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
        self._proven = self._unsure = False
        self._peer: tuple[str, int] | None = None
        self._next_seek = 0.0
        self._said = ""
        self._api, self._canary = api, Canary(api, 0)
        self._round = 0.0
        """When the term began in which the canary was created."""
        self._pod: str | None = None
        """The name of the pod that this server runs in, or an empty string. None until known."""

    @property
    def names(self) -> frozenset[str]:
        """The `schedulerName` of each pod that is this server's."""
        return self._calls.names

    @property
    def leads(self) -> bool:
        return self._leading.is_set()

    @property
    def lease(self) -> str:
        """The `namespace/name` of the scheduler's Lease, or what it would be."""
        settings = self._settings
        stated = settings.stated_leases or leases_of(self.names)
        return settings.lease or self._lease.address or stated[0]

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
        self._calls, self._canary = replace(self._calls, port=port), Canary(self._api, port)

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

    async def run(self, pods_wait: Callable[[], bool]) -> None:
        while True:
            await self.look()
            await self._cause_a_request(pods_wait())
            await asyncio.sleep(POLL_SECONDS)

    async def stop(self) -> None:
        self._plans = False
        await self._canary.withdraw()

    async def _cause_a_request(self, pods_wait: bool) -> None:
        term, now = self._lease.term, time.time()
        # With no Lease to show a new election, the answer is good only for a moment.
        outdated = self._canary.fate is Fate.TAKEN and now > self._round + _TRUSTED_SECONDS
        if term.began != self._round if term else outdated:
            await self._canary.reset()
        if term or self._canary.fate is not Fate.TAKEN:
            self._round = term.began if term else now
        if self._unsure and (term or pods_wait) and self._plans:
            await self._canary.tend(min(self.names))
            self._decide()
        else:
            await self._canary.withdraw()

    async def _next_decision(self) -> None:
        self._decided.clear()
        await self._decided.wait()

    async def look(self) -> None:
        """Bring `leads` up to date."""
        settings, inherited = self._settings, self._inherited
        if self._pod is None and self._plans and self._named:
            with suppress(ApiError):
                self._pod = await self._api.own_pod()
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
        term = self._lease.term
        in_leading_pod = term and not (term.over or others) and term.host == self._pod
        elsewhere = term and (term.over or term.host != socket.gethostname())
        unopposed = self._holds_no_election and not any(each.serving for each in others)
        evident = self._named and not outdone and (in_leading_pod or unopposed or not self._plans)
        if self._proven or evident:
            self._leading.set()
        else:
            self._leading.clear()
        # Without a flag, only a scheduler that has called and has not been seen to stop is ours.
        ours = self._named or (mine.names and not (term or mine.scheduler))
        self._unsure = bool(ours) and not (self.leads or outdone or elsewhere)
        self._decided.set()
        self._say()

    @property
    def _holds_no_election(self) -> bool:
        return self._settings.stated_leases == () and not self._settings.lease

    def _holds(self, calls: Calls) -> bool:
        """Return whether the scheduler that last called a server still leads."""
        term = self._lease.term
        if not calls.last or (calls.scheduler and not calls.scheduler.running):
            return False
        if term:  # A scheduler that calls after the Lease has run out does not use that Lease.
            return calls.last >= (term.ends if term.over else term.began)
        if calls.scheduler and not self._settings.lease:
            return True
        if self._holds_no_election or not (self._plans or self._settings.lease):
            return calls.serving
        return time.time() < calls.last + _TRUSTED_SECONDS

    def _say(self) -> None:
        before_first_election = self._pod and self._settings.stated_leases and not self._lease.term
        if self._proven:
            state = "acting for the scheduler that has called"
        elif self.leads:
            state = "acting for the scheduler that the flags name, which has not called yet"
        elif self._unsure and self._canary.fate is Fate.FORBIDDEN and not before_first_election:
            state = _CANNOT_ASK + self._canary.refusal
        else:
            state = _STANDBY if self.names else _UNCALLED
        about = {"schedulers": ",".join(sorted(self.names))} if self.names else {}
        if (said := f"{state} {about}") != self._said:
            self._said = said
            log.write("info", state, **about)
