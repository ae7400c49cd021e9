"""Show what a wasm file is, and whether the scheduler's wasm host would load it.

If you give source, it is built first. The exit status is 0 if the host would load the file, 1 if it
would not, and 2 for bad input. With --source, 0 and 1 say whether the file matches that source.
"Hazards" lists what could go wrong after the file has loaded.
"""

import argparse
import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from kubesched._internal import InputError, PluginError
from kubesched_build import metadata
from kubesched_build.source import PluginSource, is_source
from kubesched_cli import options
from kubesched_cli.render import contents, cyclonedx
from kubesched_cli.render.terminal import plain, say, tell

if TYPE_CHECKING:
    from kubesched_scheduler.plugins import Report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a built .wasm file, or source")
    options.add_guest_config(parser, "also check that the plugin starts with this configuration")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--source", metavar="PLUGIN", type=Path, help="only say whether FILE was built from this")
    add(
        "-o",
        "--output",
        choices=("table", "json", "schema", "cyclonedx"),
        help="table (the default), json, the JSON Schema of the plugin's configuration, or the"
        " bundled packages as a CycloneDX bill of materials",
    )


def run(args: argparse.Namespace) -> int:
    from kubesched_build.pipeline import build
    from kubesched_scheduler.plugins import inspect_file, start_problem

    file = args.file
    if args.guest_config is not None and (args.source or args.output in ("schema", "cyclonedx")):
        raise InputError("a configuration is checked only for -o table and -o json; leave it out")
    if args.source:
        return _match(file, inspect_file(file), args.source)
    if is_source(file):
        if args.output == "schema":  # No build, which a plugin for `serve` may not allow.
            return _show(_schema_of_source(file))
        file = build(PluginSource.find(file), progress=tell, warn=partial(say, "warning")).core
    report, binary = inspect_file(file), file.read_bytes()
    sha256, built = hashlib.sha256(binary).hexdigest(), metadata.read(binary)
    schema = built.config_schema if built else None
    if args.output == "schema":
        return _show(schema or _unrecorded(file, "its configuration"))
    if args.output == "cyclonedx":
        inside = report.contents or _unrecorded(file, "its packages")
        return _show(cyclonedx.bom(report.name, sha256, inside, report.versions))
    # Our own guests take seconds to compile, and only their configuration can stop them.
    worth_starting = not report.problems and (args.guest_config is not None or not report.ours)
    if worth_starting and (problem := start_problem(file, args.guest_config or "")):
        report.problems.append(problem)
    if args.output == "json":
        _show(_json(report, sha256) | ({"configSchema": schema} if schema else {}))
    else:
        print("\n".join(contents.lines(_sections(report, sha256))))
    return PluginError.exit_status if report.problems else 0


def _show(document: dict[str, Any]) -> int:
    print(json.dumps(document, indent=2))
    return 0


def _unrecorded(file: Path, what: str) -> NoReturn:
    raise InputError(f"{file}: does not record {what}; build it with this version of kubesched")


def _schema_of_source(path: Path) -> dict[str, Any]:
    from kubesched_build.config_schema import schema_of
    from kubesched_deploy.configuration import opened

    opened(path)  # Imports it within the limits, and keeps what it prints out of the JSON.
    return schema_of(PluginSource.find(path))


def _match(file: Path, report: "Report", path: Path) -> int:
    from kubesched_build.survey import survey

    built = report.contents or _unrecorded(file, "its source")
    source = metadata.Contents.of(survey(PluginSource.find(path)).contents)
    if built.digest == source.digest:
        print(plain(f"{file} matches {path}: source digest {built.digest}"))
        return 0
    print(plain(f"{file} does not match {path}:"))
    causes = [*_differences(built, source)]
    for cause in causes or ["the content of a file differs, or the class, or the time zone data"]:
        print(plain(f"  {cause}"))
    return PluginError.exit_status


def _differences(built: metadata.Contents, source: metadata.Contents) -> Iterator[str]:
    def parts(inside: metadata.Contents) -> set[str]:
        return {*inside.modules, *inside.data, *contents.packages(inside)}

    yield from (f"only the file has {each}" for each in sorted(parts(built) - parts(source)))
    yield from (f"only the source has {each}" for each in sorted(parts(source) - parts(built)))


def _json(report: "Report", sha256: str) -> dict[str, object]:
    inside = asdict(report.contents) if report.contents else {}
    return {
        "name": report.name,
        "kind": report.kind,
        "size": report.size,
        "fileSha256": sha256,
        "versions": report.versions,
        "extensionPoints": report.points,
        "exports": report.exports,
        "imports": report.imports,
        "loads": not report.problems,
        "problems": report.problems,
        "hazards": report.hazards,
        **{"sourceDigest" if key == "digest" else key: value for key, value in inside.items()},
    }


def _sections(report: "Report", sha256: str) -> dict[str, Sequence[str]]:
    imports = [
        f"{module}: {', '.join(names)}" if names else module
        for module, names in report.imports.items()
    ]
    return {
        "Name": [report.name],
        "Kind": ["core module" if report.kind == "core" else "component"],
        "Size": [f"{report.size:,} bytes"],
        "File SHA-256": [sha256],
        **(contents.sections(report.contents) if report.contents else {}),
        "Built with": [", ".join(map(" ".join, report.versions.items())) or "unknown"],
        "Extension points": [", ".join(report.points) or "none"],
        "Exports": [", ".join(report.exports) or "none"],
        "Imports": imports or ["none"],
        "Host would load it": [f"no: {problem}" for problem in report.problems] or ["yes"],
        "Hazards": report.hazards,
    }
