"""What must always hold. Each check reports only what is surely a fault.

Where the world cannot show what the planner knew, such as which room it kept for whom at the
moment of a plan, a check assumes whatever excuses the planner.
"""

import copy
import re
from collections import Counter, defaultdict
from typing import NamedTuple

from support.planner.arithmetic import Job, Snapshot, subsets
from support.planner.backfill import Timetable
from support.planner.offline import Offline
from support.planner.world import Watcher, World

RULES = {
    0: "The planner survives, and overfills no node",
    1: "Nobody is stranded",
    2: "Nobody is evicted in vain",
    3: "Evictions end",
    4: "Groups are whole",
    5: "A budget is broken only when no other plan exists",
    6: "One pod harms only itself",
    7: "Waiting is cheap",
    8: "The reason is true",
    9: "Backfill delays no head",
}
_RESTART_ROOM_LASTS = 30 + 660
_NO_ROOM = r"Insufficient cpu|didn't match Pod's node|were unschedulable|no nodes available"
_PASSING = r"room is kept|about to try again|waiting for its turn|0/0 nodes|not yet reached"
_PASSING += r"|to start again|until its group has reached|avoided for now"
"""Reasons that cannot be true of a cluster at rest."""


class Violation(NamedTuple):
    rule: int
    what: str

    def __str__(self):
        return f"rule {self.rule} ({RULES[self.rule]}): {self.what}"


def names(pods):
    return ", ".join(pod.name for pod in pods) or "nobody"


class Judge(Watcher):
    """Judges each plan and start as it happens. Call `at_rest` whenever the world is at rest."""

    def __init__(self, world, policy):
        self.world, self.policy, world.watcher = world, policy, self
        self.violations = []
        self.seen = Counter()
        """How often each thing that the rules are about has happened."""
        self._touched = set()
        """The groups of which the planner has started or evicted a member."""

    def planned(self, plan):
        now = Snapshot(self.world, self.policy)
        self.seen["plans"] += 1
        self.seen["plans for groups"] += bool(plan.preemptor and plan.preemptor.group)
        self.seen["plans that evict from groups"] += any(pod.group for pod in plan.victims)
        self.seen["plans that break budgets"] += bool(now.broken_by(plan.victims))
        pods = plan.victims + [plan.preemptor] * bool(plan.preemptor)
        checks = _in_vain, _splits_a_group, _breaks_a_budget
        if plan.preemptor and plan.preemptor.group == plan.victims[0].group != "":
            self.seen["restarts"] += 1
            checks = _restarts_in_vain, _splits_a_group
        self.seen["plans within a rack"] += bool(plan.preemptor and plan.preemptor.within)
        for check in checks if self.world.unsure.isdisjoint(x.group for x in pods) else ():
            self.violations += check(now, plan)
        if _restarts_in_vain in checks:
            doubts = self.world.doubts  # Room is kept for pods that the world does not have yet.
            doubts[None] = max(doubts[None], self.world.now + _RESTART_ROOM_LASTS)

    def chosen(self, placed, promised, known):
        now = Snapshot(self.world, self.policy)
        table, pods = Timetable(now, promised, known), [pod for pod, _ in placed]
        unsure = {pod.group for pod, _ in promised} - {""} | self.world.unsure
        sure = all(x.pod.group not in unsure and all(map(known, x.members)) for x in now.jobs())
        if not (pods and sure and (own := table.head_of(now.job_of(pods[0])))):
            return
        self.seen["jobs that overtake"] += 1
        self.seen["groups that overtake"] += len(pods) > 1
        self.seen["jobs that overtake a group"] += own.need > 1
        for head in () if self.world.in_doubt(*self.world.pods.values()) else table.heads.values():
            if table.harms(head, placed, surely=True):
                self.violations.append(Violation(9, f"{names(pods)} delays {head.pod.name}"))

    def bound(self, pods):
        world = self.world
        failed, world.failed_binds = world.failed_binds, set()
        if not pods:
            return
        now = Snapshot(world, self.policy)
        excused = {"", *failed, *world.damaged, *world.unsure}
        excused.update(pod.group for pod in pods if not pod.running)
        for group in sorted({pod.group for pod in pods} - excused):
            if set(pods) >= set(now.runners(group)) and now.standing(group) < now.minimum(group):
                self.violations.append(Violation(4, f"{group} started in part: {names(pods)}"))
        for node in filter(None, map(world.nodes.get, {pod.node for pod in pods})):
            if sum(pod.takes for pod in world.on(node.name) if not pod.succeeded) > node.cpu:
                self.violations.append(Violation(0, f"{node.name} is overfull"))

    def started(self, pod):
        self.seen["starts"] += 1
        self._touched.add(pod.group)
        if pod.within:
            self.seen["starts within a rack"] += 1
            now = Snapshot(self.world, self.policy)
            racks = now.racks_of(members := now.runners(pod.group))
            if len(racks) > 1 or "" in racks:
                self.violations.append(Violation(4, f"{names(members)} do not share a rack"))

    def evicted(self, pod, preemptor=None):
        self.seen["evictions"] += 1
        self._touched.add(pod.group)
        restarts = pod.restart_after and preemptor and preemptor.group == pod.group
        if preemptor and not (restarts or self.policy.may_evict(preemptor, pod)):
            self.violations.append(Violation(2, f"{preemptor.name} may not evict {pod.name}"))

    def at_rest(self, planner):
        """Return what is wrong now."""
        now = Snapshot(self.world, self.policy)
        jobs = now.jobs()
        self.seen["rests"] += 1
        self.seen["jobs that wait at rest"] += len(jobs)
        found = [*_stranded(now, jobs), *self._left_split(now), *_stale_marks(now)]
        return found or list(_false_reasons(now, jobs, planner))

    def _left_split(self, now):
        damaged = self.world.damaged
        for group in sorted((self._touched | damaged) - {""}):
            if not now.runners(group) or now.standing(group) >= now.minimum(group):
                self._touched.discard(group)
                damaged.discard(group)
            elif group not in damaged and group not in self.world.unsure:
                yield Violation(4, f"the planner left only {names(now.runners(group))} of {group}")


