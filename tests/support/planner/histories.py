"""Generates histories. A history is a list of plain steps, each the name and arguments of a change.

A step names a pod by its first name, and applies to whichever pod has replaced that one. A step
that does not apply does nothing, so that any part of a history is a history too.
"""

import random
from itertools import count

from support.planner.arithmetic import POLICIES


def _weights(text):
    return {name: int(weight) for name, weight in (each.split("=") for each in text.split())}


_CHANGES = _weights(
    "job=30 delete=5 terminate=4 succeed=3 end=3 member=3 minimum=2 resize=3 report=4 select=2"
    " label=1 heartbeat=3 raises=2 node=4 drop=2 budget=3 quota=3 wait=10 rest=18 and=6"
    " lose=4"
)
SERVED_FAULTS = _weights(
    "kill=4 crash=1 fail_binds=2 stall=1 refuse=1 forbid=1 restart_scheduler=1"
)
REAL_FAULTS = _weights("kill=2 crash=1 restart_scheduler=1 select=0")
"""A real API server lets nobody change a pod's node selector."""
_HOOKS = "group", "pre_enqueue", "queue_key", "pre_filter", "evictable"


def policy_of(seed):
    """Every other history of strict queues has backfill."""
    return "backfill" if seed % 10 == 1 else list(POLICIES)[seed % 5]


def generate(seed, length=40, faults=()):
    """Return the name of a policy, and the steps. `faults` are the server's, by their weights."""
    name = policy_of(seed)
    draw, weights = random.Random(seed), _CHANGES | dict(faults)
    # Each history leaves some features out and dwells on one, so that no fault hides the others.
    for feature in "raises", "resize", "budget", "minimum", "drop", *faults:
        weights[feature] *= draw.random() < 0.6
    weights[
        draw.choice(["job", "job", "wait", "minimum", "resize", "member", "node", *faults])
    ] *= 4
    author = Author(draw, POLICIES[name], weights, unreadable=draw.random() < 0.15)
    steps = author.cluster(draw.randint(1, 4))
    steps += (author.job(filler=True) for _ in range(draw.randint(0, 3 * len(author.nodes))))
    return name, [*steps, *author.changes(length - len(steps)), ("rest",)]


