"""Queueing hints: which changes could help a failed job, and which jobs would fail with it.

A node-local filter's verdict lasts until that node changes. The verdict of a *steady* plugin, which
has no way to learn of other pods, lasts until any node's own object changes. Any other filter or
plugin may read the whole cluster, so any change could help a job that one of them refused. Such a
job shares its class with the jobs that are equal in every field that the plugin has read.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping

from kubesched_host.records import UNSCHEDULABLE
from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.cycle import Cycle, Profile
from kubesched_scheduler.scheduling._placement import Attempt, Shapes, slots
from kubesched_scheduler.scheduling._pods import Pods
from kubesched_scheduler.scheduling._queue import Freed, Hint, Job, Path
from kubesched_scheduler.stock import NODE_LOCAL, Stock

_HEAR_OF_PODS = {"postfilter", "reserve", "unreserve", "permit", "prebind", "bind", "postbind"}
_JUDGE_PODS = {"prefilter", "filter", "evictable"}


def any_change(_: Freed) -> bool:
    return True


def no_change(_: Freed) -> bool:
    return False


def is_steady(profile: Profile) -> bool:
    """Return whether the profile's plugins know of nothing but the one pod and the nodes."""
    guests = (plugin.guest for plugins in profile.points.values() for plugin in plugins)
    return all(
        not (guest.watches or guest.refresh_interval)
        and _HEAR_OF_PODS.isdisjoint(guest.implemented or guest.exports)
        for guest in guests
    )


def after_refusal(attempt: Attempt, stock: Stock, pods: Pods) -> tuple[Hint, Hashable]:
    """Return the hint of a job that has failed, and the key of its class if it has one."""
    job, cycles = attempt.job, [*attempt.placed, *attempt.failed]
    first, cluster = job.members[0], cycles[0].cluster
    if any(cycle.feasible or cycle.failures for cycle in attempt.failed):
        return any_change, None
    refusers = {verdict.plugin for cycle in cycles for verdict in set(cycle.rejections.values())}
    plugins = {plugin.name for plugin in first.ours.at("preFilter")}
    by_plugin = bool(refusers & plugins or any(cycle.excluded for cycle in cycles))
    opaque = attempt.plugin_searched or (by_plugin and not is_steady(first.ours))
    if opaque:
        if not _reports_reads(first.ours):
            return any_change, None
        job.reads |= attempt.reads
    elif by_plugin:
        _rule_out(job, attempt.failed[-1], plugins)
    version, ruled_out = job.ruled_out
    if ruled_out and version != cluster.kind_version("v1", "Node"):
        ruled_out = frozenset()
    shapes, key = attempt.shapes, None
    if len(shapes) == 1:  # How members of different sizes are packed depends on the scores.
        read = job.reads and tuple(_project(each.pod.view, job.reads) for each in job.members)
        # A group never evicts its own members.
        own = first.group if first.group and pods.members[first.group] != _by_uid(job) else None
        size = job.need, len(job.members)
        alike = id(first.profile), first.priority, first.may_preempt, own, size, *shapes
        key = (*alike, ruled_out and job.ruled_out, job.reads, read)
    if opaque or attempt.hindered or not refusers - plugins <= NODE_LOCAL:
        return any_change, key
    if any(cycle.excluded for cycle in attempt.placed):
        return any_change, key
    possible: Collection[str] = cluster.nodes  # Some members may not have been tried.
    if len(shapes) == 1:
        possible = {name for cycle in cycles for name in _resolvable(cycle)} - ruled_out
    priority, need, evicts = first.priority, job.need, attempt.evicts_lower

    def hint(freed: Freed) -> bool:
        # Room that it could have taken by eviction is no news.
        nodes = [x for x in freed if x in possible and (not evicts or freed[x] >= priority)]
        if nodes and evicts and pods.any_below(priority):
            return True
        return _could_fit(stock, shapes, need, nodes, possible)

    return hint, key


def while_victims_leave(attempt: Attempt, cluster: Cluster, stock: Stock, pods: Pods) -> Hint:
    """Return the hint of a job whose room is kept: that room, or room that nobody claims."""
    job, shapes = attempt.job, attempt.shapes
    own = {each.room.node for each in job.members if each.room}

    def hint(freed: Freed) -> bool:
        if own.isdisjoint(map(cluster.node_of, pods.leaving)):
            return True
        claimed = {each.node for each in cluster.nominations.values()} - own
        nodes = [name for name in freed if name not in claimed]
        return _could_fit(stock, shapes, job.need, nodes, cluster.nodes)

    return hint


def _could_fit(
    stock: Stock, shapes: Shapes, need: int, freed: list[str], possible: Collection[str]
) -> bool:
    """Only a node-local refusal is sure to hold for the other jobs of the class too."""
    if not (freed and any(_passes_any(stock, pod, freed) for pod, _ in shapes.values())):
        return False
    return need == 1 or slots(stock, shapes, possible) >= need


def _passes_any(stock: Stock, pod: ApiObject, nodes: list[str]) -> bool:
    return sum(x.plugin in NODE_LOCAL for x in stock.refusals(pod, nodes).values()) < len(nodes)


def _resolvable(cycle: Cycle) -> Iterable[str]:
    yield from cycle.feasible
    yield from (name for name, x in cycle.rejections.items() if x.code == UNSCHEDULABLE)


def _rule_out(job: Job, cycle: Cycle, plugins: Collection[str]) -> None:
    """Add the nodes that plugins refused in this cycle to those that they refused before.

    A plugin is not asked about a node that is full, so one attempt shows only some of them.
    """
    version = cycle.cluster.kind_version("v1", "Node")
    before = job.ruled_out[1] if job.ruled_out[0] == version else frozenset()
    refused = (name for name, verdict in cycle.rejections.items() if verdict.plugin in plugins)
    job.ruled_out = version, before.union(refused, cycle.excluded)


def _by_uid(job: Job) -> object:
    return {each.pod.uid: each for each in job.members}


def _reports_reads(profile: Profile) -> bool:
    guests = (plugin.guest for plugin in profile.at("preFilter"))
    judges = (x for x in guests if not _JUDGE_PODS.isdisjoint(x.implemented or x.exports))
    return all("podreads" in guest.exports for guest in judges)


def _project(value: object, paths: Collection[Path]) -> Hashable:
    """Return the parts of a value that these paths name, or with no paths, all of it."""
    if isinstance(value, tuple):
        return tuple(_project(each, paths) for each in value)
    names = {path[0] for path in paths}
    if isinstance(value, Mapping):
        keys = names if names and None not in names else value
        return frozenset((key, value.get(key)) for key in keys)
    below = {name: [x[1:] for x in paths if x[0] == name and x[1:]] for name in names if name}
    parts = ((name, _project(getattr(value, name, None), rest)) for name, rest in below.items())
    return frozenset(parts) or value
