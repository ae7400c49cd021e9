"""Plays a history against an executor, checks the rules after each step, and shrinks a failure."""

import traceback
from collections import Counter
from typing import NamedTuple

from support.planner import rules
from support.planner.arithmetic import POLICIES, Snapshot
from support.planner.executor import Restless
from support.planner.rules import Judge, Violation
from support.planner.steps import Steps
from support.planner.world import World

_ROOM_FREEING = "delete", "terminate", "succeed", "end", "report", "job", "heartbeat"
"""Changes that add no node and alter no waiting pod."""


class Outcome(NamedTuple):
    violation: Violation | None
    steps: int
    """How many were played."""
    seen: Counter


def play(executor, policy, steps, ignored=()):
    """Stop at the first violation of a rule that is not `ignored`."""
    world = World()
    judge = Judge(world, POLICIES[policy])
    with executor(world, judge.policy.plugin) as planner:
        player = _Player(world, judge, planner)
        for number, step in enumerate(steps, 1):
            try:
                player.take(step, alone=steps[number : number + 1] != [("and",)])
            except Restless as error:
                judge.violations.append(Violation(3, str(error)))
            except Exception as error:
                faulty = any(pod.unreadable for pod in world.pods.values())
                what = "".join(traceback.format_exception(error, limit=-3))
                judge.violations.append(Violation(6 if faulty else 0, what))
            if found := [each for each in judge.violations if each.rule not in ignored]:
                return Outcome(found[0], number, judge.seen)
    return Outcome(None, len(steps), judge.seen)


class _Player:
    def __init__(self, world, judge, planner):
        self.world, self.judge, self.planner = world, judge, planner
        self.steps, self.rested = Steps(world, planner), False

    def take(self, step, alone):
        (name, *arguments), planner = step, self.planner
        rested, self.rested = self.rested, False
        if name == "rest":
            planner.rest()
        elif name == "wait":
            planner.wait(*arguments)
        elif name == "and":
            return
        elif rested and alone and name in _ROOM_FREEING:
            self._count_the_work(name, arguments)
        else:
            getattr(self.steps, name)(*arguments)
            if not alone:
                return
            planner.settle()
        if name == "rest" or planner.is_at_rest():
            self.rested = True
            self.judge.violations += planner.confirmed(lambda: self.judge.at_rest(planner))
        if planner.missed_wakeups:
            self.judge.violations.append(Violation(1, "only the periodic retry helped a pod"))

    def _actions(self):
        """A pod whose binding fails does not start, but it has taken room and freed it again."""
        seen = self.judge.seen
        return seen["starts"], seen["plans"], getattr(self.planner, "failing_binds", 0)

    def _count_the_work(self, name, arguments):
        world, planner, policy = self.world, self.planner, self.judge.policy
        before = Snapshot(world, policy)
        waiting = [pod for pod in world.pods.values() if pod.pending]
        hopeless, unhindered = rules.hopeless_pods(before), rules.unhindered_pods(before)
        getattr(self.steps, name)(*arguments)
        concerned = {getattr(each, "group", "") for each in world.changes} - {""}
        planner.calls.clear()
        acted = self._actions()
        planner.settle()
        if any(pod.raises == "pre_bind" for pod in waiting):  # It takes room, and frees it again.
            return
        tried = {pod for hook, pod in planner.calls if hook in ("pre_filter", "evictable")}
        idle = acted == self._actions()
        # A plugin's own rule of eviction may read anything of a running pod or of its node.
        futile = name == "job" or (name == "heartbeat" and not (policy.tiers or policy.quotas))
        useless = unhindered if idle and futile else []
        hopeless = [x for x in hopeless if x.group not in concerned and x.name in world.pods]
        self.judge.seen["changes whose cost was counted"] += bool(hopeless or useless)
        self.judge.violations += rules.wasted_work(
            Snapshot(world, policy), tried, hopeless, useless
        )


def shrink(executor, policy, steps, ignored=(), most_plays=400):
    """Return a shorter history that breaks the same rule."""
    first = play(executor, policy, steps, ignored)
    steps, plays = steps[: first.steps], iter(range(most_plays))

    def still_fails(candidate):
        if next(plays, None) is None:
            return False
        found = play(executor, policy, candidate, ignored).violation
        return bool(found) and found.rule == first.violation.rule

    for size in 8, 4, 2, 1, 1:
        for start in reversed(range(0, len(steps), size)):
            if still_fails(candidate := steps[:start] + steps[start + size :]):
                steps = candidate
    for number, step in enumerate(steps):
        for key in list(step[2]) if step[0] == "job" else ():
            fields = {name: value for name, value in steps[number][2].items() if name != key}
            if still_fails(
                candidate := [*steps[:number], (*step[:2], fields), *steps[number + 1 :]]
            ):
                steps = candidate
    return steps


def explain(executor, policy, steps, ignored=()):
    """Return the violation, and a call that replays it."""
    steps = shrink(executor, policy, steps, ignored)
    lines = "".join(f"    {step!r},\n" for step in steps)
    replay = f"play({executor.__name__}, {policy!r}, [\n{lines}])"
    return f"{play(executor, policy, steps, ignored).violation}\n{replay}"
