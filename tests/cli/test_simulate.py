"""The flags and the report of `kubesched simulate`."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kubesched_cli import simulating
from kubesched_scheduler.profiles import API_VERSION, KIND
from support import documents, examples
from support.command import kubesched
from support.simulating import node, pod, simulate

NODES = [node("a"), node("b")]
# "short" waits 50 s for a node, and "huge" never fits.
JOBS = """\
name,namespace,arrival,duration,replicas,cpu,label:team
wide,lab,0,60,2,4,red
short,shop,10,20,1,2,blue
huge,shop,100,5,1,64,
"""
ONLY_ON = """
class Plugin(FilterPlugin):
    def __init__(self, config, handle):
        self.node = config

    def filter(self, state, pod, node_info):
        if node_info.name != self.node:
            return Status.unschedulable("not this \\x1b[31mone")
"""
BY_TEAM = """
class Plugin(QueueSortPlugin):
    watches = [Pod]

    def queue_key(self, pod):
        return ()

    def account(self, pod):
        return pod.metadata.labels.get("team", "nobody")
"""


@pytest.fixture
def run(tmp_path):
    return lambda *flags, pods=JOBS, source=None: simulate(
        tmp_path, NODES, pods, *flags, source=source
    )


def row(outcome, title, last=False):
    line = [x for x in outcome.out.splitlines() if x.strip().startswith(title)][-last]
    return re.split(r"  +", line.strip())[1:]


def test_the_figures(run):
    (result,) = run("-o", "json").json["runs"]
    pods = result.pop("pods")
    del result["accounts"], result["sizes"]
    assert result == {
        "name": "none",
        "start": 0,
        "end": 100,
        "total": 4,
        "started": 3,
        "finished": 3,
        "failed": 0,
        "waited": 1,
        "wait": {"mean": pytest.approx(50 / 3), "median": 0, "p95": 50, "longest": 50},
        "completion": {"mean": pytest.approx(190 / 3), "median": 60, "p95": 70, "longest": 70},
        "boundedSlowdown": {"mean": 5.5 / 3, "median": 1, "p95": 3.5, "longest": 3.5},
        "evictions": 0,
        "allocation": {"cpu": {"mean": 0.65, "peak": 1}},
        "work": {"cpu": {"useful": 520, "lost": 0, "idle": 0}},
        "sizeResource": "cpu",
        "nodesInUse": {"mean": 1.4, "peak": 2},
        "queueLength": {"mean": 0.5, "peak": 1},
        "jobs": {
            "total": 3,
            "started": 2,
            "finished": 2,
            "failed": 0,
            "waited": 1,
            "wait": {"mean": 25, "median": 25, "p95": 50, "longest": 50},
            "completion": {"mean": 65, "median": 65, "p95": 70, "longest": 70},
            "boundedSlowdown": {"mean": 2.25, "median": 2.25, "p95": 3.5, "longest": 3.5},
        },
        "existingPods": [],
    }
    times = {"arrival": 10, "start": 60, "end": 80, "wait": 50}
    assert pods[2] == {"name": "short", "namespace": "shop", "job": "short", "node": "a"} | times


def test_shares_and_waits_by_account_and_by_size(run):
    (result,) = run("-o", "json").json["runs"]
    accounts = {
        key: (x["share"], x["jobs"]["wait"]["mean"]) for key, x in result["accounts"].items()
    }
    assert accounts == {"lab": ({"cpu": 480 / 520}, 0), "shop": ({"cpu": 40 / 520}, 50)}
    assert [(x["atMost"], x["jobs"]["waited"]) for x in result["sizes"]] == [
        (2, 1),
        (8, 0),
        (64, 0),
    ]
    table = run()
    assert (row(table, "useful"), row(table, "lab")) == (["0.144"], ["92.3%"])
    assert row(table, "shop: 2 jobs") == ["50s (50s), 1 left out"]
    assert row(table, "5 to 8: 1 job") == ["0s (0s)"]


def test_every_run_is_reported_under_the_plugins_accounts(run):
    runs = run("none", "-o", "json", source=BY_TEAM).json["runs"]
    assert [list(each["accounts"]) for each in runs] == [["blue", "nobody", "red"]] * 2


def test_runs_stand_side_by_side_and_list_the_pods_left_waiting(run):
    outcome = run("none", "--guest-config", "a", "--guest-config", "c", source=ONLY_ON)
    assert (outcome.status, outcome.out.split()[:3]) == (0, ["demo:a", "demo:c", "none"])
    assert row(outcome, "wait, longest") == ["1m50s", "-", "50s"]
    assert row(outcome, "left waiting") == ["1", "4", "1"]
    assert "With none, the run ends with 1 pod waiting:\n  shop/huge\n" in outcome.out
    assert "not this \\x1b[31mone" in outcome.out


def test_runs_with_one_name_are_numbered(run):
    assert [each["name"] for each in run("none", "-o", "json").json["runs"]] == [
        "none #1",
        "none #2",
    ]


@pytest.mark.parametrize(
    ("by", "waits"), [("namespace", {"lab": 0, "shop": 50}), ("team", {"red": 0, "blue": 50})]
)
def test_figures_by_group(run, by, waits):
    groups = run("--by", by, "-o", "json").json["runs"][0]["groups"]
    assert {key: x["wait"]["mean"] for key, x in groups.items() if x["wait"]} == waits
    assert sum(x["allocation"]["cpu"]["mean"] for x in groups.values()) == pytest.approx(0.65)
    assert row(run("--by", by), f"{list(waits)[1]}  ", last=True)[3] == "50s"


def test_explain_tells_why_a_pod_waited(run):
    story = run("--explain", "shop/short").out.split("\n\n")[-1].splitlines()
    assert story[0] == "With none, shop/short waited 50s:"
    assert story[1] == "  0:00:10  arrives"
    assert story[2].startswith("  0:00:10  waits: 0/2 nodes are available: 2 Insufficient cpu")
    assert story[3:] == ["  0:01:00  starts on a", "  0:01:20  finishes"]


def test_explain_takes_a_job(run):
    pods = run("--explain", "wide", "-o", "json").json["runs"][0]["pods"]
    assert [each["name"] for each in pods if "explanation" in each] == ["wide-0", "wide-1"]


def test_the_default_scores_apply_unless_they_are_turned_off(run):
    def nodes(*flags):
        pods = [pod("x", cpu=1), pod("y", cpu=1)]
        return [x["node"] for x in run(*flags, "-o", "json", pods=pods).json["runs"][0]["pods"]]

    assert nodes() == nodes("--stock") == ["a", "b"]
    assert nodes("--no-stock") == ["a", "a"]


def test_a_configuration_is_a_run(run, tmp_path):
    (tmp_path / "only.py").write_text(f"from kubesched import *\n{ONLY_ON}")
    profile = {
        "plugins": {"multiPoint": {"enabled": [{"name": "only"}]}},
        "pluginConfig": [{"name": "only", "args": {"guestURL": "file:///x", "guestConfig": "b"}}],
    }
    config = tmp_path / "scheduler.json"
    config.write_text(json.dumps({"apiVersion": API_VERSION, "kind": KIND, "profiles": [profile]}))
    flags = "--config", config, "--plugin", f"only={tmp_path / 'only.py'}", "-o", "json"
    runs = run(*flags, pods=[pod("x"), pod("other", schedulerName="other")]).json["runs"]
    placed = {each["name"]: [x["node"] for x in each["pods"]] for each in runs}
    assert placed == {"none": ["a", "b"], "scheduler.json": ["b", None]}


def test_a_failing_plugin_is_reported_after_the_figures(run):
    source = "class Plugin(FilterPlugin):\n    def filter(self, state, pod, node_info): 1 / 0"
    outcome = run(source=source)
    assert (outcome.status, row(outcome, "left waiting")) == (1, ["4"])
    assert re.search(r"error: demo: lab/wide-0 at 0s: .*ZeroDivisionError", outcome.err)


def test_a_long_run_shows_progress(run, monkeypatch):
    monkeypatch.setattr(simulating, "PROGRESS_SECONDS", 0)
    assert "none: at 1m, 3 of 4 pods have started" in run().err


def test_progress_names_the_hook_that_takes_the_time(run, monkeypatch):
    monkeypatch.setattr(simulating, "PROGRESS_SECONDS", 0)
    monkeypatch.setattr("kubesched_scheduler.plugins._plugin._SLOW_SHARE", 0)
    source = (
        "import time\nclass Plugin(FilterPlugin):\n"
        "    def filter(self, state, pod, node_info): time.sleep(0.05)"
    )
    said = r'pods have started; filter of plugin "demo" takes \d+% of the time'
    assert re.search(said, run(source=source).err)


def test_the_plot(run, tmp_path):
    many = "name,arrival,duration,cpu\n" + "".join(f"j{i},{i},0.5,4\n" for i in range(201))
    assert run("--plot", tmp_path / "plot.svg", pods=many).status == 0
    texts = re.findall(r"<text[^>]*>([^<]*)", (tmp_path / "plot.svg").read_text())
    assert {"cpu allocated", "Work on cpu", "lost", "Queue length", "wait", "none"} <= set(texts)


def test_a_plot_without_matplotlib_names_the_extra(run, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    outcome = run("--plot", tmp_path / "plot.svg")
    assert (outcome.status, outcome.out) == (2, "")
    assert "pip install 'kubesched[plots] @ file:" in outcome.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--explain", "shrot"], 'no pod or job "shrot" (did you mean "short"?)'),
        (["--by", "taem"], 'no pod has the label "taem" (did you mean "team"?)'),
        (["--plot", "plot.txt"], "must end in one of .svg"),
        (["--plot", "missing/plot.svg"], "there is no folder missing"),
        (["--guest-config", "x"], "--guest-config goes with PLUGIN"),
        (["missing.py"], "missing.py"),
    ],
)
def test_mistakes_are_refused_before_any_run(run, flags, message):
    outcome = run(*flags)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.slow
def test_the_guide_shows_real_output(tmp_path, monkeypatch):
    """The week takes long, so one run has the flags of both commands."""
    monkeypatch.chdir(shutil.copytree(examples.FOLDER / "gpu_cluster", tmp_path / "gpu_cluster"))
    blocks = {x.language: [] for x in documents.blocks("guides/judge-a-policy.md")}
    for block in documents.blocks("guides/judge-a-policy.md"):
        blocks[block.language].append(block.text.splitlines())
    [[generate]], [rows], [(compare, *table), (explain, *story)] = map(
        blocks.get, ("sh", "csv", "console")
    )
    subprocess.run([sys.executable, *shlex.split(generate)[1:]], check=True)
    assert set(rows) < set(Path("week/jobs.csv").read_text().splitlines())
    printed = kubesched(*shlex.split(compare)[2:], *shlex.split(explain)[-2:]).out
    rest = (line.split() for line in printed.splitlines())
    assert all(line.split() in rest for line in table + story if line != "..."), printed


@pytest.mark.parametrize("flags", [[], ["--claims"]])
def test_the_gpu_clusters_generator_repeats_and_its_jobs_run(tmp_path, flags):
    example = examples.FOLDER / "gpu_cluster"
    for folder in "ab":
        generate = sys.executable, example / "generate.py", tmp_path / folder, "--weeks=0.03"
        subprocess.run([*generate, *flags], check=True)
    jobs = tmp_path / "a" / "jobs.csv"
    assert jobs.read_text() == (tmp_path / "b" / "jobs.csv").read_text()
    given = "--nodes", tmp_path / "a" / "nodes.json", "--pods", jobs, "-o", "json"
    runs = kubesched("simulate", example / "fifo.py", example, *given).json["runs"]
    assert [x["jobs"]["finished"] for x in runs] == [len(jobs.read_text().splitlines()) - 1] * 2


def test_what_the_stock_rules_cannot_decide_is_named(run):
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}}
    kind = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "fast"}}
    late = {"provisioner": "example.com/disk", "volumeBindingMode": "WaitForFirstConsumer"}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    given = [claim | {"spec": {"storageClassName": "fast"}}, kind | late, pod("x", volumes=volumes)]
    assert "warning: none: not checked, as for default/x: " in run(pods=given).err
