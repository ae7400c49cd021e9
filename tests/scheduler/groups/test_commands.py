"""Groups in `kubesched run` and `kubesched simulate`, with examples/gang."""

from support import examples
from support.command import kubesched
from support.simulating import files, node, pod

GANG, RACK = examples.FOLDER / "gang", "topology.example.com/rack"


def member(name, size, *times, wishes=None, **more):
    made = pod(name, *times, **more)
    made["metadata"]["labels"] = {"example.com/gang": "g", "example.com/gang-size": str(size)}
    made["metadata"]["annotations"] |= {
        f"example.com/gang-{x}": y for x, y in (wishes or {}).items()
    }
    return made


def command(name, folder, nodes, pods, *flags):
    nodes, pods = files(folder, nodes, pods)
    return kubesched(name, GANG, "--nodes", nodes, "--pods", pods, *flags)


def starts(done):
    [run] = done.json["runs"]
    return {each["name"]: each["start"] for each in run["pods"]}


def test_run_puts_the_sample_job_in_the_rack_that_holds_it():
    files = "--nodes", GANG / "racks.yaml", "--pods", GANG / "job.yaml"
    done = kubesched("run", GANG, *files, "--fit", "--replicas")
    assert done.status == 0, done.err
    assert [line[-2:] for line in done.out.splitlines() if " -> " in line] == ["b0", "b1", "b2"]


def test_run_warns_of_a_label_that_no_node_has(tmp_path):
    for wish in ("within", "near"):
        pods = [member("g-0", 1, wishes={wish: "rakc"})]
        done = command("run", tmp_path, [node("n")], pods, "--fit")
        assert 'group "g": no node has the label rakc' in done.out + done.err


def test_run_warns_of_members_that_disagree_on_within(tmp_path):
    pods = [member("g-0", 2, wishes={"within": RACK}), member("g-1", 2)]
    done = command("run", tmp_path, [node("n", {RACK: "a"}, cpu=8)], pods, "--fit")
    assert f"its members disagree on `within` (none, {RACK})" in done.out + done.err


def test_simulate_starts_a_new_run_whole_beside_the_finished_pods_of_a_dump(tmp_path):
    old = [member(f"old-{n}", 3, nodeName="n", status={"phase": "Succeeded"}) for n in range(3)]
    pods = [pod("lone", "0s", "1h"), *(member(f"new-{n}", 3, "1s", "1m") for n in range(3))]
    done = command("simulate", tmp_path, [node("n", cpu=12), *old], pods, "-o", "json")
    assert starts(done) == {"lone": 0, "new-0": 3600, "new-1": 3600, "new-2": 3600}


def test_simulate_starts_the_second_run_of_a_name_whole(tmp_path):
    old = [member(f"old-{n}", 3, "0s", "1m") for n in range(3)]
    new = [member(f"new-{n}", 3, "10m", "1m") for n in range(3)]
    pods = [*old, pod("lone", "5m", "55m"), *new]
    done = command("simulate", tmp_path, [node("n", cpu=12)], pods, "-o", "json")
    assert {at for name, at in starts(done).items() if name.startswith("new")} == {3600}


def test_simulate_waits_for_one_rack(tmp_path):
    nodes = [node(name, {RACK: name[0]}) for name in ("a0", "b0", "b1")]
    gang = [member(f"g-{n}", 2, "1s", "1m", wishes={"within": RACK}) for n in range(2)]
    lone = pod("lone", "0s", "1h", nodeSelector={RACK: "b"})
    done = command("simulate", tmp_path, nodes, [lone, *gang], "-o", "json")
    assert starts(done) == {"lone": 0, "g-0": 3600, "g-1": 3600}


def test_simulate_moves_a_group_whose_replacement_has_waited_too_long(tmp_path):
    nodes = [node(name, {RACK: name[0]}) for name in ("a0", "b0", "b1")]
    wishes = {"within": RACK, "restart-seconds": "600"}
    running = member("g-0", 2, None, "5h", wishes=wishes, nodeName="a0")
    replacement = member("g-1", 2, "0s", "1m", wishes=wishes)
    done = command("simulate", tmp_path, [*nodes, running], [replacement], "-o", "json")
    [run] = done.json["runs"]
    assert [(x["name"], x["node"][0], x["start"]) for x in run["pods"]] == [("g-1", "b", 630)]
