import json
import subprocess
import sys
from textwrap import dedent, indent

import pytest

from kubesched_scheduler.profiles import API_VERSION, KIND
from support.command import kubesched
from support.shim import answers, module

HEAD = """
import time
from kubesched import *

class Plugin(FilterPlugin, ScorePlugin, ScoreExtensions):
    def score(self, state, pod, node_info):
        return 400 * int(node_info.name[1:])

    def normalize_score(self, state, pod, scores):
        highest = max(scores.values())
        scores.update({name: score * 100 // highest for name, score in scores.items()})

    def filter(self, state, pod, node_info):
"""
REFUSE_N2 = 'return Status.unschedulable("too hot") if node_info.name == "n2" else None'


@pytest.fixture
def project(tmp_path):
    """Write a plugin with this body of `filter`, and return the arguments that run it."""

    def write(body=REFUSE_N2, nodes=3, pods=({},)):
        (tmp_path / "demo.py").write_text(HEAD + indent(dedent(body), " " * 8), "utf-8")
        items = [{"kind": "Node", "metadata": {"name": f"n{n + 1}"}} for n in range(nodes)]
        for number, spec in enumerate(pods):
            items.append({"kind": "Pod", "metadata": {"name": f"p{number + 1}"}, "spec": spec})
        dump = tmp_path / "cluster.json"
        dump.write_text(json.dumps({"kind": "List", "items": items}))
        return [tmp_path / "demo.py", "--nodes", dump, "--pods", dump]

    return write


def test_json(project):
    done = kubesched("run", *project(), "-o", "json")
    refused = {"code": "Unschedulable", "reason": "too hot"}
    assert done.status == 0
    assert done.json == {
        "pods": [
            {
                "name": "p1",
                "namespace": "default",
                "node": "n3",
                "status": {"code": "Success", "reason": ""},
                "nodes": {
                    "n1": {"feasible": True, "scores": {"demo": 33}, "total": 33},
                    "n2": {"feasible": False, "plugin": "demo", "status": refused},
                    "n3": {"feasible": True, "scores": {"demo": 100}, "total": 100},
                },
            }
        ]
    }


def test_table(project):
    assert kubesched("run", *project(pods=[{}, {"nodeName": "n2"}])).out == dedent("""\
        default/p1 -> n3
          NODE  VERDICT        demo  TOTAL  REASON
          n3    chosen         100   100
          n1    feasible       33    33
          n2    Unschedulable               demo: too hot

        default/p2: not scheduled: already on node n2 (see --reschedule)

        2 pods: 1 placed, 1 not scheduled
        """)


@pytest.mark.parametrize(("flags", "node"), [([], "n2"), (["--reschedule"], "n3")])
def test_a_pod_that_has_a_node(project, flags, node):
    done = kubesched("run", *project(pods=[{"nodeName": "n2"}]), "-o", "json", *flags)
    assert done.json["pods"][0]["node"] == node


def test_a_large_table_is_cut_short_unless_asked(project):
    body = """
        number = int(node_info.name[1:])
        if number % 2:
            return Status.unschedulable("odd" if number > 100 else f"number {number}")
    """
    arguments = project(body, nodes=2000)
    short = kubesched("run", *arguments).out
    assert len(short.splitlines()) < 30
    assert "n101 and 949 more" in short
    assert "and 990 more feasible, 41 more refused (see --all-nodes)" in short
    assert len(kubesched("run", *arguments, "--all-nodes").out.splitlines()) > 2000


@pytest.mark.parametrize("flags", [[], ["--explain"], ["-o", "json"]])
def test_a_plugins_text_cannot_drive_the_terminal(project, flags):
    body = r"""
        print("\x1b[2J")
        if node_info.name == "n3":
            raise ValueError("\x1b[31m\rforged")
        return Status.unschedulable("\x1b[2J\u202e\nforged")
    """
    done = kubesched("run", *project(body), *flags)
    lines = (done.out + done.err).split("\n")
    assert "forged" in done.out
    assert all(line.isprintable() and not line.startswith("forged") for line in lines)


def test_unschedulable_is_a_result(project):
    done = kubesched("run", *project("return Status.unschedulable('no')"), "-o", "json")
    assert (done.status, done.json["pods"][0]["node"]) == (0, None)


def test_a_failure_gives_status_1_and_later_pods_still_run(project):
    arguments = project('{"p2": 0}[pod.metadata.name]', pods=[{}, {}])
    done = kubesched("run", *arguments, "-o", "json")
    assert done.status == 1
    assert [pod["status"]["code"] for pod in done.json["pods"]] == ["Error", "Success"]
    assert 'error: default/p1: running "demo" filter plugin: KeyError' in done.err
    assert "traceback:" in kubesched("run", *arguments, "--explain").out


