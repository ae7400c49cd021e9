import tarfile
import zipfile

import pytest

from support.terminal import Terminal

pytestmark = pytest.mark.packaging

PACKAGES = {"sdk": "kubesched*/**/*", "host_shim": "kubesched*/**/*"}


def files(folder, pattern):
    return {path.relative_to(folder).as_posix() for path in folder.glob(pattern) if path.is_file()}


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_the_wheel_has_every_file_of_the_packages_and_no_other(wheel, checkout):
    expected = {
        name for top, pattern in PACKAGES.items() for name in files(checkout / top, pattern)
    }
    expected |= {f"kubesched_build/{name}" for name in files(checkout, "wit/**/*")}
    assert {name for name in contents(wheel) if ".dist-info/" not in name} == expected
    for ending in ("py.typed", "world.wit", ".so", "schema.json", ".wat", "gitignore.tmpl"):
        assert any(name.endswith(ending) for name in expected), ending
    assert wheel.name.endswith("-py3-none-any.whl")


def test_the_sdist_has_the_sources_of_what_is_generated(dist):
    (sdist,) = dist.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert {"LICENSE", "wit/world.wit", "sdk/scanner/module.c", "sdk/schema/main.go"} <= names


def test_the_sdist_and_the_checkout_give_the_same_wheel(wheel, checkout, tmp_path):
    Terminal(tmp_path).run("python", "-m", "build", "--wheel", "--outdir", ".", checkout)
    assert contents(tmp_path / wheel.name) == contents(wheel)
