"""Play many generated steps: `PYTHONPATH=tests python -m support.planner --steps 100000`."""

import argparse
import os
import signal
import sys
from collections import Counter, defaultdict
from itertools import count

from support.planner.arithmetic import POLICIES
from support.planner.histories import SERVED_FAULTS, generate, policy_of
from support.planner.offline import Offline
from support.planner.player import explain, play
from support.planner.rules import RULES
from support.planner.served import Served


def hangs(*_):
    raise TimeoutError("one history has taken a minute of processor time")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--served", action="store_true", help="play against the server's planner")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--show", type=int, default=1, help="failures to shrink for each rule")
    parser.add_argument("--ignore", type=int, nargs="+", default=(), metavar="RULE")
    parser.add_argument("--policy", choices=POLICIES, help="play only the histories of this one")
    given = parser.parse_args()
    executor, faults = (Served, SERVED_FAULTS) if given.served else (Offline, {})
    failed, seen, seeds = defaultdict(list), Counter(), count(given.first_seed)
    seeds = (seed for seed in seeds if given.policy in (None, policy_of(seed)))
    sys.stderr = os.fdopen(os.dup(2), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # The server's log.
    signal.signal(signal.SIGVTALRM, hangs)
    while seen["steps"] < given.steps:
        signal.setitimer(signal.ITIMER_VIRTUAL, 60, 60)
        history = generate(seed := next(seeds), faults=faults)
        violation, steps, happened = play(executor, *history, given.ignore)
        seen.update(happened, steps=steps, histories=1)
        if violation:
            failed[violation.rule].append(seed)
            if len(failed[violation.rule]) <= given.show:
                print(f"Seed {seed}: {explain(executor, *history, given.ignore)}\n", flush=True)
    print(", ".join(f"{number:,} {what}" for what, number in seen.items()))
    for rule, its in sorted(failed.items()):
        print(f"Rule {rule} ({RULES[rule]}) failed in {len(its)} histories: {its[:12]}")
    sys.exit(bool(failed))


main()
