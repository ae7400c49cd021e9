import shutil
from pathlib import Path

import pytest

from support.terminal import Terminal, installed

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """The work tree as it is now, committed to a repository elsewhere."""
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("needs git, and a clone of the project")
    copy = Terminal(tmp_path_factory.mktemp("source") / "my checkout")
    for name in copy.run("git", "-C", ROOT, "ls-files", "-zco", "--exclude-standard").split("\0"):
        if (ROOT / name).is_file():
            (copy.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy.folder / name)
    copy.run("git", "init")
    copy.run("git", "add", ".")
    author = "-c", "user.name=test", "-c", "user.email=test@example.com"
    copy.run("git", *author, "commit", "--no-gpg-sign", "--no-verify", "--message=Test")
    return copy.folder


@pytest.fixture(scope="session")
def dist(checkout, tmp_path_factory):
    """A folder with the sdist, and the wheel that was built from it."""
    terminal = Terminal(tmp_path_factory.mktemp("dist") / "my downloads")
    terminal.run("python", "-m", "build", "--outdir", ".", checkout)
    return terminal.folder


@pytest.fixture(scope="session")
def wheel(dist):
    (path,) = dist.glob("*.whl")
    return path


@pytest.fixture(scope="session")
def from_wheel(wheel, tmp_path_factory):
    """A terminal whose environment has the wheel, with no extra."""
    return installed(tmp_path_factory.mktemp("wheel") / "my work", wheel)
