"""A user's terminal: a folder, a virtual environment, and nothing of this checkout's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

_INHERITED = ("PYTHON", "PYTEST", "VIRTUAL_ENV", "KUBESCHED", "HYPOTHESIS", "MYPY", "NOX", "GIT_")


class Terminal:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.venv = None
        self.env = {key: text for key, text in os.environ.items() if not key.startswith(_INHERITED)}
        self.env |= {"KUBESCHED_CACHE_DIR": str(folder / ".cache"), "PYTHONIOENCODING": "utf-8"}

    def activate(self, venv):
        self.venv = self.folder / venv
        self.env["VIRTUAL_ENV"] = str(self.venv)
        self.env["PATH"] = f"{scripts(self.venv)}{os.pathsep}{self.env['PATH']}"

    def cd(self, folder):
        self.folder /= folder

    def program(self, name):
        """Look only in the environment, so that one of the checkout's cannot stand in."""
        if self.venv is None:
            return sys.executable if name in ("python", "python3") else name
        found = shutil.which(name, path=scripts(self.venv))
        assert found, f"{name} is not installed in {self.venv}"
        return found

    def run(self, name, *args, status=0):
        """Return all that the command printed."""
        done = subprocess.run(
            [self.program(name), *map(str, args)],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        assert done.returncode == status, done.stdout
        return done.stdout


def scripts(venv):
    return Path(venv, "Scripts" if os.name == "nt" else "bin")


def installed(folder, requirement):
    """Return a terminal in `folder`, whose new environment has only this and what it needs."""
    terminal = Terminal(folder)
    terminal.run("python", "-m", "venv", ".venv")
    terminal.activate(".venv")
    terminal.run("pip", "install", requirement)
    return terminal
