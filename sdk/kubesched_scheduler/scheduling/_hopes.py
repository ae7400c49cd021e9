"""Says which changes could help a job that has failed, and which other jobs would fail with it.

A node-local filter's verdict lasts until that node changes. The verdict of a *steady* plugin, which
has no way to learn of other pods, lasts until any node's own object changes. Any other filter or
plugin may read the whole cluster, so a pod that one of them refused is tried after every change.
"""

from collections.abc import Callable, Collection, Hashable, Iterable

from kubesched_host.records import UNSCHEDULABLE, Verdict
from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.cycle import Cycle, Profile
from kubesched_scheduler.scheduling._jobs import Job
from kubesched_scheduler.scheduling._planner import Attempt
from kubesched_scheduler.scheduling._queue import Hope
from kubesched_scheduler.stock import Stock

_NODE_LOCAL = {
    *("NodeUnschedulable", "NodeName", "TaintToleration", "NodeAffinity", "NodePorts"),
    *("NodeResourcesFit", "NodeVolumeLimits", "VolumeBinding", "VolumeZone"),
}
_HEAR_OF_PODS = {"postfilter", "reserve", "unreserve", "permit", "prebind", "bind", "postbind"}


def is_steady(profile: Profile) -> bool:
    """Return whether the profile's plugins know of nothing but the one pod and the nodes."""
    guests = (plugin.guest for plugins in profile.points.values() for plugin in plugins)
    return all(
        not (guest.watches or guest.refresh_interval)
        and _HEAR_OF_PODS.isdisjoint(guest.implemented or guest.exports)
        for guest in guests
    )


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
    if any(cycle.feasible or cycle.failures for cycle in attempt.failed):
        return None, None
    if refusers & plugins or any(cycle.excluded for cycle in attempt.failed):
        if not is_steady(first.profile):
            return None, None
        _rule_out(job, attempt.failed[-1], plugins)
    shapes = {stock.shape(entry.pod): entry.pod for entry in job.members}
    # How members of different sizes are packed depends on the plugin's scores.
    key = (id(first.profile), first.priority, job.need, *shapes) if len(shapes) == 1 else None
    version, ruled_out = job.ruled_out
    if version != cycles[0].cluster.kind_version("v1", "Node"):
        ruled_out = frozenset()
    if key and ruled_out:
        key = (key, version, ruled_out)
    if plugin_evicts:
        return None, key and (key, job.group, _without_name(first.pod))
    if not refusers - plugins <= _NODE_LOCAL or any(cycle.excluded for cycle in attempt.placed):
        return None, key
    possible = {
        name
        for cycle in cycles
        for name in (*cycle.feasible, *_with_code(cycle.rejections, UNSCHEDULABLE))
    } - ruled_out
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


def _rule_out(job: Job, cycle: Cycle, plugins: Collection[str]) -> None:
    """Add the nodes that plugins refused in this cycle to those that they refused before.

    A plugin is not asked about a node that is full, so one attempt shows only some of them.
    """
    version = cycle.cluster.kind_version("v1", "Node")
    before = job.ruled_out[1] if job.ruled_out[0] == version else frozenset()
    refused = (name for name, verdict in cycle.rejections.items() if verdict.plugin in plugins)
    job.ruled_out = version, before.union(refused, cycle.excluded)


def _with_code(verdicts: dict[str, Verdict], code: int) -> list[str]:
    return [name for name, verdict in verdicts.items() if verdict.code == code]


def _fits_any(stock: Stock, pods: Iterable[ApiObject], nodes: list[str]) -> bool:
    """Only a node-local refusal is sure to hold for the other jobs of the lot too."""
    refusals = (stock.refusals(pod, nodes).values() for pod in pods)
    return any(sum(x.plugin in _NODE_LOCAL for x in each) < len(nodes) for each in refusals)


def _without_name(pod: ApiObject) -> Hashable:
    """Return all that a rule of eviction can sensibly read of a pending pod."""
    view = pod.view
    labels, annotations = view.metadata.labels, view.metadata.annotations
    return pod.namespace, bytes(view.spec._data), *labels.items(), None, *annotations.items()
