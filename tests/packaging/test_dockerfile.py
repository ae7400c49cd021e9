"""Follows the Dockerfile of `kubesched new`, with a new environment as its base image."""

import copy
import json
import shutil
import subprocess

import pytest

from support import dockerignore
from support.terminal import Terminal

pytestmark = [
    pytest.mark.packaging,
    pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell"),
]


def test_the_steps_give_a_server_and_a_module(from_wheel, tmp_path):
    author = copy.copy(from_wheel)
    project, root = tmp_path / "mine", tmp_path / "image"
    author.run("kubesched", "new", project)
    author.folder = project
    settings = project / "pyproject.toml"
    text = settings.read_text("utf-8").replace("dependencies = [", 'dependencies = ["tomli-w",')
    settings.write_text(text, "utf-8")
    plugin = project / "plugin.py"
    plugin.write_text(f"import tomli_w\n{plugin.read_text('utf-8')}", "utf-8")
    author.run("pip", "wheel", "--wheel-dir", "wheels", ".")

    sent = tmp_path / "context"
    for name in dockerignore.context(project):
        (sent / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(project / name, sent / name)

    image = Terminal(root)
    image.run("python", "-m", "venv", "base")
    image.activate("base")
    lines = (project / "Dockerfile").read_text("utf-8").replace("\\\n", "").splitlines()
    for verb, _, rest in (line.partition(" ") for line in lines):
        if verb == "WORKDIR":
            image.folder = root / rest.lstrip("/")
            image.folder.mkdir()
        elif verb == "RUN":
            subprocess.run(["sh", "-c", rest], cwd=image.folder, env=image.env, check=True)
        elif verb == "COPY" and rest.startswith("--from"):
            module = root / rest.split()[1].lstrip("/")
        elif verb == "COPY":
            sources = " ".join(word for word in rest.split()[:-1] if not word.startswith("--"))
            subprocess.run(
                ["sh", "-c", f'cp -R {sources} "$0"', image.folder], cwd=sent, check=True
            )

    files = "--nodes", project / "nodes.yaml", "--pods", project / "pods.yaml"
    for form in (root / "plugin", module):
        assert "default/web -> large" in image.run("kubesched", "run", form, *files)
    packages = {each["name"] for each in json.loads(image.run("pip", "list", "--format=json"))}
    assert "aiohttp" in packages
    assert "pytest" not in packages
