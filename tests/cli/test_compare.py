"""What `kubesched compare` refuses before it starts anything. tests/cluster has the rest."""

import pytest

from support import examples
from support.command import kubesched

ZONE = examples.FOLDER / "zone"
FILES = "--nodes", ZONE / "nodes.yaml", "--pods", ZONE / "pods.yaml"


def test_missing_programs_come_with_the_command_that_installs_them(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = kubesched("compare", ZONE, *FILES)
    assert (done.status, done.out) == (2, "")
    assert "needs etcd, kube-apiserver, kube-scheduler on PATH" in done.err
    assert "conda install -c conda-forge etcd" in done.err
    assert "kubesched servers VERSION" in done.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give PLUGIN, --config FILE, or both"),
        (["--config=a.yaml", "--guest-config=1"], "--guest-config goes with PLUGIN"),
        ([ZONE, "--weight=0"], "not a whole number"),
        ([ZONE, "--config=-", "--pods=-"], "standard input"),
    ],
)
def test_bad_arguments(arguments, message):
    done = kubesched("compare", *FILES, *arguments)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
