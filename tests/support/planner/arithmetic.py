"""What could be done on a world, worked out by counting and brute force.

Nothing here uses the planner.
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
    backfills: bool = False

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
    "backfill": Policy(policies.Backfill, queues=True, backfills=True),
}


class Job(NamedTuple):
    """One pending pod, or the pending members of a group that is about to begin a run."""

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


def packs(sizes, free):
    """Return whether pods of these sizes fit into nodes with this much room."""
    if len(set(sizes)) <= 1:
        return not sizes or sum(room // sizes[0] for room in free) >= len(sizes)
    rest = list(sizes)
    rest.remove(size := min(sizes, key=sizes.count))
    places = {room: at for at, room in enumerate(free) if room >= size}
    return any(packs(rest, [*free[:x], room - size, *free[x + 1 :]]) for room, x in places.items())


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
        return len(self.runners(group)) + self.successes(group)

    def successes(self, group):
        """Those that ended before any live member came were an earlier run, if they are enough."""
        done = [pod for pod in self.groups[group] if pod.succeeded]
        oldest = min((int(x.created) for x in self.groups[group] if not x.succeeded), default=0)
        earlier = sum(int(max(pod.created, pod.started)) <= oldest for pod in done)
        return len(done) - (earlier if earlier >= self.minimum(group) else 0)

    def runners(self, group):
        return [pod for pod in self.groups[group] if pod.running]

    def minimum(self, group):
        return max((pod.minimum for pod in self.groups[group]), default=0)

    def job_of(self, pod):
        need = self.minimum(pod.group) - self.standing(pod.group) if pod.group else 0
        if need <= 0 or self.runners(pod.group):
            return Job([pod], 1, partly_running=need > 0)
        members = sorted((x for x in self.groups[pod.group] if x.pending), key=lambda x: x.created)
        return Job(members, need)

    def restart_of(self, job):
        """Return the whole group as one job, if this replacement has waited its `restart_after`."""
        pod = job.pod
        if job.partly_running and 0 < pod.restart_after <= self.world.now - pod.created:
            members = [each for each in self.groups[pod.group] if not each.succeeded]
            return Job(members, self.minimum(pod.group) - self.successes(pod.group))
        return None

    def jobs(self):
        found = (self.job_of(pod) for pod in self.world.pods.values() if pod.pending)
        return list({job.pod: job for job in found}.values())

    def is_faulty(self, job):
        if job.pod.group in self.world.unsure:
            return True
        return any(pod.faulty for pod in (*job.members, *self.groups.get(job.pod.group, ())))

    def ahead_of(self, job, jobs):
        """Return the jobs that may be first in this job's strict queue, in its place."""
        if not (self.policy.queues and job.pod.queue):
            return []
        queue = [x for x in jobs if x.pod.queue == job.pod.queue and x.complete]
        first = min(each.rank for each in queue)
        return [each for each in queue if each.rank == first and each.pod is not job.pod]

    def racks_of(self, pods):
        return {self.world.nodes[pod.node].rack for pod in pods if pod.node in self.world.nodes}

    def domains(self, pod, without):
        """Return the sets of nodes that a pod's job may take."""
        nodes = [
            x for x in self.world.nodes.values() if not x.cordoned and pod.pool in ("", x.pool)
        ]
        if not pod.within:
            return [nodes]
        taken = self.racks_of(x for x in self.runners(pod.group) if x not in without)
        racks = (taken or {node.rack for node in nodes}) - {""}
        return [[node for node in nodes if node.rack == rack] for rack in racks]

    def fits(self, job, without=(), kept=(), largest=False):
        """Return whether a job fits without these victims, and beside this kept room.

        If it has members to spare, the smallest are placed, or else the `largest`.
        """
        used = self._used.copy()
        for each in without:
            used[each.node] -= each.takes
        for each, node in kept:
            used[node] += each.takes
        sizes = sorted((pod.cpu for pod in job.members), reverse=largest)[: job.need]
        return job.complete and any(
            packs(sizes, [max(node.cpu - used[node.name], 0) for node in nodes])
            for nodes in self.domains(job.pod, without)
        )

    def fits_when_empty(self, job):
        return self.fits(job, self.running)

    def within_quota(self, job, kept=()):
        """Count leaving pods too, so that True is sure."""
        quota = self.world.quotas.get(job.pod.team) if self.policy.quotas else None
        if quota is None:
            return True
        holders = [x for x in self.world.pods.values() if x.node and not x.succeeded]
        if any(pod.unreadable and pod.team == quota.name for pod in holders):
            return False
        used = sum(x.takes for x in (*holders, *(x for x, _ in kept)) if x.team == quota.name)
        return used + sum(sorted(pod.cpu for pod in job.members)[-job.need :]) <= quota.most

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
            if not self.broken_by(victims) and self.fits(job, victims, kept, largest=True):
                return victims
        return None
