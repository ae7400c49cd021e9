"""Useful, lost and idle time, jobs that need all their pods, and nodes that come and go."""

import random

import pytest

from support.simulating import DURATION, node, pod, simulate

HEADER = "name,arrival,duration,replicas,cpu,priority,needs_all_pods,checkpoint_every,time_limit\n"


def changing(name, events):
    made = node(name)
    made["metadata"]["annotations"] = {"kubesched.io/events": events}
    return made


@pytest.fixture
def run(tmp_path):
    def run(pods, nodes=None):
        pods = HEADER + pods if isinstance(pods, str) else pods
        outcome = simulate(tmp_path, nodes or [node("a"), node("b")], pods, "-o", "json")
        assert outcome.status == 0, outcome.err
        (run.result,) = outcome.json["runs"]
        run.pods = {each["name"]: each for each in run.result["pods"]}
        run.work = tuple(amount / 4 for amount in run.result["work"]["cpu"].values())
        return {name: (each["start"], each["end"]) for name, each in run.pods.items()}

    return run


@pytest.mark.parametrize(("every", "lost"), [("", 130), ("50", 30), ("65", 0)])
def test_a_victim_loses_its_work_since_the_last_checkpoint(run, every, lost):
    spans = run(f"victim,0,1000,1,4,0,,{every},\nurgent,100,10,1,4,1,,,", [node("a")])
    assert spans["victim"] == (140, 1010 + lost)
    assert run.result["work"] == {"cpu": {"useful": 4040, "lost": 4 * lost, "idle": 0}}


@pytest.mark.parametrize(("needs_all", "end", "idle"), [("true", 110, 100), ("", 10, 0)])
def test_the_early_pods_of_a_job_that_needs_all_are_idle(run, needs_all, end, idle):
    spans = run(f"first,0,100,1,4,,,,\ngang,0,10,2,4,,{needs_all},,")
    assert spans["gang-0"] == (0, end)
    assert run.work == (120, 0, idle)


def test_losing_one_pod_sets_the_whole_job_back(run):
    spans = run("gang,0,1000,2,4,0,yes,100,\nurgent,220,50,1,4,1,,,")
    assert {end for _, end in spans.values()} == {300, 1100}
    assert run.work == (2050, 100, 50)


def test_a_job_that_never_gets_all_its_pods_does_no_work(run):
    spans = run("gang,0,10,3,4,,true,,\nlate,100,1,1,4,,,,")
    assert spans["gang-0"] == (0, None)
    assert (run.work, run.result["jobs"]["started"]) == ((0, 0, 200), 0)


def test_a_job_that_needs_longer_than_its_time_limit_fails(run):
    spans = run("long,0,100,1,4,,,10,60\nexact,0,60,1,4,,,,60")
    assert spans == {"long": (None, None), "exact": (0, 60)}
    assert (run.pods["long"]["failed"], run.result["failed"], run.work) == (60, 1, (60, 60, 0))


def test_a_pod_that_spends_its_time_limit_idle_is_replaced(run):
    spans = run("first,0,100,1,4,,,,\ngang,0,10,2,4,,true,,60")
    assert spans["gang-0"] == (100, 110)
    assert run.pods["gang-0"]["stops"][0]["why"] == "it has reached its time limit"


def test_a_job_that_is_stopped_for_ever_does_not_stop_the_run_from_ending(run):
    run("gang,0,10,3,4,,true,,60")
    assert any("stopped 20 times" in each.get("reason", "") for each in run.pods.values())


@pytest.mark.parametrize(("verb", "lost"), [("fail", 100), ("leave", 130)])
def test_a_node_goes_and_comes_back(run, verb, lost):
    assert run("job,0,200,1,4,,,,", [changing("a", f"{verb} 100, join 300")]) == {"job": (300, 500)}
    assert (run.work, run.result["evictions"]) == ((200, lost, 0), 0)
    assert "its node a is" in run.pods["job"]["stops"][0]["why"]


def test_allocation_is_a_share_of_the_nodes_that_are_there(run):
    spans = run("x,0,200,1,4,,,,\ny,0,100,1,4,,,,", [node("a"), changing("b", "join 100")])
    assert spans == {"x": (0, 200), "y": (100, 200)}
    assert run.result["allocation"]["cpu"] == {"mean": 1, "peak": 1}


def test_a_static_pod_comes_back_with_its_node(run):
    mirror = {"annotations": {"kubernetes.io/config.mirror": "x"}}
    static = pod("static", metadata=mirror, nodeName="a")
    assert run([static], [changing("a", "fail 10, join 20"), node("b")]) == {"static": (20, None)}
    assert run.pods["static"]["node"] == "a"


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ("crash 1h", '"crash 1h" is not an event'),
        ("fail soon", '"soon" is not a time'),
        ("fail 2h, join 1h", '"join 1h" cannot follow'),
        ("fail 1h, leave 2h", '"leave 2h" cannot follow'),
    ],
)
def test_bad_events_are_refused(tmp_path, events, message):
    outcome = simulate(tmp_path, [changing("a", events)], [pod("x")])
    assert outcome.status == 2
    assert f'nodes.json: node "a": kubesched.io/events: {message}' in outcome.err


@pytest.mark.parametrize("dated", [True, False])
def test_a_dumps_running_pod_has_only_the_rest_of_its_duration_left(run, dated):
    now, machine = "2025-03-01T09:00:00Z", node("a")
    if not dated:
        machine["status"]["conditions"] = [{"type": "Ready", "lastHeartbeatTime": now}]
    status = {"phase": "Running", "startTime": "2025-03-01T00:00:00Z"}
    old = pod("old", metadata={"annotations": {DURATION: "10h"}}, status=status, nodeName="a")
    assert run([pod("next", dated and now, "1s")], [machine, old]) == {"next": (3600, 3601)}
    assert run.work == (3601, 0, 0)


@pytest.mark.parametrize("seed", range(8))
def test_whatever_happens_the_useful_work_is_what_the_jobs_asked_for(run, seed):
    rng, rows, asked = random.Random(seed), [], 0
    for index in range(25):
        length, pods, cpu = rng.randint(20, 300), rng.randint(1, 2), rng.choice([1, 2, 4])
        traits = rng.randint(0, 3), rng.choice(["true", ""]), rng.choice(["", 7, 60]), ""
        rows.append(",".join(map(str, (f"j{index}", 40 * index, length, pods, cpu, *traits))))
        asked += length * pods * cpu
    nodes = [node("a"), changing("b", "fail 200, join 400, leave 600, join 610")]
    run("\n".join(rows), [*nodes, node("c"), changing("d", "join 300")])
    work = run.result["work"]["cpu"]
    assert (run.result["jobs"]["finished"], work["useful"]) == (25, asked)
    assert work["lost"] > 0
