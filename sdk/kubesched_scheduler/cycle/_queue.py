"""Takes pods through their cycles, one after another.

Nothing sleeps. The cycles take no time, so a pod held at Permit waits until a later pod's
hook allows or rejects it, and otherwise times out after the last pod.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from kubesched import Pod
from kubesched_host.records import SKIP, SUCCESS, UNRESOLVABLE, UNSCHEDULABLE, WAIT, Verdict
from kubesched_scheduler.cluster import FINISHED_PHASES, ApiObject, Cluster
from kubesched_scheduler.cycle._binding import on_one_node
from kubesched_scheduler.cycle._filtering import post_filter
from kubesched_scheduler.cycle._order import end_wait, filter_nodes, reach, score_nodes
from kubesched_scheduler.cycle._state import Cycle, CycleFailed, Profile, Wait, phase
from kubesched_scheduler.stock import Stock, reasons

_NO_PROFILE = Profile({})


def schedule(
    profiles: Profile | dict[str, Profile],
    cluster: Cluster,
    pods: Iterable[ApiObject],
    *,
    reschedule: bool = False,
    fit: bool = False,
    trace: bool = False,
    progress: Callable[[int], None] | None = None,
) -> Iterator[Cycle]:
    """Yield each pod's finished cycle, in input order.

    `profiles` is one for all pods, or one for each scheduler name. A pod that the scheduler
    would leave alone gets the status Skip. With `reschedule`, having a node is no such reason: the
    pod leaves it when its turn comes. The pods and their placements go into the cluster. `fit`
    applies the basic filters first. `progress` is told how many pods have been tried.
    """
    pods, filters = list(pods), Stock(cluster)
    for pod in pods:
        cluster.put(pod)
    queue = _Queue(cluster, [pod for pod in pods if pod.uid not in cluster.pods])
    unreported: deque[Cycle] = deque()
    for count, pod in enumerate(pods, 1):
        view = pod.view
        node, name = view.spec.node_name, view.spec.scheduler_name
        profile = profiles.get(name) if isinstance(profiles, dict) else profiles
        cycle = Cycle(profile or _NO_PROFILE, cluster, pod, trace, fit=filters if fit else None)
        if reason := _reason_to_skip(view, profile, reschedule):
            cycle.status, cycle.node = Verdict(SKIP, reason), node or None
        else:
            if node:
                cycle.pod, cycle.former_node = pod.on_node(""), node
                cluster.put(cycle.pod)
            queue.run(cycle, None if fit else filters)
        unreported.append(cycle)
        if progress:
            progress(count)
        while unreported and unreported[0].status.code != WAIT:
            yield unreported.popleft()
    queue.expire_all()
    yield from unreported


def _reason_to_skip(view: Pod, profile: Profile | None, reschedule: bool) -> str | None:
    if view.spec.node_name and not reschedule:
        return f"already on node {view.spec.node_name}"
    if profile is None:
        return f'no profile has the schedulerName "{view.spec.scheduler_name}"'
    if view.metadata.deletion_timestamp:
        return "being deleted"
    if view.status.phase in FINISHED_PHASES:
        return f"finished ({view.status.phase})"
    if gates := view.spec.scheduling_gates:
        return f"waiting for its scheduling gates: {', '.join(gate.name for gate in gates)}"
    return None


class _Queue:
    def __init__(self, cluster: Cluster, pods: list[ApiObject]) -> None:
        self._cluster = cluster
        self._held: dict[str, tuple[Cycle, Wait]] = {}
        self._nominations = {
            pod.uid: (node, pod) for pod in pods if (node := pod.view.status.nominated_node_name)
        }

    def run(self, cycle: Cycle, unapplied: Stock | None) -> None:
        pod = cycle.pod
        own = self._nominations.pop(pod.uid, None)
        cycle.rivals = rivals = dict[str, list[ApiObject]]()
        for node, rival in self._nominations.values():
            if (rival.view.spec.priority or 0) >= (pod.view.spec.priority or 0):
                rivals.setdefault(node, []).append(rival)
        _attempt(cycle, unapplied)
        if cycle.wait:
            self._held[pod.uid] = cycle, cycle.wait
            if not cycle.wait.milliseconds:
                self._end_wait(pod.uid, cycle.wait.expired)
        elif cycle.nominated_node:
            self._nominations[pod.uid] = cycle.nominated_node, pod
        elif own and cycle.nominated_node is None and not cycle.feasible:
            self._nominations[pod.uid] = own
        self._settle()

    def expire_all(self) -> None:
        for uid, (_, wait) in sorted(self._held.items(), key=lambda item: item[1][1].milliseconds):
            if uid in self._held:
                self._end_wait(uid, wait.expired)
                self._settle()

    def _settle(self) -> None:
        """Act on what hooks decided about held pods. The hooks that then run may decide more."""
        allowed, rejected = self._cluster.allowed, self._cluster.rejected
        while allowed or rejected:
            if allowed:
                if held := self._held.pop(allowed.pop(0), None):
                    _place(held[0], end_wait(held[0]))
            elif (uid := rejected.pop(0)) in self._held:
                self._end_wait(uid, Verdict(UNSCHEDULABLE, "removed"))

    def _end_wait(self, uid: str, verdict: Verdict) -> None:
        cycle, _ = self._held.pop(uid)
        cycle.status = on_one_node(verdict)
        reach(cycle, "unreserve", [cycle.pod.view.spec.node_name])


@phase
def _attempt(cycle: Cycle, unapplied: Stock | None) -> None:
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
    node = [max(totals, key=totals.__getitem__)]
    if unapplied:
        _check_fit(cycle, unapplied, *node)
    _place(cycle, node)


def _check_fit(cycle: Cycle, fit: Stock, node: str) -> None:
    """A node written by hand often leaves out its resources, which is no reason to warn."""
    if verdict := fit.refusals(cycle.pod, [node]).get(node):
        stated = cycle.cluster.nodes[node].view.status.allocatable
        texts = reasons(verdict)
        if verdict.plugin == "NodeResourcesFit":
            texts = [t for t in texts if stated and (t != "Too many pods" or "pods" in stated)]
        cycle.unfit = ", ".join(texts)


@phase
def _place(cycle: Cycle, node: list[str]) -> None:
    try:
        if reach(cycle, "bind", node):
            reach(cycle, "postbind", node)
    except CycleFailed as failure:
        cycle.fail(failure.verdict)
    if cycle.status.code not in (SUCCESS, WAIT):
        reach(cycle, "unreserve", node)
