"""Gets a pod past a sample of nodes that the plugin has refused.

In a large cluster the scheduler stops looking once enough nodes pass its own filters, and shows an
extender only those. If the plugin refuses them all, the pod would wait although another node fits.
So the plugin's process searches the other nodes, and the server nominates one that fits. The
scheduler tries a pod's nominated node first, with all of its own filters.

The search can be wrong, since it knows no volumes, and knows pods only if the plugin watches them.
The scheduler then takes its next sample, which starts where the last one ended. So the pod is
retried without a pause until the samples have gone round the cluster twice, and then more slowly.
"""

import time
from dataclasses import dataclass, field

from kubesched_extender.server.kube.retries import FIRST_PAUSE, is_nominated_by_us
from kubesched_extender.server.sync import Sync
from kubesched_extender.shared import log
from kubesched_extender.shared.protocol import PodHeader, RequestFailed
from kubesched_extender.shared.recent import Recent
from kubesched_extender.shared.stages import Found, Stages

_SMALLEST_SAMPLE = 100
_QUICK_LAPS = 2
_PREEMPTION_SECONDS = 5
_REMEMBERED_PODS = 10_000
_REMEMBERED_NODES = 100


@dataclass
class _Search:
    laps: float = 0
    """How often the pod's refused samples would cover the cluster."""
    node: str = ""
    preempting_until: float = 0
    """By `time.monotonic`: until when a preemption for the pod may not yet show in the cluster."""
    deferring: bool = False
    """Whether the last search was left out, because the pod had a nomination that is not ours."""
    tried: list[str] = field(default_factory=list)
    """The nominated nodes on which the scheduler did not place the pod."""

    @property
    def promising(self) -> bool:
        """Whether `node` is likely enough to fit that nobody should be evicted yet."""
        untried = bool(self.node) and self.node not in self.tried
        return untried and (self.laps < _QUICK_LAPS or not self.tried)


class Sampling:
    def __init__(self, sync: Sync) -> None:
        self._sync = sync
        self._searches: Recent[str, _Search] = Recent(_REMEMBERED_PODS, 0)

    async def refused(self, pod: PodHeader, shown: int) -> None:
        """Search the other nodes, if the `shown` nodes that the plugin refused were a sample."""
        retries, nodes = self._sync.retries, self._sync.nodes
        search = self._searches.get(pod.uid) or _Search()
        ours = is_nominated_by_us(pod) or pod.nominated in search.tried
        search.node = ""
        if not is_sample(shown, nodes):
            if ours and shown > 1:  # One node is the nominated node, and a sample may follow.
                retries.again(pod, nominate="")
            return
        self._searches.put(pod.uid, search, 0)
        if time.monotonic() < search.preempting_until:
            retries.again(pod, FIRST_PAUSE)
            return
        # Any other nomination is a preemption's, and the pod is waiting for its victims to leave.
        search.deferring = bool(pod.nominated) and not ours
        if search.deferring:
            return
        if ours:
            search.tried = [*search.tried[-_REMEMBERED_NODES:], pod.nominated]
        try:
            found = await self._sync.ask(Stages.search, pod.uid, search.tried)
        except RequestFailed as failure:
            log.write("error", "the search beyond a sample failed", pod=pod.address, error=failure)
            found = Found(worth_retrying=True)
        search.laps += shown / nodes
        search.node, quick = found.node, search.laps < _QUICK_LAPS
        if found.node or ours:
            # If preemption may follow, a prompt nomination could overwrite the one that it makes.
            retries.again(pod, 0 if quick and search.promising else None, found.node)
        elif found.worth_retrying and quick:
            retries.again(pod, 0)

    def spares_victims(self, pod: PodHeader) -> bool:
        """Return whether preemption should wait, because the pod may need no more victims."""
        search = self._searches.get(pod.uid) or _Search()
        if search.deferring and pod.nominated:
            # The scheduler preempts again only when no victim is still leaving. So that nomination
            # has failed, and the search may replace it.
            search.tried.append(pod.nominated)
        elif time.monotonic() >= search.preempting_until:
            return search.promising or pod.uid in self._sync.retries.nominating
        self._sync.retries.again(pod, FIRST_PAUSE)
        return True

    def preempting(self, pod: PodHeader) -> None:
        """Note that the scheduler is about to evict pods for this one, and to nominate a node.

        The scheduler often tries the pod again before it sees its own evictions. With the same
        nodes it would choose the same victims, but in another sample it would choose more.
        """
        if self._searches.get(pod.uid):
            # A fresh search finds the freed room, in case the pod loses its nomination.
            fresh = _Search(preempting_until=time.monotonic() + _PREEMPTION_SECONDS)
            self._searches.put(pod.uid, fresh, 0)
            # This retry nominates nothing, and replaces the note that marks a nomination as ours.
            self._sync.retries.again(pod, FIRST_PAUSE)

    def forget(self, uid: str) -> None:
        self._searches.forget(uid)


def is_sample(shown: int, nodes: int) -> bool:
    """Return whether some `percentageOfNodesToScore` makes a sample of this size."""
    sizes = (max(_SMALLEST_SAMPLE, nodes * percent // 100) for percent in range(1, 100))
    return shown < nodes and shown in sizes