# Rules 1 and 6


def _stranded(now, jobs):
    world, policy = now.world, now.policy
    what = next(filter(None, (_could_start(now, job, jobs) for job in jobs)), "")
    if not what and policy.quotas and jobs:  # Who may reclaim what is the example's own affair.
        what = _fresh_scheduler(now, faulty=False)
    if what:
        harmed = any(pod.faulty for pod in world.pods.values()) and not _fresh_scheduler(now)
        yield Violation(6 if harmed else 1, what)


def _could_start(now, job, jobs):
    if not job.complete or now.is_faulty(job):
        return ""
    if _ahead_of(now, job, jobs):
        sure = now.policy.backfills and not any(now.is_faulty(x) for x in jobs if x.pod.queue)
        may = sure and now.fits(job) and Timetable(now).may_overtake(job)
        return f"{job.pod.name} waits, and could overtake" if may else ""
    if not now.within_quota(job):
        return ""
    said = job.pod.message and f" with {job.pod.message!r}"
    if now.fits(job):
        return f"{job.pod.name} waits{said}, and fits"
    if now.fits(job, victims := now.evictable(job.pod)):
        return f"{job.pod.name} waits{said}, and would fit without {names(victims[:12])}"
    whole = now.restart_of(job)
    if whole and now.within_quota(whole) and now.fits(whole, now.runners(job.pod.group)):
        return f"{job.pod.name} waits{said}, and its group would fit if it started again"
    return ""


def _ahead_of(now, job, jobs):
    if not now.policy.backfills or any(now.is_faulty(each) for each in jobs if each.pod.queue):
        ahead = (x for x in jobs if x.pod.queue == job.pod.queue != "" and x.pod is not job.pod)
        return list(ahead) if now.policy.backfills else now.ahead_of(job, jobs)
    # A real API server's creation times have whole seconds, so several jobs may be the first.
    head = Timetable(now).heads.get(job.pod.queue)
    first = [x for x in jobs if head and (x.pod.queue, x.rank) == (head.pod.queue, head.rank)]
    return [x for x in first if x.complete and x.pod is not job.pod and x.rank <= job.rank]


