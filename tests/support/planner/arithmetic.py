"""What could be done on a world, worked out by counting and brute force.

Nothing here uses the planner. A group's pending members are equal, so how many fit is a sum.
"""

from collections import Counter, defaultdict
from itertools import chain, combinations, product
from typing import NamedTuple

from support.planner import policies


class Policy(NamedTuple):
    """A plugin, and what the checks know of it."""

    plugin: type
    groups: bool = True
    queues: bool = False
    tiers: bool = False
    quotas: bool = False

    def surely_evicts(self, pod, victim):
        """Under quotas a pod may evict more, depending on what each team uses."""
        if pod.never or victim.unreadable or (self.groups and victim.raises == "group"):
            return False
        return self.may_evict(pod, victim) and (pod.team == victim.team or not self.quotas)

    def may_evict(self, pod, victim):
        if pod.never or (pod.group and pod.group == victim.group):
            return False
        if pod.team != victim.team and self.quotas:
            return True
        ours, theirs = (policies.TIERS[each.team] * self.tiers for each in (pod, victim))
        return (theirs, victim.priority) < (ours, pod.priority)


POLICIES = {
    "gangs": Policy(policies.Gangs),
    "queues": Policy(policies.Queues, queues=True),
    "tiers": Policy(policies.Tiers, tiers=True),
    "quotas": Policy(policies.Quotas, groups=False, quotas=True),
    "quota_gangs": Policy(policies.QuotaGangs, quotas=True),
}


class Job(NamedTuple):
    """One pending pod, or the pending members of a group that is below its minimum."""

    members: list
    need: int
    partly_running: bool = False

    @property
    def pod(self):
        return self.members[0]

    @property
    def complete(self):
        return len(self.members) >= self.need

    @property
    def rank(self):
        return not self.partly_running, -self.pod.priority, self.pod.created


def subsets(things):
    return chain.from_iterable(combinations(things, size) for size in range(len(things) + 1))


class Snapshot:
    """A world at one moment. The victims of plans under way count as gone."""

    def __init__(self, world, policy):
        self.world, self.policy = world, policy
        self.running = [x for x in world.pods.values() if x.running and x not in world.doomed]
        self.groups = defaultdict(list)
        for pod in world.pods.values():
            if pod.group and not pod.leaves and pod not in world.doomed:
                self.groups[pod.group].append(pod)
        self._used = Counter()
        for pod in self.running:
            self._used[pod.node] += pod.takes

    def standing(self, group):
        """Return how many members count towards the minimum."""
        return sum(not pod.pending for pod in self.groups[group])

    def runners(self, group):
        return [pod for pod in self.groups[group] if pod.running]

    def minimum(self, group):
        return max((pod.minimum for pod in self.groups[group]), default=0)

    def job_of(self, pod):
        need = self.minimum(pod.group) - self.standing(pod.group) if pod.group else 0
        if need <= 0:
            return Job([pod], 1)
        members = sorted((x for x in self.groups[pod.group] if x.pending), key=lambda x: x.created)
        return Job(members, need, bool(self.runners(pod.group)))

    def jobs(self):
        found = (self.job_of(pod) for pod in self.world.pods.values() if pod.pending)
        return list({job.pod: job for job in found}.values())

    def is_faulty(self, job):
        return any(pod.faulty for pod in (*job.members, *self.groups.get(job.pod.group, ())))

    def ahead_of(self, job, jobs):
        """Return the jobs that may be first in this job's strict queue, in its place."""
        if not (self.policy.queues and job.pod.queue):
            return []
        queue = [x for x in jobs if x.pod.queue == job.pod.queue and x.complete]
        first = min(each.rank for each in queue)
        return [each for each in queue if each.rank == first and each.pod is not job.pod]

    def nodes_for(self, pod):
        nodes = self.world.nodes.values()
        return [node for node in nodes if not node.cordoned and pod.pool in ("", node.pool)]

    def places(self, pod, without=(), kept=()):
        """Return how many such pods fit without these victims, and beside this kept room."""
        used = self._used.copy()
        for each in without:
            used[each.node] -= each.takes
        for each, node in kept:
            used[node] += each.takes
        return sum(max(x.cpu - used[x.name], 0) // pod.cpu for x in self.nodes_for(pod))

    def places_when_empty(self, pod):
        return sum(node.cpu // pod.cpu for node in self.nodes_for(pod))

    def within_quota(self, job, kept=()):
        """Count leaving pods too, so that True is sure."""
        quota = self.world.quotas.get(job.pod.team) if self.policy.quotas else None
        if quota is None:
            return True
        holders = [x for x in self.world.pods.values() if x.node and not x.succeeded]
        used = sum(x.takes for x in (*holders, *(x for x, _ in kept)) if x.team == quota.name)
        return used + job.need * job.pod.cpu <= quota.most

    def split_by(self, victims):
        """Return the groups that these evictions would leave running below their minimum."""
        lost = Counter(pod.group for pod in victims if pod.group)
        return [
            group
            for group, number in lost.items()
            if number < len(self.runners(group))
            and self.standing(group) - number < self.minimum(group)
        ]

    def broken_by(self, victims, also_healthy=()):
        """Return the budgets that these evictions would break."""
        return [
            budget.name
            for budget in self.world.budgets.values()
            if (lost := sum(map(budget.covers, victims)))
            and sum(map(budget.covers, (*self.running, *also_healthy))) - lost
            < budget.min_available
        ]

    def evictable(self, pod):
        """Return the pods that this pod may surely evict, all at once."""
        found = [each for each in self.running if self.policy.surely_evicts(pod, each)]
        split = self.split_by(found)
        return [each for each in found if each.group not in split]

    def sparing_plan(self, job, kept, unsure):
        """Return victims that make room and break no budget, or None.

        It leaves out the groups in `unsure`.
        """
        free, choices, groups = [], [], defaultdict(list)
        for pod in (each for each in self.evictable(job.pod) if each.group not in unsure):
            if pod.group:
                groups[pod.group].append(pod)
            elif pod.app:
                choices.append([(), (pod,)])
            else:
                free.append(pod)
        choices += ([x for x in subsets(pods) if not self.split_by(x)] for pods in groups.values())
        for chosen in product(*choices):
            victims = [*free, *chain.from_iterable(chosen)]
            if not self.broken_by(victims) and self.places(job.pod, victims, kept) >= job.need:
                return victims
        return None
