"""NodeNumber gives one answer, as source, core module, component and upstream's TinyGo build."""

import json
from pathlib import Path

import pytest

from kubesched_build.pipeline import build
from kubesched_build.source import PluginSource
from kubesched_scheduler.manifests import load_documents
from support import upstream
from support.command import kubesched

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "examples" / "nodenumber"


def copies(path, original, names):
    items = [original | {"metadata": {**original.get("metadata", {}), "name": n}} for n in names]
    path.write_text(json.dumps({"kind": "List", "items": items}))
    return path


@pytest.fixture(params=["bare", pytest.param("real", marks=pytest.mark.upstream)])
def cluster(request, tmp_path):
    node, pod = {"kind": "Node"}, {"kind": "Pod"}
    if request.param == "real":
        real = upstream.checkout() / "scheduler" / "test" / "testdata" / "yaml"
        node, pod = (load_documents(real / f"{kind}.yaml")[0].value for kind in ("node", "pod"))
    nodes = copies(tmp_path / "nodes.json", node, ["node-1", "node-2", "node-3"])
    return ["--nodes", nodes, "--pods", copies(tmp_path / "pods.json", pod, ["web-2", "web"])]


def run(plugin, cluster, reverse, *flags):
    config = json.dumps({"reverse": reverse})
    done = kubesched("run", plugin, *cluster, "--guest-config", config, "-o", "json", *flags)
    assert done.status == 0, done.err
    return done.out


@pytest.fixture(scope="module")
def built():
    return build(PluginSource.find(SOURCE))


@pytest.mark.parametrize(
    ("reverse", "totals"), [(False, [[0, 10, 0], [10, 10, 10]]), (True, [[10, 0, 10], [0, 0, 0]])]
)
def test_our_three_forms(built, cluster, reverse, totals):
    native = run(SOURCE, cluster, reverse)
    pods = json.loads(native)["pods"]
    assert [[node["total"] for node in pod["nodes"].values()] for pod in pods] == totals
    assert run(built.core, cluster, reverse) == native
    assert run(built.component, cluster, reverse) == native


def test_the_wasm_flag_builds_and_explains_alike(cluster):
    built, native = (
        json.loads(run(SOURCE, cluster, False, "--explain", *flag)) for flag in (["--wasm"], [])
    )
    assert built | {"hookTimes": None} == native | {"hookTimes": None}


@pytest.mark.upstream
@pytest.mark.parametrize("reverse", [False, True])
def test_tinygo(cluster, reverse):
    tinygo = upstream.checkout() / "examples" / "nodenumber" / "main.wasm"
    assert run(tinygo, cluster, reverse) == run(SOURCE, cluster, reverse)


def test_inspect_and_config_know_our_files(built):
    core, component = (kubesched("inspect", file, "-o", "json").json for file in built[:2])
    assert (core["name"], core["loads"], core["hazards"]) == ("nodenumber", True, [])
    assert core["versions"].keys() == {"kubesched", "componentize-py", "python"}
    assert (component["kind"], component["loads"]) == ("component", False)
    assert component["extensionPoints"] == core["extensionPoints"]
    assert "kubesched:plugin/host" in component["imports"]
    assert "deploy the core module" in kubesched("config", built.component).err
    for command in ("config", "inspect"):
        done = kubesched(command, built.core, "--guest-config", '{"reverse": 1}')
        assert done.status == 1
        assert "reverse" in done.out + done.err
