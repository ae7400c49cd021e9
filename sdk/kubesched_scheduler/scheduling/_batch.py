"""Schedules a fixed list of pods, as `kubesched run` and the testing kit do.

Nothing sleeps. A pod held at Permit waits until a later pod's hook allows or rejects it, and
otherwise times out after the last pod. A victim leaves at once.
"""

import time
from collections.abc import Callable, Iterable, Iterator

from kubesched import Pod
from kubesched_host.records import SKIP, UNSCHEDULABLE, Verdict
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.cycle import Cycle, Profile
from kubesched_scheduler.scheduling._asking import QUEUE_HOOKS
from kubesched_scheduler.scheduling._offline import OfflineScheduler
from kubesched_scheduler.scheduling._options import Profiles, reason_to_skip
from kubesched_scheduler.scheduling._waits import Waits
from kubesched_scheduler.stock.devices import deallocate

_NO_PROFILE = Profile({})


def schedule(
    profiles: Profiles,
    cluster: Store,
    pods: Iterable[ApiObject],
    *,
    reschedule: bool = False,
    stays: Callable[[Pod], str | None] = lambda _: None,
    fit: bool = False,
    stock: bool = False,
    preempt: bool = False,
    trace: bool = False,
    waits: Waits | None = None,
    progress: Callable[[int], None] = lambda _: None,
) -> Iterator[Cycle]:
    """Yield each pod's last cycle, in input order, and leave the placements in the cluster.

    Pods are tried in input order, once each. If a plugin has one of the queue's hooks, they all
    join the queue first, and are tried in its order until nothing more can happen.

    A pod that the scheduler would leave alone gets the status Skip. With `reschedule`, having a
    node is no such reason: the pod leaves its node when it joins the queue, unless `stays` gives a
    reason against that. `progress` is told how many pods have been tried.
    """
    pods = list(pods)
    for pod in pods:
        cluster.put(pod)
    ended: dict[str, Cycle] = {}
    failures: dict[str, dict[str, None]] = {pod.uid: {} for pod in pods}
    former_nodes: dict[str, str] = {}

    def hear(news: object) -> None:
        if isinstance(news, Cycle):
            uid = news.pod.uid
            news.former_node, ended[uid] = former_nodes.get(uid, ""), news
            # A failure about a pod that was already running is told with the last pod.
            failures.get(uid, failures[pods[-1].uid]).update(dict.fromkeys(news.failures))

    def last_cycle(pod: ApiObject) -> Cycle:
        """A pod that still waits in the queue may never have been tried, or not lately."""
        reason, cycle = scheduler.reason(pod.uid), ended.pop(pod.uid, None)
        if cycle is None:
            cycle = Cycle(scheduler.profile_of(pod.view) or _NO_PROFILE, cluster, pod, trace)
            cycle.status = Verdict(UNSCHEDULABLE)
        if reason and not cycle.failures:
            cycle.status = cycle.status._replace(reason=reason)
        cycle.failures = list(failures[pod.uid])
        return cycle

    every = profiles.values() if isinstance(profiles, dict) else [profiles]
    queues = any(profile.having(hook) for profile in every for hook in QUEUE_HOOKS)
    scheduler = OfflineScheduler(
        profiles,
        cluster,
        fit=fit or preempt,
        stock=stock,
        preempt=preempt,
        retries=queues,
        grace=False,
        timed=False,
        trace=trace,
        now=time.time(),
        waits=waits,
        listener=hear,
    )
    shown = 0
    for tried, pod in enumerate(pods, 1):
        view = pod.view
        node, profile = view.spec.node_name, scheduler.profile_of(view)
        pending = pod.on_node("") if node and reschedule else pod
        reason = reason_to_skip(pending.view if node else view, profile)
        if pod.address not in cluster.objects("v1", "Pod"):
            reason, node = "evicted for an earlier pod", ""
        elif node and reschedule and (why := stays(view)):
            reason = f"stays on node {node}: {why}"
        if reason:
            cycle = Cycle(profile or _NO_PROFILE, cluster, pod, trace, node=node or None)
            cycle.status = Verdict(SKIP, reason)
            hear(cycle)
        else:
            if node:
                former_nodes[pod.uid] = node
                deallocate(cluster, pod)
                scheduler.delete(pod)
            scheduler.put(pending)
        if not queues:
            scheduler.drain()
            progress(tried)
            while shown < tried and pods[shown].uid in ended:
                yield last_cycle(pods[shown])
                shown += 1
    for _ in iter(scheduler.step, False):
        progress(len(ended))
    while (due := scheduler.next_time) is not None:
        scheduler.advance(due)
        scheduler.drain()
    yield from map(last_cycle, pods[shown:])
