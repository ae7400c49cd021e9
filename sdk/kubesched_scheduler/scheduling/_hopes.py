"""Says which changes could help a job that has failed, and which other jobs would fail with it.

A node-local filter's verdict lasts until that node changes. Any other filter, and any plugin, may
read the whole cluster, so a pod that one of them refused is tried again after every change.
"""

from collections.abc import Callable, Collection, Hashable, Iterable

from kubesched_host.records import UNSCHEDULABLE, Verdict
from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.scheduling._jobs import Job
from kubesched_scheduler.scheduling._planner import Attempt
from kubesched_scheduler.scheduling._queue import Hope
from kubesched_scheduler.stock import Stock

_NODE_LOCAL = {
    *("NodeUnschedulable", "NodeName", "TaintToleration", "NodeAffinity", "NodePorts"),
    *("NodeResourcesFit", "NodeVolumeLimits", "VolumeBinding", "VolumeZone"),
}


def after_refusal(
    job: Job, attempt: Attempt, stock: Stock, can_evict: Callable[[], bool], plugin_evicts: bool
) -> tuple[Hope | None, Hashable]:
    """Return the hope and the key with which to park a job.

    `plugin_evicts` says that a plugin had a say in the search for victims that failed.
    """
    first, cycles = job.members[0], [*attempt.placed, *attempt.failed]
    verdicts = {verdict for cycle in cycles for verdict in cycle.rejections.values()}
    refusers = {verdict.plugin for verdict in verdicts}
    plugins = {plugin.name for plugin in first.profile.at("preFilter")}
    if refusers & plugins or any(x.feasible or x.failures or x.excluded for x in attempt.failed):
        return None, None
    shapes = {stock.shape(entry.pod): entry.pod for entry in job.members}
    # How members of different sizes are packed depends on the plugin's scores.
    key = (id(first.profile), first.priority, job.need, *shapes) if len(shapes) == 1 else None
    if plugin_evicts:
        return None, key and (key, job.group, _without_name(first.pod))
    if not refusers <= _NODE_LOCAL or any(cycle.excluded for cycle in attempt.placed):
        return None, key
    possible = {
        name
        for cycle in cycles
        for name in (*cycle.feasible, *_with_code(cycle.rejections, UNSCHEDULABLE))
    }
    everywhere = len(shapes) > 1  # Some members may not have been tried.

    def hope(freed: Collection[str]) -> bool:
        nodes = list(freed) if everywhere else [name for name in freed if name in possible]
        return bool(nodes) and (can_evict() or _fits_any(stock, shapes.values(), nodes))

    return hope, key


def while_victims_leave(job: Job, cluster: Cluster, stock: Stock, leaving: Collection[str]) -> Hope:
    """Return the hope of a job whose room is promised: that room, or room that nobody claims."""
    pods = [entry.pod for entry in job.members]

    def hope(freed: Collection[str]) -> bool:
        own = {cluster.nominations[x.uid].node for x in pods if x.uid in cluster.nominations}
        if not (leaving and own and own.isdisjoint(freed)):
            return True
        claimed = {each.node for each in cluster.nominations.values()}
        return _fits_any(stock, pods[:1], [name for name in freed if name not in claimed])

    return hope


def _with_code(verdicts: dict[str, Verdict], code: int) -> list[str]:
    return [name for name, verdict in verdicts.items() if verdict.code == code]


def _fits_any(stock: Stock, pods: Iterable[ApiObject], nodes: list[str]) -> bool:
    return any(len(stock.refusals(pod, nodes)) < len(nodes) for pod in pods)


def _without_name(pod: ApiObject) -> Hashable:
    """Return all that a rule of eviction can sensibly read of a pending pod."""
    view = pod.view
    labels, annotations = view.metadata.labels, view.metadata.annotations
    return pod.namespace, bytes(view.spec._data), *labels.items(), None, *annotations.items()
