"""Takes pods through their cycles, one after another.

Nothing sleeps. The cycles take no time, so a pod held at Permit waits through all later pods,
and times out after the last: the ABI has no way to allow it.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from kubesched_host.records import SKIP, SUCCESS, UNRESOLVABLE, UNSCHEDULABLE, WAIT, Verdict
from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.cycle._binding import on_one_node
from kubesched_scheduler.cycle._filtering import post_filter
from kubesched_scheduler.cycle._order import filter_nodes, reach, score_nodes
from kubesched_scheduler.cycle._state import Cycle, CycleFailed, Profile, Wait, phase

_NO_PROFILE = Profile({})
_FINISHED_PHASES = ("Succeeded", "Failed")


def schedule(
    profiles: Profile | dict[str, Profile],
    cluster: Cluster,
    pods: Iterable[ApiObject],
    *,
    reschedule: bool = False,
    trace: bool = False,
    progress: Callable[[int], None] | None = None,
) -> Iterator[Cycle]:
    """Yield each pod's finished cycle, in input order.

    `profiles` is one for all pods, or one for each scheduler name. A pod that the scheduler
    would leave alone gets the status Skip; with `reschedule`, having a node is no such reason.
    `progress` is told how many pods have been tried.
    """
    queue = _Queue(cluster, list(pods))
    unreported: deque[Cycle] = deque()
    for count, pod in enumerate(queue.pods, 1):
        spec = pod.view.spec
        profile = profiles.get(spec.scheduler_name) if isinstance(profiles, dict) else profiles
        if reschedule and spec.node_name:
            pod = pod.on_node("")
        cycle = Cycle(profile or _NO_PROFILE, cluster, pod, trace)
        if reason := _reason_to_skip(pod, profile):
            cycle.status, cycle.node = Verdict(SKIP, reason), pod.view.spec.node_name or None
        else:
            queue.run(cycle)
        unreported.append(cycle)
        if progress:
            progress(count)
        while unreported and unreported[0].status.code != WAIT:
            yield unreported.popleft()
    queue.expire_all()
    yield from unreported


def _reason_to_skip(pod: ApiObject, profile: Profile | None) -> str | None:
    view = pod.view
    if view.spec.node_name:
        return f"already on node {view.spec.node_name}"
    if profile is None:
        return f'no profile has the schedulerName "{view.spec.scheduler_name}"'
    if view.metadata.deletion_timestamp:
        return "being deleted"
    if view.status.phase in _FINISHED_PHASES:
        return f"finished ({view.status.phase})"
    return None


class _Queue:
    def __init__(self, cluster: Cluster, pods: list[ApiObject]) -> None:
        self.pods = pods
        self._cluster = cluster
        self._held: dict[str, tuple[Cycle, Wait]] = {}
        self._nominations = {
            pod.uid: (node, pod)
            for pod in pods
            if (node := pod.view.status.nominated_node_name) and not pod.view.spec.node_name
        }

    def run(self, cycle: Cycle) -> None:
        pod = cycle.pod
        own = self._nominations.pop(pod.uid, None)
        cycle.rivals = rivals = dict[str, list[ApiObject]]()
        for node, rival in self._nominations.values():
            if (rival.view.spec.priority or 0) >= (pod.view.spec.priority or 0):
                rivals.setdefault(node, []).append(rival)
        _attempt(cycle)
        if cycle.wait:
            self._held[pod.uid] = cycle, cycle.wait
            if not cycle.wait.milliseconds:
                self._end_wait(pod.uid, cycle.wait.expired)
        elif cycle.nominated_node:
            self._nominations[pod.uid] = cycle.nominated_node, pod
        elif own and cycle.nominated_node is None and not cycle.feasible:
            self._nominations[pod.uid] = own
        self._settle_rejections()

    def expire_all(self) -> None:
        for uid, (_, wait) in sorted(self._held.items(), key=lambda item: item[1][1].milliseconds):
            if uid in self._held:
                self._end_wait(uid, wait.expired)
                self._settle_rejections()

    def _settle_rejections(self) -> None:
        # Unreserve may reject further pods.
        while self._cluster.rejected:
            uid = self._cluster.rejected.pop(0)
            if uid in self._held:
                self._end_wait(uid, Verdict(UNSCHEDULABLE, "removed"))

    def _end_wait(self, uid: str, verdict: Verdict) -> None:
        cycle, _ = self._held.pop(uid)
        cycle.status = on_one_node(verdict)
        reach(cycle, "unreserve", [cycle.pod.view.spec.node_name])


@phase
def _attempt(cycle: Cycle) -> None:
    if not cycle.cluster.nodes:
        cycle.status = Verdict(UNRESOLVABLE, "no nodes available to schedule pods")
        return
    try:
        feasible = filter_nodes(cycle, first=cycle.pod.view.status.nominated_node_name)
        if not feasible:
            cycle.status = post_filter(cycle)
            return
        totals = score_nodes(cycle, feasible) if len(feasible) > 1 else {feasible[0]: 0}
    except CycleFailed as failure:
        cycle.fail(failure.verdict)
        return
    # The scheduler breaks ties at random. Here the first node wins, so that runs repeat.
    _place(cycle, [max(totals, key=totals.__getitem__)])


def _place(cycle: Cycle, node: list[str]) -> None:
    try:
        if reach(cycle, "bind", node):
            reach(cycle, "postbind", node)
    except CycleFailed as failure:
        cycle.fail(failure.verdict)
    if cycle.status.code not in (SUCCESS, WAIT):
        reach(cycle, "unreserve", node)
