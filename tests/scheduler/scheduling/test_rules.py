"""What must always hold of queues, groups and preemption, over random histories."""

from collections import Counter
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import NamedTuple

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from kubesched.testing import Cluster, Harness, make_node, make_pod

NODES = {"a": 2, "b": 3, "c": 4}
GRACE = 30


class Job(NamedTuple):
    name: str
    cpu: int
    priority: int
    minimum: int
    members: int
    queue: str | None
    preempts: bool


class History(RuleBasedStateMachine):
    plugin = Harness(Path(__file__).parent)

    def __init__(self):
        super().__init__()
        self.cluster = Cluster(self.plugin)
        self.cluster.add(*(make_node(x, allocatable={"cpu": cpu}) for x, cpu in NODES.items()))
        self.jobs, self.numbers = {}, count()
        self.damaged = set()
        """The groups of which the history itself has deleted a member."""

    def teardown(self):
        self.cluster.__exit__()

    def placed(self):
        """Return the node of each pod that runs and is not leaving."""
        found = self.cluster.settle().items()
        return {name: node for name, node in found if node and name not in self.cluster.evicted}

    def running(self):
        return Counter(self.jobs[name] for name in self.placed())

    def add(self, cpu, priority, minimum, spare, queue, preempts):
        job = Job(
            f"j{next(self.numbers)}", cpu, priority, minimum, minimum + spare, queue, preempts
        )
        hooks = {"group": f"Group({job.name!r}, {minimum})"} if job.members > 1 else {}
        hooks["strict_queue"] = repr(queue)
        policy = "PreemptLowerPriority" if preempts else "Never"
        spec = {"priority": priority, "preemptionPolicy": policy}
        for number in range(job.members):
            self.jobs[name := f"{job.name}-{number}"] = job
            self.cluster.add(make_pod(name, requests={"cpu": cpu}, annotations=hooks, spec=spec))
        return job

    JOB = {  # noqa: RUF012
        "cpu": st.integers(1, 3),
        "priority": st.integers(0, 3),
        "minimum": st.sampled_from([1, 1, 2, 3]),
        "spare": st.sampled_from([0, 0, 1]),
        "queue": st.sampled_from([None, None, "q"]),
        "preempts": st.sampled_from([True, True, False]),
    }

    @rule(**JOB)
    def a_job_arrives(self, **fields):
        self.add(**fields)

    @rule(**JOB)
    def a_job_arrives_on_a_quiet_cluster_and_evicts_only_to_run(self, **fields):
        self.everyone_leaves_and_no_room_stays_idle()
        before, pending = len(self.cluster.evicted), None in self.cluster.settle().values()
        job = self.add(**fields)
        self.cluster.advance(timedelta(days=1))
        victims = [self.jobs[name] for name in self.cluster.evicted[before:]]
        if victims and not pending:
            assert job.preempts
            assert self.running()[job] >= job.minimum
            assert all(victim.priority < job.priority for victim in victims)
        elif victims:  # Its evictions may have helped, or provoked, pods that waited already.
            assert max(each.priority for each in self.running()) > min(x.priority for x in victims)

    @precondition(lambda self: self.cluster.settle())
    @rule(data=st.data())
    def a_pod_is_deleted(self, data):
        name = data.draw(st.sampled_from(sorted(self.cluster.settle())))
        self.damaged.add(self.jobs[name])
        self.cluster.delete(name)

    @rule(seconds=st.sampled_from([1, GRACE - 1, GRACE]))
    def time_passes(self, seconds):
        self.cluster.advance(timedelta(seconds=seconds))

    @rule()
    def everyone_leaves_and_no_room_stays_idle(self):
        self.cluster.advance(timedelta(days=1))
        everyone, free = self.cluster.settle(), dict(NODES)
        assert not everyone.keys() & set(self.cluster.evicted)
        for name, node in self.placed().items():
            free[node] -= self.jobs[name].cpu
        waiting = Counter(self.jobs[name] for name, node in everyone.items() if not node)
        for job, pods in waiting.items():
            reason = self.cluster.reason(
                next(x for x in everyone if self.jobs[x] == job and not everyone[x])
            )
            assert "room is kept" not in reason
            need = max(job.minimum - self.running()[job], 1)
            if pods >= need and not reason.startswith("behind"):
                assert sum(room // job.cpu for room in free.values()) < need, reason

    @invariant()
    def no_node_is_over_full(self):
        used = Counter()
        for name, node in self.cluster.settle().items():
            used[node] += self.jobs[name].cpu
        assert all(used[node] <= cpu for node, cpu in NODES.items())

    @invariant()
    def a_group_runs_at_its_minimum_or_not_at_all(self):
        assert all(n >= job.minimum for job, n in self.running().items() if job not in self.damaged)

    @invariant()
    def nobody_is_evicted_twice(self):
        assert len(set(self.cluster.evicted)) == len(self.cluster.evicted)


TestHistory = History.TestCase
TestHistory.settings = settings(max_examples=settings().max_examples // 3, stateful_step_count=25)
