"""The hazards in docs/abi.md are real: upstream's scheduler shows them with naive guests."""

import pytest

from support import naive, stage, upstream
from support.cluster import Exited, failure_of, node_of
from support.stage import node, pod

pytestmark = pytest.mark.upstream


@pytest.fixture
def run(cluster, tmp_path):
    binary = upstream.scheduler()

    def run(wasm, **points):
        path = tmp_path / "naive.wasm"
        path.write_bytes(wasm)
        profile = stage.profile({"naive": (path, "")}, **points)
        return cluster.scheduler(stage.configuration(profile), binary)

    return run


def test_normalized_scores_land_on_the_wrong_nodes(cluster, run):
    cluster.create_nodes(node(f"n{digit}") for digit in range(10))
    with run(naive.last_digit_scorer()) as scheduler:
        scheduler.schedule([pod("web")])
        scores = {name: by["naive"] for name, by in scheduler.scores()["web"].items()}
    assert sorted(scores.values()) == list(range(10))
    assert scores != {f"n{digit}": digit for digit in range(10)}


def test_a_trap_in_normalizescore_ends_the_scheduler(cluster, run):
    cluster.create_nodes([node("n1"), node("n2")])
    with run(naive.last_digit_scorer("unreachable")) as scheduler:
        cluster.create_pods([pod("web")])
        with pytest.raises(Exited):
            scheduler.wait_for(lambda: False, "the panic")
        assert "size mismatch" in scheduler.output()


@pytest.mark.parametrize(
    ("hooks", "preempts"), [({}, False), ({"postfilter": "(i64.const 2)"}, True)]
)
def test_filter_without_postfilter_switches_off_preemption(cluster, run, hooks, preempts):
    cluster.create_nodes([node("n1", pods=1)])
    first = {"enabled": [{"name": "naive"}]}
    with run(naive.exporting("filter", **hooks), postFilter=first) as scheduler:
        assert stage.preempts(cluster, scheduler) is preempts


def test_the_mask_refuses_reserve_with_permit(run):
    with pytest.raises(Exited, match="must be exported"):
        run(naive.exporting("reserve", "unreserve", "permit")).__enter__()


def test_permit_alone_leaks_an_instance_for_each_pod(cluster, run):
    cluster.create_nodes([node("n1")])
    with run(naive.counts_instances()) as scheduler:
        for number in range(10):
            scheduler.schedule([pod(f"web-{number}")])
        assert len(scheduler.entries("instance started")) == 10


def test_prebind_without_permit_ends_the_scheduler(cluster, run):
    cluster.create_nodes([node("n1", pods=1000)])
    cluster.create_pods(pod(f"web-{number}") for number in range(200))

    def all_bound():
        return all(map(node_of, cluster.pods().values()))

    guest = naive.exporting("prebind", "postbind", bind="(i32.const 5)")
    with pytest.raises(Exited, match="unexpected podUID"), run(guest) as scheduler:
        scheduler.wait_for(all_bound, "the pods to be bound")


def test_unreserve_after_permit_runs_on_another_instance(cluster, run):
    cluster.create_nodes([node("n1")])
    with run(naive.remembers_reservation(wait_ms=100)) as scheduler:
        assert "timeout" in failure_of(scheduler.schedule([pod("web")])["web"])
        assert scheduler.entries("forgotten")


def test_postfilter_runs_without_prefilter(cluster, run):
    names = [{"key": "metadata.name", "operator": "In", "values": [name]} for name in ("n1", "n2")]
    conflict = {"nodeSelectorTerms": [{"matchFields": names}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": conflict}}
    cluster.create_nodes([node("n1")])
    with run(naive.notes_filtering()) as scheduler:
        scheduler.schedule([pod("web", affinity=affinity)])
        assert scheduler.entries("in postfilter")
        assert not scheduler.entries("in prefilter")


def test_preemption_shares_state_between_nodes(cluster, run):
    cluster.create_nodes([node("n1", pods=1), node("n2", pods=1)])
    with run(naive.notes_filtering()) as scheduler:
        scheduler.schedule([pod("other")])
        assert stage.preempts(cluster, scheduler)
        assert scheduler.entries("found a write")


def test_no_node_names_means_every_node(cluster, run):
    cluster.create_nodes([node("n1")])
    with run(naive.no_node_names()) as scheduler:
        assert node_of(scheduler.schedule([pod("web")])["web"]) == "n1"


def test_an_instance_is_used_again_after_a_trap(cluster, run):
    once = "(if (i32.eqz (global.get $seen)) (then (global.set $seen (i32.const 1)) unreachable))"
    cluster.create_nodes([node("n1")])
    with run(naive.exporting(filter=f"{once} (i32.const 0)")) as scheduler:
        scheduler.schedule([pod("first")])
        assert "unreachable" in scheduler.output()
        assert node_of(scheduler.schedule([pod("second")])["second"])


def test_a_trap_in_enqueue_ends_the_scheduler(run):
    with pytest.raises(Exited, match="panic: wasm error: unreachable"):
        run(naive.exporting(enqueue="unreachable", filter="(i32.const 0)")).__enter__()


def test_log_lines_vanish_and_pairs_shift(cluster, run):
    cluster.create_nodes([node("n1")])
    with run(naive.logs_every_level()) as scheduler:
        scheduler.schedule([pod("web")])
        said = {entry["msg"].strip(): entry for entry in scheduler.entries("said")}
    assert list(said) == ["said plain 0", "said paired 0", "said paired 2", "said shifted"]
    assert said["said shifted"]["a"] == "b"


def test_notes_are_format_strings_and_odd_types_are_dropped(cluster, run):
    cluster.create_nodes([node("n1")])
    with run(naive.records_events("web")) as scheduler:
        scheduler.schedule([pod("web")])
        [event] = scheduler.wait_for(
            lambda: [event for event in cluster.events() if event["reason"] == "Naive"], "an event"
        )
        assert scheduler.entries("Unsupported event type")
    assert (event["type"], event["message"]) == ("Normal", "100%!d(<nil>)one")


def test_the_action_bits_of_1_27_miss_annotations(cluster, run):
    cluster.create_nodes([node("n1")])
    with run(naive.rejects_until_all_of_1_27()) as scheduler:
        assert not stage.retried_on_annotation(cluster, scheduler, "n1")


def test_upstreams_advanced_example_ends_the_scheduler(run):
    wasm = (upstream.checkout() / "examples/advanced/main.wasm").read_bytes()
    with pytest.raises(Exited, match=r"module closed with exit_code\(0\)"):
        run(wasm).__enter__()
    with run(upstream.without_exit(wasm)) as scheduler:
        assert scheduler.entries("Starting Kubernetes Scheduler")