class Author:
    """Draws steps, and remembers the nodes and jobs that they have made."""

    most_pods, most_nodes = 18, 4
    quota_unit = 1
    restarts_come_back = False
    """Otherwise a group that is to start again may never get new pods, and hold its room long."""

    def __init__(self, draw, policy, weights, unreadable):
        self.draw, self.policy, self.unreadable = draw, policy, unreadable
        self.weights = _CHANGES | weights | ({} if policy.quotas else {"quota": 0})
        self.weights |= {"expire": 12} if policy.backfills else {}
        self.teams = ["lab", "shop", "guest"] if policy.tiers or policy.quotas else ["default"]
        self.replaced = draw.choice([0.3, 0.9])
        self.topology, self._racks, self._restarting = draw.choice([0.1, 0.5]), {}, set()
        self.nodes, self.jobs, self.numbers = [], {}, count()

    def cluster(self, nodes):
        steps = [self.node(new=True) for _ in range(nodes)]
        steps += (self.quota(team) for team in self.teams if self.policy.quotas)
        return steps + [self.budget() for _ in self.teams if self.weights["budget"]]

    def changes(self, number):
        steps = []
        while len(steps) < number:
            (name,) = self.draw.choices(list(self.weights), list(self.weights.values()))
            if name == "job" and len(self.pods()) >= self.most_pods:
                name = "end"
            if step := self.step(name):
                steps.append(step)
        return steps

    def pods(self):
        return [pod for pods in self.jobs.values() for pod in pods]

    def step(self, name):
        choose, pods = self.draw.choice, self.pods()
        groups = [job for job, members in self.jobs.items() if members != [job]]
        lone = [job for job in self.jobs if job not in groups]
        match name:
            case "job" | "node" | "budget" | "quota":
                return getattr(self, name)()
            case "delete" | "terminate" if pods:
                pod = choose(pods)
                self.jobs[job := pod.partition("-")[0]].remove(pod)
                if not self.jobs[job]:
                    del self.jobs[job]
                return name, pod
            case "succeed" | "heartbeat" if pods:
                return name, choose(pods)
            case "end" if self.jobs:
                del self.jobs[job := choose(list(self.jobs))]
                return name, job
            case "member" if groups:
                self.jobs[job := choose(groups)].append(pod := f"{job}-m{next(self.numbers)}")
                return name, job, pod
            case "lose" if restarting := [x for x in groups if x in self._restarting]:
                return name, choose(self.jobs[choose(restarting)])
            case "minimum" if groups:
                return name, choose(groups), self.draw.randint(1, 4)
            case "resize" if lone:
                return name, choose(lone), self.draw.randint(1, 3)
            case "select" if self.jobs:
                return name, choose(list(self.jobs)), choose(["", "", "x", "y"])
            case "label" if lone:
                return name, choose(lone), choose(["", "db"])
            case "raises" if lone:
                return name, choose(lone), choose(["", "", "group", *_HOOKS])
            case "drop" if self.nodes:
                self.nodes.remove(node := choose(self.nodes))
                return name, node
            case "wait" | "stall" | "forbid":
                return name, choose([1, 3, 10, 29, 40])
            case "refuse" if self.nodes:
                return name, choose(self.nodes), choose([2, 10, 40])
            case "kill":
                return name, choose([0, 5, 40, 200]), choose([0, 0, 1, 2, 3, 4, 5, 6, 8])
            case "fail_binds":
                return name, choose([1, 1, 2])
            case "expire" | "rest" | "and" | "report" | "crash" | "restart_scheduler":
                return (name,)
        return None

    def node(self, new=False):
        draw = self.draw
        if new or not self.nodes or (len(self.nodes) < self.most_nodes and draw.random() < 0.5):
            self.nodes.append(name := f"n{next(self.numbers)}")
        else:
            name = draw.choice(self.nodes)
        racks = [f"r{number}" for number in range(max(self.most_nodes // 6, 2))]
        rack = self._racks.setdefault(name, draw.choice(racks) if draw.random() < 0.9 else "")
        cordoned = draw.random() < 0.1
        return "node", name, draw.choice([2, 2, 3, 4, 4]), draw.choice("xy"), cordoned, rack

    def budget(self):
        return "budget", self.draw.choice(self.teams), self.draw.choice([1, 1, 2, 3])

    def quota(self, team=None):
        least, most = (self.quota_unit * self.draw.choice(x) for x in ([0, 1, 2, 4], [4, 8, 99]))
        return "quota", team or self.draw.choice(self.teams), least, most

    def job(self, filler=False):
        draw, name = self.draw, f"j{next(self.numbers)}"

        def maybe(chance, *values):
            return draw.random() < chance and draw.choice(values)

        minimum = self.policy.groups and maybe(0.4, 1, 2, 2, 2, 2, 3, 3, 5)
        fields = {
            "cpu": draw.choice([1, 1, 1, 2, 2, 3, 4] if not minimum else [1, 1, 2]),
            "priority": draw.choice([0, 0, 1] if filler else [0, 1, 2, 3, 4, 5]),
            "team": self.teams[1:] and draw.choice(self.teams),
            "minimum": minimum,
            "members": minimum and max(minimum + draw.choice([-1, 0, 0, 0, 0, 1, 2]), 1),
            "queue": self.policy.queues and maybe(0.5, "q", "q", "r"),
            "pool": maybe(0.15, "x", "y"),
            "app": self.weights["budget"] and maybe(0.5, "db"),
            "never": maybe(0.12, True),
            "replaced": maybe(self.replaced, True),
            "grace": maybe(0.3, 1, 5),
        }
        if self.policy.backfills:
            fields |= {"queue": maybe(0.85, *"qqqqr"), "limit": maybe(0.9, 20, 100, 400, 400, 3000)}
            fields["priority"] *= draw.random() < 0.3
        if minimum:
            fields |= {"within": maybe(self.topology, True), "near": maybe(0.2, True)}
            fields["launcher"] = maybe(0.25, 1, 2, 3)
            fields["restart_after"] = not fields["queue"] and maybe(
                0.7 if fields["within"] else 0.1, 5, 20
            )
            fields["replaced"] |= self.restarts_come_back and bool(fields["restart_after"])
            self._restarting.update([name] * bool(fields["restart_after"]))
        if self.weights["raises"] and draw.random() < 0.12:
            hook = draw.choice(
                ["pre_filter", "pre_enqueue", "pre_bind", *(() if minimum else _HOOKS)]
            )
            # A strict queue's head blocks by design, and a refusal at PreBind cannot be foreseen.
            fields |= {"raises": hook, "queue": "", "never": fields["never"] or hook == "pre_bind"}
        elif self.unreadable and not minimum and draw.random() < 0.2:
            fields |= {"unreadable": True, "queue": ""}
        self.jobs[name] = [f"{name}-{x}" for x in range(fields["members"])] if minimum else [name]
        return "job", name, {key: value for key, value in fields.items() if value}