def _fresh_scheduler(now, faulty=True):
    """Return what a new scheduler does on a copy of the world, with or without the faulty pods."""
    twin = World()
    twin.now = now.world.now
    left_out = {x for job in now.jobs() if now.is_faulty(job) for x in job.members}
    for thing in now.world:
        if faulty or not (thing in left_out or getattr(thing, "unreadable", False)):
            each = twin.tables[type(thing)][thing.name] = copy.copy(thing)
            twin.changes[each] = True
    for pod in twin.pods.values():
        pod.nominated, pod.conditions, pod.replaced = "", {}, False
    try:
        with Offline(twin, now.policy.plugin) as fresh:
            fresh.settle()
    except ValueError:  # It cannot read a pod, which its own histories report.
        return ""
    if started := sorted(set(twin.running()) - set(now.world.running())):
        return f"a fresh scheduler starts {', '.join(started)}"
    return f"a fresh scheduler evicts {', '.join(twin.evicted)}" if twin.evicted else ""


# Rules 2, 4 and 5


def _others_room(plan, job):
    return [(x, node) for x, node in plan.kept if x not in job.members or x in plan.promised]


def _is_free_to_choose(now, plan, job):
    """Return whether the job may surely take any node on which it fits."""
    kept = _others_room(plan, job)
    begun = any(pod in plan.promised for pod in now.groups.get(job.pod.group, ()))
    return not (begun or now.world.in_doubt(*job.members)) and now.within_quota(job, kept)


def _in_vain(now, plan):
    pod, victims = plan.preemptor, plan.victims
    if pod is None:
        whole = [x for x in victims if now.standing(x.group) >= now.minimum(x.group)]
        if whole:
            yield Violation(2, f"{names(whole)} went for nobody, from a group that was whole")
        return
    job, went = now.job_of(pod), f"{names(victims)} went for {pod.name}"
    # Members that held room at the time may have begun the run, so that this one came alone.
    least = Job([pod], 1) if plan.promised.intersection(job.members) else job
    if spared := [x for x in victims if not now.policy.may_evict(pod, x)]:
        yield Violation(2, f"{went}, which may not evict {names(spared)}")
    elif not now.fits(least, victims):
        yield Violation(2, f"{went}, which does not then fit")
    elif _is_free_to_choose(now, plan, job):
        units = defaultdict(list)
        for each in victims:
            units[each.group or each].append(each)
        kept = _others_room(plan, job)
        for back in (x for unit in units.values() for x in subsets(unit) if x):
            rest = [each for each in victims if each not in back]
            if not now.split_by(rest) and now.fits(job, rest, kept, largest=True):
                yield Violation(2, f"{went}, which also fits if {names(back)} stays")
                return


def _restarts_in_vain(now, plan):
    job = now.job_of(plan.preemptor)
    whole, went = now.restart_of(job), f"{names(plan.victims)} went to start again"
    if not whole:
        yield Violation(2, f"{went}, before {job.pod.name} had waited as a replacement")
    elif not now.fits(whole, plan.victims):
        yield Violation(2, f"{went}, and the group does not then fit")
    elif _is_free_to_choose(now, plan, job) and now.fits(job, kept=_others_room(plan, job)):
        yield Violation(2, f"{went}, though {job.pod.name} fits")


def _splits_a_group(now, plan):
    for group in now.split_by(plan.victims):
        yield Violation(4, f"evicting {names(plan.victims)} leaves {group} below its minimum")


def _breaks_a_budget(now, plan):
    broken = now.broken_by(plan.victims, also_healthy=plan.promised)
    if broken and plan.preemptor:
        job = now.job_of(plan.preemptor)
        unsure = {pod.group for pod in plan.promised} - {""}
        other = now.sparing_plan(job, _others_room(plan, job), unsure)
        if other is not None and _is_free_to_choose(now, plan, job):
            went = f"{names(plan.victims)} went for {job.pod.name}, which breaks {broken[0]}"
            yield Violation(5, f"{went}; evicting {names(other)} breaks nothing")


