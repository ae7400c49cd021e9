"""The rules hold after each step of generated histories.

For a longer run: `PYTHONPATH=tests python -m support.planner --steps 100000`, with or without
`--served`. A failure prints a call of `play`, which can be pasted into a test.
"""

import pytest

from support.planner.arithmetic import POLICIES
from support.planner.histories import SERVED_FAULTS, generate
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
    evictions = 0
    for number in range(histories):
        seed = number * len(POLICIES) + list(POLICIES).index(policy)
        outcome = play(executor, *(history := generate(seed, faults=faults)))
        if outcome.violation:
            pytest.fail(f"Seed {seed}: {explain(executor, *history)}", pytrace=False)
        evictions += outcome.seen["evictions"]
    assert evictions
