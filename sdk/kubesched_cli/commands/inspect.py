"""Show what a wasm file is, and whether the scheduler's wasm host would load it.

If you give source, it is built first. The exit status is 0 if the host would load the file, 1 if it
would not, and 2 for bad input. "Hazards" lists what could go wrong after the file has loaded.
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kubesched._internal import PluginError
from kubesched_cli import options
from kubesched_cli.render import contents
from kubesched_cli.render.terminal import say, tell

if TYPE_CHECKING:
    from kubesched_scheduler.plugins import Report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a built .wasm file, or source")
    options.add_guest_config(parser, "also check that the plugin starts with this configuration")
    options.add_output(parser)


def run(args: argparse.Namespace) -> int:
    from kubesched_build.pipeline import build
    from kubesched_build.source import PluginSource, is_source
    from kubesched_scheduler.plugins import inspect_file, start_problem

    file = args.file
    if is_source(file):
        file = build(PluginSource.find(file), progress=tell, warn=partial(say, "warning")).core
    report = inspect_file(file)
    # Our own guests take seconds to compile, and only their configuration can stop them.
    worth_starting = not report.problems and (args.guest_config is not None or not report.ours)
    if worth_starting and (problem := start_problem(file, args.guest_config or "")):
        report.problems.append(problem)
    if args.output == "json":
        print(json.dumps(_json(report), indent=2))
    else:
        print("\n".join(contents.lines(_sections(report))))
    return PluginError.exit_status if report.problems else 0


def _json(report: "Report") -> dict[str, object]:
    return {
        "name": report.name,
        "kind": report.kind,
        "size": report.size,
        "versions": report.versions,
        "extensionPoints": report.points,
        "exports": report.exports,
        "imports": report.imports,
        "loads": not report.problems,
        "problems": report.problems,
        "hazards": report.hazards,
        **(asdict(report.contents) if report.contents else {}),
    }


def _sections(report: "Report") -> dict[str, Sequence[str]]:
    imports = [
        f"{module}: {', '.join(names)}" if names else module
        for module, names in report.imports.items()
    ]
    return {
        "Name": [report.name],
        "Kind": ["core module" if report.kind == "core" else "component"],
        "Size": [f"{report.size:,} bytes"],
        **(contents.sections(report.contents) if report.contents else {}),
        "Built with": [", ".join(map(" ".join, report.versions.items())) or "unknown"],
        "Extension points": [", ".join(report.points) or "none"],
        "Exports": [", ".join(report.exports) or "none"],
        "Imports": imports or ["none"],
        "Host would load it": [f"no: {problem}" for problem in report.problems] or ["yes"],
        "Hazards": report.hazards,
    }