# Rule 3 is `Executor.rest`, which raises Restless. Rule 7:


def wasted_work(now, tried, hopeless, useless):
    """Judge the pods that were `tried` at the instant of one change to a world at rest.

    `hopeless` are the pods that the change did not concern, and that would not fit the cluster if
    it were empty. `useless` are the pods that the change could not help for any other reason.
    """
    for pods, why in (hopeless, "would not fit an empty cluster"), (useless, "gained nothing"):
        if wasted := [x for x in pods if x.name in tried and not now.is_faulty(now.job_of(x))]:
            yield Violation(7, f"{names(wasted)} {why}, and was tried again")
            return


def unhindered_pods(now):
    """Any change retries a job whose search for victims had to pass over a pod.

    A job that would overtake has its head tried, at the head's moment.
    """
    if any(pod.raises for pod in now.running):
        return []
    waiting = (pod for pod in now.world.pods.values() if pod.pending)
    waiting = (pod for pod in waiting if not (pod.queue and now.policy.backfills))
    return [pod for pod in waiting if not (pod.restart_after or now.runners(pod.group))]


def hopeless_pods(now):
    """The head of a strict queue changes, and a quota's refusal ends, with no new node."""
    if now.policy.quotas:
        return []
    jobs = (x for x in now.jobs() if not (x.pod.queue or now.standing(x.pod.group)))
    equal = (job for job in jobs if len({pod.cpu for pod in job.members}) == 1)
    # A group with a topology is tried on some nodes only, and knows just the size of the others.
    cordoned = any(node.cordoned for node in now.world.nodes.values())
    equal = (x for x in equal if not ((x.pod.within or x.pod.near) and (x.pod.pool or cordoned)))
    return [
        x for job in equal if job.complete and not now.fits_when_empty(job) for x in job.members
    ]


# Rule 8


def _stale_marks(now):
    if marked := [pod for pod in now.running if pod.marked]:
        yield Violation(8, f"{names(marked)} runs on, marked as a victim")


def _false_reasons(now, jobs, planner):
    for job in jobs:
        for pod in () if now.is_faulty(job) else job.members:
            if problem := _untruth(now, job, jobs, reason := planner.reason(pod)):
                yield Violation(8, f"{pod.name} says {reason!r}, but {problem}")
                return


def _untruth(now, job, jobs, reason):
    """Several things may hold a pod back. Its reason must name one, and nothing that does not."""
    group = job.pod.group
    claims = {}
    if found := re.search(_PASSING, reason):
        claims[f"that has passed: {found[0]}"] = False
    if found := re.search(r"(\d+) of (\d+) members exist", reason):
        there = now.standing(group) + len(job.members), now.minimum(group)
        true = not job.complete and there == tuple(map(int, found.groups()))
        claims[f"{there[0]} of {there[1]} exist"] = true
    if found := re.search(r"behind (\S+|other jobs) in queue", reason):
        ahead = _ahead_of(now, job, jobs) if job.complete else []
        named = {name for each in ahead for name in (each.pod.name, each.pod.group)}
        named |= {"other jobs"} if ahead else set()
        claims[f"it is behind {names(each.pod for each in ahead)}"] = found[1] in named
    if re.search(r"even an empty cluster has room for only \d+", reason):
        claims["an empty cluster has room"] = not now.fits_when_empty(job)
    if "no node has the label rack" in reason:
        claims["a node has"] = not any(node.rack for node in now.world.nodes.values())
    if "exceed its maximum" in reason:
        claims["it is within its quota"] = not now.within_quota(job)
    # The scheduler counts the nodes that it refuses, beside those that the planner does.
    if re.search(_NO_ROOM, reason) and not claims:
        claims["there is room"] = not now.fits(job)
    false = (problem for problem, true in claims.items() if not true)
    return next(false, "" if claims else "that names no cause")
