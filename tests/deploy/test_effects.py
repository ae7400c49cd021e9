"""What `compare` makes of three runs, without running them."""

import random

import pytest

from kubesched_cli.render import compare_table
from kubesched_deploy.compare import Comparison, Dump, Summary
from kubesched_deploy.compare._following import RunResult
from kubesched_deploy.rehearsal import Eviction
from kubesched_scheduler.manifests import Inputs, from_manifest

NODES = [f"n{number}" for number in range(60)]
PODS = [f"default/app{app}-{number}" for app in range(30) for number in range(10)]


@pytest.fixture(scope="module")
def dump():
    def node(number, name):
        labels = {"topology.kubernetes.io/zone": "abc"[number % 3]}
        status = {"allocatable": {"cpu": "10"}}
        return {"kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}

    def pod(address):
        name = address.removeprefix("default/")
        container = {"name": "app", "resources": {"requests": {"cpu": "1"}}}
        metadata = {"name": name, "generateName": name.rpartition("-")[0]}
        return {"kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}

    nodes = [from_manifest(node(*each), "Node") for each in enumerate(NODES)]
    return Dump(
        Inputs(nodes, [from_manifest(pod(p), "Pod") for p in PODS], [], []), reschedule=False
    )


def spread(seed):
    """Five pods on each node, as a scheduler with nothing but ties would place them."""
    return dict(zip(PODS, random.Random(seed).sample(NODES * 5, len(PODS)), strict=True))


def compared(dump, *runs):
    outcomes = (run if isinstance(run, RunResult) else RunResult(run) for run in runs)
    return Comparison(dump, *(Summary(dump, result) for result in outcomes), {})


@pytest.mark.parametrize("seed", range(10))
def test_a_plugin_that_does_nothing_is_credited_with_nothing(dump, seed):
    result = compared(dump, *(spread(3 * seed + run) for run in range(3)))
    assert result.moved(result.plugin) > 250
    figures = *result.totals, *result.allocation, *result.zones
    assert [figure for figure in figures if figure.change] == []
    assert result.workloads == []


def test_one_moved_workload_is_found_in_the_noise(dump):
    moved = spread(2) | {pod: "n0" for pod in PODS if pod.startswith("default/app7-")}
    [workload] = compared(dump, spread(0), spread(1), moved).workloads
    assert (workload.name, workload.pods) == ("default/app7", 10)


def test_without_ties_one_pod_counts(dump):
    placed = spread(0)
    message = "0/60 nodes are available: 20 too dear, 40 Insufficient cpu. preemption: no."
    refusal = RunResult({pod: placed[pod] for pod in PODS[1:]}, {PODS[0]: message})
    result = compared(dump, placed, placed, refusal)
    assert {figure.label: figure.change for figure in result.totals[:2]} == {
        "Pods placed": -1,
        "Pods pending": 1,
    }
    assert result.plugin.reasons == {"too dear": 1, "Insufficient cpu": 1}


def test_the_table_has_both_sides_a_chart_and_the_noise(dump):
    packed = dict(zip(PODS, NODES[:30] * 10, strict=True))
    result = compared(dump, spread(0), spread(1), packed)
    lines = [" ".join(line.split()) for line in compare_table.text(result).splitlines()]
    assert "Nodes used 60 60 30 -30" in lines
    assert "cpu, on used nodes 50.0% 50.0% 100.0% +50.0" in lines
    assert f"80-100% 0 0 {'█' * 12} 30" in lines
    assert f"runs placed {result.moved(result.again)} differently" in "".join(lines)


def test_the_table_says_who_was_evicted_and_for_whom(dump):
    evicted = {PODS[0]: Eviction("n0"), PODS[1]: Eviction("n1", PODS[2], "plugin", "quorum")}
    text = compare_table.text(
        compared(dump, spread(0), spread(1), RunResult(spread(2), {}, evicted))
    )
    rows = text.partition("Pods evicted with the plugin\n")[2].splitlines()[1:3]
    assert [row.split() for row in rows] == [
        [PODS[1], "0", "n1", PODS[2], "plugin", "quorum"],
        [PODS[0], "0", "n0", "-", "-", "-"],
    ]
    assert "evicted in the baseline" not in text


def test_a_refused_running_pod_is_not_taken_from_those_to_schedule(dump):
    side = Summary(dump, RunResult(spread(0)))
    text = compare_table.text(Comparison(dump, side, side, side, {"default/running": "invalid"}))
    assert "Of 300 pods" in text
