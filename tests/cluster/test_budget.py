"""Pods that send a hook astray do not hold up upstream's scheduler."""

import re

import pytest

from support import guests, stage, upstream
from support.cluster import failure_of, node_of

pytestmark = pytest.mark.upstream

RUNAWAYS = ("loop", "regex", "power", "loop_in_c", "leak")


def test_pods_behind_bad_ones_are_placed(cluster):
    binary, shared = upstream.scheduler(), guests.shared("runaway:Filter", "native")
    path = guests.built(shared.exports, budget=0.5, memory_limit=2**26).core
    config = stage.configuration(stage.profile({"Runaway": (path, shared.config())}))
    bad = [stage.pod(name.replace("_", "-"), {"runaway": name}) for name in RUNAWAYS]
    good = [stage.pod(f"web-{number}") for number in range(50)]
    cluster.create_nodes(stage.node(f"n{number}") for number in range(120))

    with cluster.scheduler(config, binary, verbosity=0) as scheduler:
        settled = scheduler.schedule([*bad, *good])
        restarts = scheduler.entries("plugin restarted from its snapshot")
        scheduler.wait_for(
            lambda: "stopped early" in failure_of(cluster.pods()["loop"]), "a short retry"
        )
        later = scheduler.schedule([stage.pod("later")])["later"]

    assert sum(bool(node_of(pod)) for pod in settled.values()) == len(good)
    for name in RUNAWAYS:
        reason = failure_of(settled[name.replace("_", "-")])
        assert re.search(rf"(OverBudget|MemoryError).* \(runaway.py:\d+ in {name}\)", reason)
    assert {"OverBudget", "MemoryError"} == {re.match(r"\w+", e["cause"])[0] for e in restarts}
    assert node_of(later)
