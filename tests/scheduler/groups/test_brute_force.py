"""The search for an arrangement, against trying every order of members on every node."""

import random
from typing import NamedTuple

import pytest

from kubesched.testing import Cluster
from support.grouped import GRACE, HOST, affinity, node, pod

CASES, LOW, OURS, HIGH = 40, 0, 5, 9
FILTERS = {
    "elsewhere": "node_info.node.metadata.name != 'n0'",
    "uncrowded": "len(node_info.pods) < 2",
}


class Node(NamedTuple):
    name: str
    cpu: int
    gpu: int
    labels: dict


class Pod(NamedTuple):
    name: str
    cpu: int
    gpu: int = 0
    priority: int = OURS
    role: str = ""
    near: tuple | None = None
    apart: tuple | None = None
    filter: str = ""
    spread: tuple | None = None


class Case:
    def __init__(self, seed, preempts):
        draw = random.Random(seed)
        self.nodes, self.others = [], []
        for name in (f"n{n}" for n in range(draw.randint(2, 4))):
            labels = {"rack": draw.choice("xy")} if draw.random() < 0.9 else {}
            self.nodes.append(Node(name, draw.randint(2, 5), draw.choice([0, 2, 2]), labels))
            free = self.nodes[-1].cpu
            while free and draw.random() < (0.7 if preempts else 0.25):
                priority = draw.choice([LOW, LOW, LOW + 1, HIGH]) if preempts else HIGH
                other = Pod(f"other-{len(self.others)}", draw.randint(1, min(free, 2)), 0, priority)
                self.others.append((other, self.nodes[-1]))
                free -= other.cpu
        roles = draw.choice(["a", "aa", "ab", "ab", "aab", "abc"])

        def term(odds):
            found = draw.choice(roles), draw.choice([HOST, "rack"])
            return found if draw.random() < odds else None

        def kind(role):
            size = draw.randint(1, 3), draw.choice([0, 0, 1])
            rules = term(0.25), term(0.2), draw.choice(["", "", "", "", *FILTERS]), term(0.1)
            return Pod("", *size, OURS, role, *rules)

        kinds = [kind(role) for role in roles]
        self.members = [
            draw.choice(kinds)._replace(name=f"m{n}") for n in range(draw.randint(2, 5))
        ]
        self.minimum = max(2, len(self.members) - draw.choice([0, 0, 1, 2]))
        self.within = draw.choice([None, None, "rack"])
        self.near = draw.choice([[], [], [], ["rack"], [HOST, "rack"]])

    def __repr__(self):
        return "\n".join(f"{name}: {value}" for name, value in vars(self).items())

    def objects(self):
        yield from (node(x.name, x.cpu, x.gpu, **x.labels) for x in self.nodes)
        yield from (pod(x.name, x.cpu, priority=x.priority, node=on.name) for x, on in self.others)
        group = f"'g', {self.minimum}, within={self.within!r}, near={self.near}"
        for x in self.members:
            answer = x.filter and f"None if {FILTERS[x.filter]} else Status.unschedulable('no')"
            hooks, spec = {"filter": answer} if answer else {}, affinity(x.near, x.apart, x.spread)
            yield pod(x.name, x.cpu, x.gpu, OURS, group, hooks, spec, labels={"role": x.role})

    def allows(self, new, on, placed):
        def domain(key, node):
            return node.name if key == HOST else node.labels.get(key)

        def together(key, node):
            return domain(key, on) is not None and domain(key, on) == domain(key, node)

        here = [new, *(x for x, at in placed if at is on)]
        if sum(x.cpu for x in here) > on.cpu or sum(x.gpu for x in here) > on.gpu:
            return False
        if {"elsewhere": on.name == "n0", "uncrowded": len(here) > 2}.get(new.filter):
            return False
        members = [(x, at) for x, at in placed if x.role]
        if self.within and not all(together(self.within, at) for _, at in [(new, on), *members]):
            return False
        for x, at in members:
            for one, other in ((new, x), (x, new)):
                if one.apart and one.apart[0] == other.role and together(one.apart[1], at):
                    return False
        if new.spread:
            role, key = new.spread
            counts = {domain(key, node): 0 for node in self.nodes}
            for x, at in members:
                counts[domain(key, at)] += x.role == role
            counts.pop(None, None)
            if (
                counts.get(domain(key, on), 9) + (new.role == role)
                > min(counts.values(), default=0) + 1
            ):
                return False
        if not new.near:
            return True
        role, key = new.near
        wanted = [at for x, at in members if x.role == role and domain(key, at)]
        return any(together(key, at) for at in wanted or [on] * (new.role == role))

    def fits(self, others, pins=None):
        """Return whether enough members can be placed one by one. `pins` must all be followed."""
        states = {frozenset(): others}
        for _ in range(len(pins) if pins else self.minimum):
            states = {
                state | {(new.name, on.name)}: [*placed, (new, on)]
                for state, placed in states.items()
                for new in self.members
                for on in self.nodes
                if new.name not in dict(state) and (not pins or pins.get(new.name) == on.name)
                if self.allows(new, on, placed)
            }
        return bool(states)

    def without(self, names):
        return [(x, on) for x, on in self.others if x.name not in names]


def check(plugin, case):
    lower = [x.name for x, _ in case.others if x.priority < OURS]
    with Cluster(plugin) as cluster:
        cluster.add(*case.objects())
        started = any(on for name, on in cluster.settle().items() if name.startswith("m"))
        # Once the group has started, a member beyond the minimum may go on to evict.
        extra = case.members[case.minimum :]
        victims = set() if extra and started else set(cluster.evicted)
        for _ in case.members:
            cluster.advance(GRACE)
        placed = {x: on for x, on in cluster.settle().items() if on and x.startswith("m")}
    if not case.fits(case.without(lower)):
        assert (placed, cluster.evicted) == ({}, []), case
        return "waits"
    assert len(placed) >= case.minimum, case
    assert case.fits(case.without(cluster.evicted), placed), case
    assert victims.issubset(lower), case
    assert not [x for x in victims if case.fits(case.without(victims - {x}))], case
    assert extra or set(cluster.evicted) == victims, case
    return "evicts" if victims else "starts"


@pytest.mark.parametrize("preempts", [False, True])
@pytest.mark.parametrize("batch", range(3))
def test_a_group_starts_exactly_when_some_arrangement_fits(plugin, batch, preempts):
    seeds = range(batch * CASES, (batch + 1) * CASES)
    outcomes = {check(plugin, Case(seed, preempts)) for seed in seeds}
    assert outcomes == {"waits", "starts", *["evicts"] * preempts}
