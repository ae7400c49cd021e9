"""One configuration file means the same to kube-scheduler and to `kubesched run --config`.

The scheduler runs its built-in TaintToleration and NodeAffinity, and our ports stand in for them.
"""

import json
import random
import re
import subprocess
import sys

import pytest

from support import examples, random_cluster, stage, stock_oracle
from support.cluster import Exited, failure_of, node_of

pytestmark = pytest.mark.cluster

TAINTS, AFFINITY = "TaintToleration", "NodeAffinity"
PORTS = {TAINTS: "taint_toleration", AFFINITY: "node_affinity"}
SORT, BINDER = "PrioritySort", "DefaultBinder"


def plugins(*enabled, without=()):
    """Return a plugin set. An entry is a name, or a name and a weight."""
    entries = [entry if isinstance(entry, tuple) else [entry] for entry in enabled]
    return {
        "enabled": [dict(zip(("name", "weight"), entry, strict=False)) for entry in entries],
        "disabled": [{"name": name} for name in without],
    }


def only(*enabled, **points):
    return {"multiPoint": plugins(SORT, BINDER, *enabled, without="*"), **points}


def both(**points):
    return only((TAINTS, 3), (AFFINITY, 2), **points)


ACCEPTED = {
    "the defaults": {},
    "a default with another weight": {"multiPoint": plugins((AFFINITY, 7))},
    "a default listed without a weight": {"multiPoint": plugins(TAINTS)},
    "a default disabled and enabled": {"multiPoint": plugins((TAINTS, 5), without=[TAINTS])},
    "score overrides a default": {"score": plugins((TAINTS, 9))},
    "weights": both(),
    "weights zero and absent": only((TAINTS, 0), AFFINITY),
    "the other order": only(AFFINITY, TAINTS),
    "score weight wins": both(score=plugins((TAINTS, 6))),
    "score entry without a weight": both(score=plugins(TAINTS)),
    "filter reorders": both(filter=plugins(AFFINITY)),
    "disabled at filter": both(filter=plugins(without=[TAINTS])),
    "only preFilter narrows": both(filter=plugins(without="*")),
    "disabled at score": both(score=plugins(without=[AFFINITY])),
    "all disabled but one": both(score=plugins((AFFINITY, 4), without="*")),
    "disabled and enabled at filter": both(filter=plugins(TAINTS, without=[TAINTS])),
    "an unknown name disabled": both(score=plugins(without=["Nothing"])),
}
REFUSED = {
    "twice under multiPoint": (only(TAINTS, AFFINITY, TAINTS), "already registered"),
    "twice at a point": (both(filter=plugins(TAINTS, TAINTS)), "already registered"),
    "unknown under multiPoint": (only(TAINTS, AFFINITY, "Nothing"), "does not exist"),
    "unknown at a point": (both(score=plugins("Nothing")), "does not exist"),
    "a point it lacks": (both(permit=plugins(TAINTS)), "does not extend"),
    "an in-tree plugin at a point it lacks": (both(score=plugins(SORT)), "does not extend"),
    "no queue sort": (both(queueSort=plugins(without="*")), "one queue sort plugin"),
    "no binder": (both(bind=plugins(without=[BINDER])), "at least one bind plugin"),
}


def random_profile(seed):
    """Return a profile that may or may not be valid."""
    rng = random.Random(seed)

    def entries(names):
        return [rng.choice([name, (name, rng.randint(0, 9))]) for name in names]

    def point(most_disabled):
        names = rng.choices([TAINTS, AFFINITY], k=rng.randint(0, 2))
        return plugins(*entries(names), without=rng.sample(most_disabled, rng.randint(0, 1)))

    names = rng.sample([TAINTS, AFFINITY], 2) + [TAINTS] * (rng.random() < 0.2)
    # With no plugin left to score, the scheduler would stop at the first feasible node.
    return only(*entries(names), filter=point([TAINTS, AFFINITY, "*"]), score=point([*PORTS]))


@pytest.fixture
def shim(tmp_path, cluster):
    def run(config, nodes, pods):
        command = [sys.executable, "-m", "kubesched_cli", "run", "--no-fit", "-o", "json"]
        command.append(f"--kubernetes-version={stock_oracle.version_of(cluster)}")
        command += [f"--plugin={name}={examples.FOLDER / port}" for name, port in PORTS.items()]
        for flag, document in (("config", config), ("nodes", nodes), ("pods", pods)):
            (tmp_path / flag).write_text(json.dumps(document), encoding="utf-8")
            command.append(f"--{flag}={tmp_path / flag}")
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)

    return run


def theirs(cluster, config, nodes, pods):
    """Return, by pod, each feasible node's scores, and why there is none."""
    cluster.create_nodes(nodes)
    with cluster.scheduler(config) as scheduler:
        settled = scheduler.schedule(pods)
        scores, totals = scheduler.scores(), scheduler.totals()
    outcomes = {}
    for name, pod in settled.items():
        # A lone feasible node is not scored.
        feasible = totals.get(name) or filter(None, [node_of(pod)])
        by_node = {node: scores.get(name, {}).get(node, {}) for node in feasible}
        ported = {node: {p: by[p] for p in PORTS if p in by} for node, by in by_node.items()}
        # In-tree PostFilter plugins add sentences of their own.
        outcomes[name] = ported, re.sub(r"\. .*", ".", failure_of(pod) or "")
    return outcomes


def ours(result):
    assert result.returncode == 0, result.stderr
    return {
        pod["name"]: (
            {name: node["scores"] for name, node in pod["nodes"].items() if node["feasible"]},
            pod["status"]["reason"],
        )
        for pod in json.loads(result.stdout)["pods"]
    }


@pytest.mark.parametrize(("seed", "points"), list(enumerate(ACCEPTED.values())), ids=list(ACCEPTED))
def test_feasible_nodes_scores_and_reasons_are_equal(cluster, shim, seed, points):
    inputs = stage.configuration({"plugins": points}), *random_cluster.generate(seed)
    expected = theirs(cluster, *inputs)
    assert ours(shim(*inputs)) == expected
    scores = [by for nodes, _ in expected.values() for by in nodes.values()]
    assert len({score for by in scores for score in by.values()}) > 3, "too dull a cluster"


@pytest.mark.parametrize(("points", "words"), REFUSED.values(), ids=list(REFUSED))
def test_the_same_profiles_are_refused(cluster, shim, points, words):
    inputs = stage.configuration({"plugins": points}), *random_cluster.generate(0, 1, 1)
    with pytest.raises(Exited, match=words):
        theirs(cluster, *inputs)
    result = shim(*inputs)
    assert result.returncode == 2
    assert words in result.stderr


@pytest.mark.parametrize("seed", range(100, 120))
def test_random_profiles(cluster, shim, seed):
    config = stage.configuration({"plugins": random_profile(seed)})
    inputs = config, *random_cluster.generate(seed, pods=15)
    result = shim(*inputs)
    if result.returncode == 2:
        with pytest.raises(Exited, match="already registered"):
            theirs(cluster, *inputs)
    else:
        assert ours(result) == theirs(cluster, *inputs)


def test_a_pod_picks_its_profile_by_scheduler_name(cluster, shim):
    heavy = {"schedulerName": "heavy", "plugins": only((TAINTS, 10), (AFFINITY, 20))}
    config = stage.configuration({"schedulerName": "default-scheduler", "plugins": both()}, heavy)
    nodes, pods = random_cluster.generate(200)
    for pod in pods[::2]:
        pod["spec"]["schedulerName"] = "heavy"
    assert ours(shim(config, nodes, pods)) == theirs(cluster, config, nodes, pods)
