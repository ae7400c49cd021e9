"""Files that the released commits build go on working."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
import yaml

from kubesched_build import metadata
from support import examples, stage
from support.command import kubesched
from support.extender import args, passed, pod, scores, serving_nodes

pytestmark = pytest.mark.slow

FIRST, SECOND, THIRD = "9c6e0d8", "5dfc8f3", "4783fdd"
HERE = Path(__file__).parent
EXAMPLE = examples.FOLDER / "nodenumber"
CLUSTER = "--nodes", EXAMPLE / "nodes.yaml", "--pods", EXAMPLE / "pods.yaml"
WATCHING, KEEPING = HERE / "watching_plugin.py", HERE / "keeping_plugin.py"
REMEDIES = "Build it again, or set GODEBUG=cpu.fsrm=off"


@pytest.fixture(scope="module")
def built_by(tmp_path_factory):
    """Return a function that builds a plugin with a release's code, and returns the folder."""

    @cache
    def built_by(release, plugin):
        folder = tmp_path_factory.mktemp(release)
        archive = ["git", "archive", release, "sdk", "host_shim", "wit", "examples/nodenumber"]
        packed = subprocess.run(archive, cwd=HERE.parents[1], capture_output=True)
        if packed.returncode:
            pytest.skip(f"needs a clone with commit {release}, whose code does the build")
        subprocess.run(["tar", "x"], cwd=folder, input=packed.stdout, check=True)
        build = ["build", plugin, "--out", "core.wasm", "--component", "component.wasm"]
        path = os.pathsep.join(str(folder / top) for top in ("sdk", "host_shim"))
        command = [sys.executable, "-m", "kubesched_cli", *build]
        subprocess.run(command, cwd=folder, env={**os.environ, "PYTHONPATH": path}, check=True)
        # Today's code would have recorded this, so the release's code did build the file.
        assert metadata.read((folder / "core.wasm").read_bytes()).needs_serve is None
        return folder

    return built_by


@pytest.fixture
def folder(built_by):
    return built_by(FIRST, "examples/nodenumber")


@pytest.fixture(params=["core", "component"])
def file(request, folder):
    return folder / f"{request.param}.wasm"


def test_run(file):
    old, new = (kubesched("run", plugin, *CLUSTER, "-o", "json") for plugin in (file, EXAMPLE))
    assert (old.status, old.json) == (0, new.json)
    assert any(each["node"] for each in old.json["pods"])


def test_serve(file, tmp_path):
    with serving_nodes(["n1", "n2"], tmp_path / "log", file) as server:
        _, result = server.post("prioritize", args(pod("web-2"), ["n1", "n2"]))
    assert scores(result) == {"n1": 0, "n2": 1}


def test_inspect(file):
    report = kubesched("inspect", file, "-o", "json").json
    assert (report["name"], report["kind"]) == ("nodenumber", file.stem)
    assert (report["loads"], "score" in report["exports"]) == (file.stem == "core", True)


def test_config(folder):
    (profile,) = yaml.safe_load(kubesched("config", folder / "core.wasm").out)["profiles"]
    assert profile["plugins"]["multiPoint"]["enabled"] == [{"name": "nodenumber", "weight": 1}]


@pytest.mark.parametrize("origin", [(FIRST, "examples/nodenumber"), (SECOND, KEEPING)])
def test_each_command_warns_that_the_wasm_scheduler_may_run_it_wrongly(built_by, origin):
    file = built_by(*origin) / "core.wasm"
    inspected = kubesched("inspect", file, "-o", "json")
    assert inspected.status == 0
    assert [REMEDIES in each for each in inspected.json["hazards"]] == [True]
    deploy = (
        "manifests",
        file,
        "--image=plugin:1",
        "--scheduler-name=second",
        "--kubernetes-version=1.34.3",
    )
    for command in (("config", file), (*deploy, "--wasm-scheduler=scheduler:1")):
        done = kubesched(*command)
        assert (done.status, done.err.count(REMEDIES)) == (0, 1)
    # `serve` runs it on wasmtime, which has no such fault.
    assert REMEDIES not in kubesched(*deploy).err


def test_a_file_that_believes_the_hosts_date_runs_and_is_warned_of(built_by):
    file = built_by(THIRD, "examples/nodenumber") / "core.wasm"
    old, new = (kubesched("run", plugin, *CLUSTER, "-o", "json") for plugin in (file, EXAMPLE))
    assert (old.status, old.json) == (0, new.json)
    (hazard,) = kubesched("inspect", file, "-o", "json").json["hazards"]
    assert "If it reads the date" in hazard


@pytest.fixture
def five_pods(tmp_path):
    """The flags of `run` for five pods and the nodes a and b."""
    lists = {"nodes": map(stage.node, "ab"), "pods": (stage.pod(f"web-{n}") for n in range(5))}
    for name, items in lists.items():
        listed = {"apiVersion": "v1", "kind": "List", "items": list(items)}
        (tmp_path / f"{name}.json").write_text(json.dumps(listed))
    return "--nodes", tmp_path / "nodes.json", "--pods", tmp_path / "pods.json", "-o", "json"


@pytest.mark.parametrize("kind", ["core", "component"])
@pytest.mark.parametrize("flags", [(), ("--explain",)])
def test_a_file_with_watches_cached_and_reuse_scores_runs(built_by, five_pods, kind, flags):
    done = kubesched("run", built_by(SECOND, WATCHING) / f"{kind}.wasm", *five_pods, *flags)
    *placed, last = (each["node"] for each in done.json["pods"])
    assert (sorted(placed[:2]), sorted(placed[2:]), last) == (["a", "b"], ["a", "b"], None)


def test_a_file_with_watches_is_configured_for_serve(built_by):
    file = built_by(SECOND, WATCHING) / "core.wasm"
    (problem,) = kubesched("inspect", file, "-o", "json").json["problems"]
    assert "run it with `kubesched serve`" in problem
    done = kubesched("config", file, "--extender", "http://127.0.0.1:8888")
    (extender,) = yaml.safe_load(done.out)["extenders"]
    assert extender["nodeCacheCapable"]


def test_a_file_with_keep_nodes_runs_and_is_served(built_by, five_pods, tmp_path):
    file = built_by(SECOND, KEEPING) / "core.wasm"
    assert [each["node"] for each in kubesched("run", file, *five_pods).json["pods"]] == ["b"] * 5
    with serving_nodes("ab", tmp_path / "log", file) as server:
        assert passed(server.post("filter", args(pod(), ["a", "b"]))[1]) == ["b"]
