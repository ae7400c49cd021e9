import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from kubesched_build.origin import url_of
from kubesched_cli.commands import new
from support import dockerignore
from support.command import kubesched


def requirement(folder):
    settings = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))
    return Requirement(*settings["project"]["dependencies"])


def test_the_project_passes_its_tests_and_runs(tmp_path):
    folder = tmp_path / "my projects" / "big-nodes"
    assert kubesched("new", folder).status == 0
    command = [sys.executable, "-m", "pytest", "--hypothesis-seed=0"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert "4 passed" in done.stdout, done.stdout
    files = "--nodes", folder / "nodes.yaml", "--pods", folder / "pods.yaml"
    (pod,) = kubesched("run", folder, *files, "-o", "json").json["pods"]
    assert pod["nodes"]["large"]["scores"] == {"big-nodes": 93}
    assert requirement(folder).url


def test_the_view_template_sees_the_pods_on_a_node(tmp_path):
    folder = tmp_path / "packer"
    assert kubesched("new", folder, "--template=view").status == 0
    files = "--nodes", folder / "nodes.yaml", "--pods", folder / "pods.yaml"
    assert "default/web -> busy" in kubesched("run", folder, *files).out


DUMPS = {"cluster.yaml", "cluster.json", "pending.yaml", "prod.yml", ".env", "data/.env"}
OWN = {"plugin.py", "rules/zones.py", "data/prices.json", "rules/data/a.csv", "pyproject.toml"}


@pytest.fixture
def littered(tmp_path):
    """A project with files of its own, and with dumps and secrets."""
    folder = tmp_path / "mine"
    assert kubesched("new", folder).status == 0
    for name in DUMPS | OWN | {"dump.txt", "old/dump.yaml", ".venv/a.py", "wheels/kubesched-1.whl"}:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def test_only_the_plugins_own_files_enter_the_image(littered):
    others = {"test_plugin.py", "noxfile.py", "wheels/kubesched-1.whl"}
    assert dockerignore.context(littered) == OWN | others


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_leaves_out_a_dump(littered):
    subprocess.run(["git", "init", "-q"], cwd=littered, check=True)
    listing = ["git", "ls-files", "--others", "--exclude-standard"]
    added = set(subprocess.check_output(listing, cwd=littered, text=True).splitlines())
    assert added & (DUMPS | OWN | {"nodes.yaml", "pods.yaml"}) == OWN | {"nodes.yaml", "pods.yaml"}


def test_the_current_folder_may_have_hidden_files(tmp_path, monkeypatch):
    (tmp_path / "mine" / ".venv").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "mine")
    assert kubesched("new", ".").status == 0
    assert Path("README.md").read_text(encoding="utf-8").startswith("# mine\n")


@pytest.mark.parametrize("existing", ["mine", "mine/plugin.py", "mine/.gitignore", "mine/notes"])
def test_nothing_is_overwritten(tmp_path, existing):
    file = tmp_path / existing
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(b"precious")
    result = kubesched("new", tmp_path / "mine")
    assert result.status == 2
    assert "choose a" in result.err
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [file]
    assert file.read_bytes() == b"precious"


@pytest.mark.parametrize("name", ["", "a b", "_a", "a.py", 'a"', "é", "a" * 64, "KubeSched", "aux"])
def test_a_bad_name_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    result = kubesched("new", name)
    assert result.status == 2
    assert "name" in result.err
    assert not any(tmp_path.iterdir())


def test_a_failed_write_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(new, "_render", lambda **_: {"first": "", "no such folder/second": ""})
    assert kubesched("new", tmp_path / "mine").status == 2
    assert not any((tmp_path / "mine").iterdir())


def test_an_unknown_origin_never_falls_back_on_an_index(tmp_path, monkeypatch):
    monkeypatch.setattr(new, "own_url", lambda: None)
    result = kubesched("new", tmp_path / "mine")
    assert result.status == 0
    assert f"replace {requirement(tmp_path / 'mine').url} with" in result.err


GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc123", "requested_revision": "main"}}
ARCHIVE = {"archive_info": {"hashes": {"sha256": "00ff"}}}


@pytest.mark.parametrize(
    ("url", "rest", "expected"),
    [
        ("file:///my%20work/k", {"dir_info": {"editable": True}}, "file:///my%20work/k"),
        ("file:///C:/my work/k.whl", ARCHIVE, "file:///C:/my%20work/k.whl"),
        ("https://example.com/k.whl", ARCHIVE, "https://example.com/k.whl#sha256=00ff"),
        ("ssh://git@example.com/k", GIT, "git+ssh://git@example.com/k@abc123"),
        ("https://me:pw@example.com/k", GIT, "git+https://example.com/k@abc123"),
        ("https://${A}:${B}@example.com/k", GIT, "git+https://${A}:${B}@example.com/k@abc123"),
        (
            "file:///r",
            {**GIT, "subdirectory": "a b"},
            "git+file://localhost/r@abc123#subdirectory=a%20b",
        ),
    ],
)
def test_the_origin_becomes_a_requirement(url, rest, expected):
    found = url_of(json.dumps({"url": url, **rest}))
    assert Requirement(f"kubesched @ {found}").url == expected


@pytest.mark.parametrize("record", [None, "", "[]", "{}", '{"url": 1}'])
def test_a_missing_or_broken_record_gives_no_origin(record):
    assert url_of(record) is None
