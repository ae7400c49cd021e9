"""A sample of generated histories, against the real scheduler and `kubesched serve`."""

from functools import partial

import pytest

from support.planner.histories import REAL_FAULTS, generate
from support.planner.player import play
from support.planner.real import Real

pytestmark = pytest.mark.cluster

SEEDS = {"queues": 46, "tiers": 12, "quota_gangs": 399}
"""Each of these has evictions for a group, and kills the server or its plugin's process."""


@pytest.mark.parametrize("seed", SEEDS.values(), ids=SEEDS)
def test_the_rules_hold(cluster, tmp_path, seed):
    policy, steps = generate(seed, faults=REAL_FAULTS)
    outcome = play(partial(Real, cluster=cluster, folder=tmp_path), policy, steps)
    assert not outcome.violation, f"{outcome.violation}, after {steps[: outcome.steps]}"
    assert outcome.seen["evictions"]
