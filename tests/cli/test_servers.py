"""`kubesched servers`, with Go itself on a stand-in for Kubernetes' modules."""

import subprocess
import zipfile

import pytest

from support.cluster import program
from support.command import kubesched

SERVERS = "kube-apiserver", "kube-controller-manager", "kube-scheduler"
KUBERNETES = {
    "go.mod": "module k8s.io/kubernetes\ngo 1.24.0\nrequire k8s.io/component-base v0.0.0\n"
    "replace k8s.io/component-base => ./staging/src/k8s.io/component-base\n",
    **{
        f"cmd/{name}/main.go": 'package main\nimport "k8s.io/component-base/version"\n'
        "func main() { version.Print() }\n"
        for name in SERVERS
    },
}
STAGED = {
    "go.mod": "module k8s.io/component-base\ngo 1.24.0\n",
    "version/version.go": "package version\nvar gitVersion, gitMajor, gitMinor string\n"
    "func Print() { println(gitVersion, gitMajor, gitMinor) }\n",
}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBESCHED_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def modules(tmp_path, monkeypatch):
    program("go", "conda-forge: go-nocgo")
    proxy = tmp_path / "proxy"
    for name, version, files in (
        ("k8s.io/kubernetes", "v1.36.3", KUBERNETES),
        ("k8s.io/component-base", "v0.36.3", STAGED),
    ):
        (folder := proxy / name / "@v").mkdir(parents=True)
        (folder / f"{version}.info").write_text(f'{{"Version": "{version}"}}', "utf-8")
        (folder / f"{version}.mod").write_text(files["go.mod"], "utf-8")
        with zipfile.ZipFile(folder / f"{version}.zip", "w") as archive:
            for path, text in files.items():
                archive.writestr(f"{name}@{version}/{path}", text)
    monkeypatch.setenv("GOPROXY", proxy.as_uri())
    monkeypatch.setenv("GOSUMDB", "off")
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "modules"))
    monkeypatch.setenv("GOFLAGS", "-modcacherw -buildvcs=false")


@pytest.mark.go
@pytest.mark.usefixtures("modules")
def test_a_version_is_built_once_and_knows_its_version(tmp_path, monkeypatch):
    first = kubesched("servers", "v1.36.3-eks-4096722")
    assert first.status == 0, first.err
    for name in SERVERS:
        said = subprocess.check_output([f"{first.out.strip()}/{name}"], stderr=subprocess.STDOUT)
        assert said == b"v1.36.3 1 36\n"
    monkeypatch.setenv("PATH", str(tmp_path))
    assert kubesched("servers", "1.36.3") == (0, first.out, "")


@pytest.mark.go
@pytest.mark.usefixtures("modules")
def test_a_failed_build_says_why_and_is_not_kept():
    for _ in range(2):
        done = kubesched("servers", "1.36.99")
        assert (bool(done.status), done.out) == (True, "")
        assert "Go could not build Kubernetes 1.36.99" in done.err


@pytest.mark.parametrize(
    ("version", "message"),
    [("1.36", "not a whole version"), ("../1.36.3", "not a whole version"), ("1.36.3", "needs Go")],
)
def test_what_is_refused(tmp_path, monkeypatch, version, message):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = kubesched("servers", version)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
