"""Files that the released commit builds go on working."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from kubesched_build import metadata
from support import examples
from support.command import kubesched
from support.extender import Server, args, pod, scores

pytestmark = pytest.mark.slow

RELEASED = "9c6e0d8"
EXAMPLE = examples.FOLDER / "nodenumber"
CLUSTER = "--nodes", EXAMPLE / "nodes.yaml", "--pods", EXAMPLE / "pods.yaml"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    archive = ["git", "archive", RELEASED, "sdk", "host_shim", "wit", "examples/nodenumber"]
    packed = subprocess.run(archive, cwd=Path(__file__).parents[2], capture_output=True)
    if packed.returncode:
        pytest.skip(f"needs a clone with commit {RELEASED}, whose code does the build")
    subprocess.run(["tar", "x"], cwd=folder, input=packed.stdout, check=True)
    build = ["build", "examples/nodenumber", "--out", "core.wasm", "--component", "component.wasm"]
    path = os.pathsep.join(str(folder / top) for top in ("sdk", "host_shim"))
    command = [sys.executable, "-m", "kubesched_cli", *build]
    subprocess.run(command, cwd=folder, env={**os.environ, "PYTHONPATH": path}, check=True)
    # Only the released SDK has a module of this name.
    assert "kubesched._hooks" in metadata.read((folder / "core.wasm").read_bytes()).modules
    return folder


@pytest.fixture(params=["core", "component"])
def file(request, folder):
    return folder / f"{request.param}.wasm"


def test_run(file):
    old, new = (kubesched("run", plugin, *CLUSTER, "-o", "json") for plugin in (file, EXAMPLE))
    assert (old.status, old.json) == (0, new.json)
    assert any(each["node"] for each in old.json["pods"])


def test_serve(file, tmp_path):
    with Server(tmp_path / "log", file) as server:
        _, result = server.post("prioritize", args(pod("web-2"), ["n1", "n2"]))
    assert scores(result) == {"n1": 0, "n2": 1}


def test_inspect(file):
    report = kubesched("inspect", file, "-o", "json").json
    assert (report["name"], report["kind"]) == ("nodenumber", file.stem)
    assert (report["loads"], "score" in report["exports"]) == (file.stem == "core", True)


def test_config(folder):
    (profile,) = yaml.safe_load(kubesched("config", folder / "core.wasm").out)["profiles"]
    assert profile["plugins"]["multiPoint"]["enabled"] == [{"name": "nodenumber", "weight": 1}]
