"""What the commands take from the project that they are run in."""

import pytest

from support import examples
from support.command import kubesched


def test_run_needs_no_arguments(monkeypatch, tmp_path):
    named = kubesched("run", examples.FOLDER / "zone")
    assert "default/in-b -> node-b" in named.out
    monkeypatch.chdir(examples.FOLDER / "zone")
    assert kubesched("run") == named
    monkeypatch.chdir(tmp_path)
    done = kubesched("run", "--stock")
    assert (done.status, done.err) == (2, "error: there is no nodes.yaml; pass --nodes FILE\n")


def test_a_configuration_from_a_file(tmp_path):
    plugin, file = examples.FOLDER / "nodenumber", tmp_path / "config.json"
    file.write_text('{"reverse": true}\n', "utf-8-sig")
    done = kubesched("run", plugin, "--guest-config-file", file)
    assert done == kubesched("run", plugin, "--guest-config", '{"reverse": true}')
    assert done != kubesched("run", plugin)


@pytest.mark.parametrize(("content", "problem"), [(None, "No such file"), (b"\xff", "not UTF-8")])
def test_a_configuration_that_cannot_be_read(tmp_path, content, problem):
    if content:
        (tmp_path / "config").write_bytes(content)
    done = kubesched("run", examples.FOLDER / "zone", "--guest-config-file", tmp_path / "config")
    assert done.status == 2
    assert f"{tmp_path / 'config'}: " in done.err
    assert problem in done.err


def test_one_pod_for_a_gangs_job_gets_a_hint():
    job = examples.FOLDER / "gang", "--pods", examples.FOLDER / "gang" / "job.yaml"
    assert "pass --replicas" in kubesched("run", *job).err
    assert "--replicas" not in kubesched("run", *job, "--replicas").err
    assert "--replicas" not in kubesched("run", job[0]).err
