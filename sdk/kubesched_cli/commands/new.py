"""Start a project: a plugin, a sample cluster, tests, nox sessions and a Dockerfile.

It never overwrites a file.
"""

import argparse
import json
import os
import re
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from string import Template

from kubesched._internal import InputError
from kubesched_build.origin import PLACEHOLDER, installed_by_uv, own_url
from kubesched_cli.render.terminal import plain, say

_TEMPLATE = Path(__file__).parents[1] / "template"
_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_-]{0,61}[A-Za-z0-9])?")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com[0-9]|lpt[0-9]")
_DEPENDENCIES = ("kubesched", "pytest", "hypothesis", "nox", "mypy", "ruff", "pip")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", metavar="NAME", help="a new or empty folder, whose name the plugin takes"
    )
    parser.add_argument(
        "--template",
        choices=("basic", "view"),
        default="basic",
        help="basic (the default) reads only nodes; view also sees the pods on them",
    )


def run(args: argparse.Namespace) -> int:
    if not args.name:
        raise InputError("give the plugin a name, such as my-plugin")
    folder = Path(args.name)
    name = folder.resolve().name
    _check_name(name)
    url = own_url()
    requirement = json.dumps(f"kubesched[serve,testing] @ {url or PLACEHOLDER}")
    files = _render(template=args.template, name=name, requirement=requirement)
    _check_folder(folder, files)
    _write(folder, files)
    if url is None:
        say(
            "warning",
            f"cannot tell where kubesched was installed from; in {folder / 'pyproject.toml'},"
            f" replace {PLACEHOLDER} with the URL of its wheel or checkout",
        )
    print(f"Wrote {', '.join(files)}\nNext, in {plain(str(folder))}:\n")
    if not (find_spec("pytest") and find_spec("hypothesis")):
        uv = "uv sync\n  . .venv/bin/activate"
        print(" ", uv if installed_by_uv() else 'pip install -e ".[dev]"')
    print("  pytest\n  kubesched run")
    if args.template == "basic":
        print("  kubesched build")
    return 0


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a plugin; use up to 63 letters, digits, - and _, with a letter"
            " or digit at each end, such as my-plugin"
        )
    if name.lower() in _DEPENDENCIES:
        raise InputError(f"the project will depend on {name.lower()}; choose another name")
    if _WINDOWS_DEVICE.fullmatch(name.lower()):
        raise InputError(f"{name!r} cannot name a folder on Windows; choose another name")


def _render(template: str, **values: str) -> dict[str, str]:
    """A template's folder has the files in which it differs from the basic one.

    The suffix keeps tools from taking a template for the real thing.
    """
    values["python"] = f"{sys.version_info.major}.{sys.version_info.minor}"
    return {
        path.stem.replace("dot-", "."): Template(path.read_text("utf-8")).substitute(values)
        for path in (*sorted(_TEMPLATE.glob("*.tmpl")), *_TEMPLATE.glob(f"{template}/*.tmpl"))
    }


def _check_folder(folder: Path, files: dict[str, str]) -> None:
    if not os.path.lexists(folder):
        return
    if not folder.is_dir():
        raise InputError(f"{folder}: exists and is not a folder; choose another name")
    for path in sorted(folder.iterdir()):
        # A fresh folder may have a .git or a .venv.
        if path.name in files or not path.name.startswith("."):
            raise InputError(f"{folder}: already has {path.name}; choose a new or empty folder")


def _write(folder: Path, files: dict[str, str]) -> None:
    """Write every file or none, so that the command can be run again."""
    folder.mkdir(parents=True, exist_ok=True)
    written = []
    try:
        for name, text in files.items():
            with (folder / name).open("x", encoding="utf-8", newline="\n") as file:
                written.append(folder / name)
                file.write(text)
    except BaseException:
        for path in written:
            with suppress(OSError):
                path.unlink()
        raise
