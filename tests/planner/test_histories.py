"""The rules hold after each step of generated histories.

For a longer run: `PYTHONPATH=tests python -m support.planner --steps 100000`, with or without
`--served`. A failure prints a call of `play`, which can be pasted into a test.
"""

from collections import Counter
from itertools import count, islice

import pytest

from support.planner.arithmetic import POLICIES
from support.planner.histories import SERVED_FAULTS, generate, policy_of
from support.planner.offline import Offline
from support.planner.player import explain, play
from support.planner.served import Served


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    ("executor", "faults", "histories"),
    [(Offline, {}, 16), (Served, SERVED_FAULTS, 8)],
    ids=["offline", "served"],
)
def test_the_rules_hold(executor, faults, histories, policy):
    seen = Counter()
    for seed in islice((x for x in count() if policy_of(x) == policy), histories):
        outcome = play(executor, *(history := generate(seed, faults=faults)))
        if outcome.violation:
            pytest.fail(f"Seed {seed}: {explain(executor, *history)}", pytrace=False)
        seen += outcome.seen
    assert seen["jobs that overtake" if policy == "backfill" else "evictions"]
