"""Queueing hints: which changes could help a failed job, and which jobs would fail with it.

A node-local filter's verdict lasts until that node changes. The verdict of a *steady* plugin, which
has no way to learn of other pods, lasts until any node's own object changes. Any other filter or
plugin may read the whole cluster, so any change could help a job that one of them refused. Such a
job shares its class with the jobs that are equal in every field that the plugin has read.
"""

import math
from collections.abc import Collection, Hashable, Iterable

from kubesched_host.records import UNSCHEDULABLE
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cycle import Cycle, Profile
from kubesched_scheduler.scheduling._attempt import Attempt
from kubesched_scheduler.scheduling._kinds import Capacity, project
from kubesched_scheduler.scheduling._pods import Pods
from kubesched_scheduler.scheduling._queue import Freed, Hint, Job
from kubesched_scheduler.scheduling._topology import Domain
from kubesched_scheduler.stock import NODE_LOCAL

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


def after_refusal(attempt: Attempt, scopes: list[Domain], pods: Pods) -> tuple[Hint, Hashable]:
    """Return the hint of a job that has failed, and the key of its class if it has one."""
    job, cycles = attempt.job, attempt.failed
    if not cycles:  # A mere count has shown that there is no room.
        counted = _Fits(attempt, scopes)
        return lambda freed: counted([*freed.keys() & counted.scope_of]), _key(attempt, pods, False)
    first, cluster = job.members[0], cycles[0].cluster
    if any(cycle.feasible or cycle.failures for cycle in attempt.failed):
        return any_change, None
    plugins = {plugin.name for plugin in first.ours.at("preFilter")}
    opaque = attempt.plugin_searched or (attempt.by_plugin and not is_steady(first.ours))
    if opaque:
        if not _reports_reads(first.ours):
            return any_change, None
        job.reads |= attempt.reads
    elif attempt.by_plugin:
        _rule_out(job, attempt.failed[-1], plugins)
    version, ruled_out = job.ruled_out
    if ruled_out and version != cluster.kind_version("v1", "Node"):
        ruled_out = frozenset()
    key = _key(attempt, pods, bool(ruled_out))
    if opaque or attempt.hindered or not attempt.refusers - plugins <= NODE_LOCAL:
        return any_change, key
    if key and not attempt.within:  # Otherwise some nodes may not have been tried.
        nodes = {name for cycle in cycles for name in _resolvable(cycle)} - ruled_out
        scopes = [Domain([*nodes])] if not attempt.near else scopes
    fits = _Fits(attempt, scopes)
    priority, evicts = first.priority, attempt.evicts_lower
    least = priority if evicts and not attempt.foreign else -math.inf

    def hint(freed: Freed) -> bool:
        # Room that it could have taken by eviction is no news.
        nodes = [x for x in freed if x in fits.scope_of and freed[x] >= least]
        return bool(nodes) and ((evicts and pods.any_below(priority)) or fits(nodes))

    return hint, key


def _key(attempt: Attempt, pods: Pods, is_ruled_out: bool) -> Hashable:
    job, first = attempt.job, attempt.job.members[0]
    shapes = {attempt.stock.shape(each.pod) for each in job.members}
    if len(shapes) > 1:
        return None
    read = job.reads and tuple(project(each.pod.view, job.reads) for each in job.members)
    # Other members decide a group's domain, and are never its victims.
    others = first.group and len(pods.members[first.group]) > len(job.members)
    form = job.need, len(job.members), *attempt.within, others and first.group
    alike = id(first.profile), first.priority, first.may_preempt, form, *shapes
    return *alike, is_ruled_out and job.ruled_out, job.reads, read


def while_victims_leave(attempt: Attempt, scopes: list[Domain], pods: Pods) -> Hint:
    """Return the hint of a job whose room is kept: that room, or room that nobody claims."""
    cluster, fits = attempt.failed[-1].cluster, _Fits(attempt, scopes)
    own = {each.room.node for each in attempt.job.members if each.room}

    def hint(freed: Freed) -> bool:
        if own.isdisjoint(map(cluster.node_of, pods.leaving)):
            return True
        claimed = {each.node for each in cluster.nominations.values()} - own
        return fits([name for name in freed if name in fits.scope_of and name not in claimed])

    return hint


class _Fits:
    """Says whether a job may fit, now that some nodes have gained room."""

    def __init__(self, attempt: Attempt, scopes: list[Domain]) -> None:
        self._stock, self._kinds, self._need = attempt.stock, attempt.kinds, attempt.job.need
        self._counted = attempt.stock if attempt.counts_room else None
        self._scopes = [each.nodes or [] for each in scopes]
        self.scope_of = {name: at for at, nodes in enumerate(self._scopes) for name in nodes}

    def __call__(self, freed: list[str]) -> bool:
        """Only a node-local refusal is sure to hold for the other jobs of the class too."""
        if not (freed and any(self._passes_any(x.pod, freed) for x in self._kinds)):
            return False
        scopes = (self._scopes[at] for at in {self.scope_of[name] for name in freed})
        return self._need == 1 or any(
            Capacity(self._kinds, self._counted, nodes).members(nodes) >= self._need
            for nodes in scopes
        )

    def _passes_any(self, pod: ApiObject, nodes: list[str]) -> bool:
        if self._counted and not any(self._counted.slots(pod, nodes, empty=False).values()):
            return False  # That is far quicker to find out.
        refusals = self._stock.refusals(pod, nodes).values()
        return sum(each.plugin in NODE_LOCAL for each in refusals) < len(nodes)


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


def _reports_reads(profile: Profile) -> bool:
    guests = (plugin.guest for plugin in profile.at("preFilter"))
    judges = (x for x in guests if not _JUDGE_PODS.isdisjoint(x.implemented or x.exports))
    return all("podreads" in guest.exports for guest in judges)
