"""Builds Kubernetes' servers from the Go module k8s.io/kubernetes, and keeps them in the cache."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from kubesched._internal import InputError, KubeschedError
from kubesched_build.cache import cache_dir
from kubesched_deploy.releases import Release

SERVERS = ("kube-apiserver", "kube-scheduler", "kube-controller-manager")
_MODULE = "k8s.io/kubernetes"
_LOG_END = 2000


def servers(release: Release, tell: Callable[[str], None]) -> Path:
    """Return the folder that has that release's servers, having built them if need be."""
    folder = cache_dir() / "kubernetes" / str(release)
    programs = folder / "bin"
    if not programs.is_dir():
        if shutil.which("go") is None:
            raise InputError("building Kubernetes needs Go on PATH; see https://go.dev/doc/install")
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not programs.is_dir():
                tell(f"Building Kubernetes {release}, once. That takes some minutes.")
                # Only a finished build gets the name that is looked for.
                _build(release, folder).rename(programs)
    return programs


def _build(release: Release, folder: Path) -> Path:
    (folder / "go.mod").write_text(_go_mod(release, folder), encoding="utf-8")
    stamps = {"gitVersion": f"v{release}", "gitMajor": 1, "gitMinor": release.minor}
    stamped = (f"-X k8s.io/component-base/version.{key}={value}" for key, value in stamps.items())
    output = folder / "unfinished"
    # Without debugging information, the build is quicker and the programs are smaller.
    flags = "-mod=mod", "-trimpath", "-gcflags=all=-dwarf=false"
    linking = f"-ldflags=-s -w {' '.join(stamped)}"
    _go(release, folder, "build", *flags, linking, "-o", f"{output}{os.sep}", "tool")
    return output


def _go_mod(release: Release, folder: Path) -> str:
    """Kubernetes' own go.mod finds some modules in its source tree. Name their releases instead."""
    (folder / "go.mod").write_text("module servers\n", encoding="utf-8")
    module = json.loads(_go(release, folder, "list", "-m", "-json", f"{_MODULE}@v{release}"))
    replaced = json.loads(_go(release, folder, "mod", "edit", "-json", module["GoMod"]))["Replace"]
    staged = (each["Old"]["Path"] for each in replaced if "Version" not in each["New"])
    lines = (
        "module servers",
        f"go {module['GoVersion']}",
        f"require {_MODULE} v{release}",
        *(f"tool {_MODULE}/cmd/{name}" for name in SERVERS),
        *(f"replace {path} => {path} v0.{release.minor}.{release.patch}" for path in staged),
    )
    return "".join(f"{line}\n" for line in lines)


def _go(release: Release, folder: Path, *arguments: str) -> str:
    # With the default GOGC, the compiler spends much of its time collecting garbage.
    env = {"GOGC": "400"} | os.environ | {"CGO_ENABLED": "0", "GOWORK": "off"}
    done = subprocess.run(
        ["go", *arguments], cwd=folder, env=env, capture_output=True, encoding="utf-8", check=False
    )
    if done.returncode:
        said = done.stderr[-_LOG_END:].strip()
        raise KubeschedError(f"Go could not build Kubernetes {release}:\n{said}")
    return done.stdout