def test_explain(project):
    arguments = project('klog.info("looking", node=node_info.name)')
    assert "--explain shows the log" in kubesched("run", *arguments).out
    table = kubesched("run", *arguments, "--explain").out
    assert '  demo filter n1: Success\n      info: looking node="n1"\n' in table
    assert "  demo score n1: Success, raw 400, normalized 33\n" in table
    assert "raw scores" not in table
    [pod] = kubesched("run", *arguments, "--explain", "-o", "json").json["pods"]
    assert pod["nodes"]["n1"]["rawScores"] == {"demo": 400}
    assert pod["nodes"]["n1"]["normalizedScores"] == {"demo": 33}
    assert pod["calls"][1] == {
        "plugin": "demo",
        "hook": "filter",
        "node": "n1",
        "status": {"code": "Success", "reason": ""},
        "logs": [{"severity": "info", "message": "looking", "pairs": {"node": "n1"}}],
    }


def test_an_endless_loop_names_the_line_and_the_flag(project):
    done = kubesched("run", *project("while True: pass"), "--timeout", "0.2")
    assert done.status == 1
    assert "still running after 0.2 s; fix the loop, or raise --timeout (at demo.py:14)" in done.out


def test_a_blocked_plugin_ends_the_command(project):
    arguments = ["run", *map(str, project("time.sleep(600)")), "--timeout", "0.2"]
    done = subprocess.run(
        [sys.executable, "-m", "kubesched_cli", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "error: a plugin is blocked, and cannot be interrupted: " in done.stderr


def test_a_long_run_shows_progress(project, monkeypatch):
    arguments = project(pods=[{}, {}])
    assert "Tried" not in kubesched("run", *arguments).err
    monkeypatch.setattr("kubesched_cli.running.PROGRESS_SECONDS", 0)
    assert "Tried 1 of 2 pods\n" in kubesched("run", *arguments).err


def test_a_configuration_names_what_it_leaves_out_once(project, tmp_path):
    source, *cluster = project(pods=[{}, {}])
    (tmp_path / "one.wasm").write_bytes(module(answers(prefilter=0, score=1 << 32)))
    config = tmp_path / "config.yaml"
    config.write_text(
        dedent("""
        apiVersion: kubescheduler.config.k8s.io/v1
        kind: KubeSchedulerConfiguration
        profiles:
        - plugins:
            multiPoint:
              enabled: [{name: Python, weight: 2}, {name: Wasm, weight: 5}]
          pluginConfig:
          - {name: Python, args: {guestURL: "https://plugins.invalid/main.wasm"}}
          - {name: Wasm, args: {guestURL: "file://one.wasm"}}
        """)
    )
    arguments = ["run", "--config", config, *cluster, "--plugin", f"Python={source}"]
    for output in ("table", "json"):
        done = kubesched(*arguments, "-o", output)
        assert (done.out + done.err).count("NodeResourcesFit") == 1
    assert "NodeResourcesFit" in done.json["leftOut"]
    assert done.json["pods"][0]["nodes"]["n3"]["scores"] == {"Python": 200, "Wasm": 5}
    assert kubesched(*arguments[:-2]).status == 2


def test_a_profile_that_no_pod_asks_for_gives_a_warning(project, tmp_path):
    profiles = [{"schedulerName": " default-scheduler"}]
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"apiVersion": API_VERSION, "kind": KIND, "profiles": profiles}))
    done = kubesched("run", "--config", config, *project()[1:], "-o", "json")
    assert done.json["pods"][0]["status"]["code"] == "Skip"
    assert """is one of the profiles' (" default-scheduler")""" in done.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--nodes n --pods p", "either PLUGIN or --config"),
        ("x.py --config c --nodes n --pods p", "either PLUGIN or --config"),
        ("--config - --nodes - --pods -", "cannot be both the configuration and the cluster"),
        ("x.py --nodes n --pods p --plugin a=b", "goes with --config"),
        ("--config c --nodes n --pods p --guest-config x", "goes with PLUGIN"),
        ("--config c --nodes n --pods p --plugin a", "is not NAME=PATH"),
        ("--config c --nodes n --pods p --plugin a=b --plugin a=c", "given 2 times"),
        ("x.py --nodes n --pods p --timeout nan", "not a number of seconds"),
        ("x.py --nodes n --pods p --memory-limit 1GB", "not a size such as 256Mi"),
        ("x.py --nodes missing.yaml --pods p", "missing.yaml"),
    ],
)
def test_bad_arguments_give_status_2(arguments, message):
    done = kubesched("run", *arguments.split())
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_a_bind_that_returns_none_is_a_failure(project):
    plugin, *inputs = project()
    source = "class Plugin(BindPlugin):\n    def bind(self, state, pod, node_name): pass"
    plugin.write_text(f"from kubesched import *\n{source}", "utf-8")
    done = kubesched("run", plugin, *inputs)
    assert done.status == 1
    assert "1 placed" not in done.out
    assert "the pod would stay pending; return Status.skip()" in " ".join(done.out.split())


def test_another_sdks_bind_stays_behind_the_default_binder(project, tmp_path):
    _, *inputs = project()
    (file := tmp_path / "other.wasm").write_bytes(module(answers(prefilter=0, filter=0, bind=0)))
    done = kubesched("run", file, *inputs, "-o", "json")
    assert (done.status, done.json["pods"][0]["node"]) == (0, "n1")
