"""Build a plugin to a WebAssembly module that the scheduler loads.

An unchanged plugin is not built again.
"""

import argparse
from functools import partial
from pathlib import Path

from kubesched._internal import InputError
from kubesched_build import limits
from kubesched_build.source import FORMS, PluginSource
from kubesched_cli.options import memory_size, seconds
from kubesched_cli.render.terminal import say, tell


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "plugin",
        metavar="PLUGIN",
        type=Path,
        nargs="?",
        default=Path(),
        help=f"{FORMS} (default: this folder)",
    )
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        help="the file to write (default: main.wasm in the folder, or STEM.wasm beside STEM.py)",
    )
    parser.add_argument(
        "--component",
        metavar="FILE",
        type=Path,
        help="also write a WebAssembly component, for hosts other than the scheduler",
    )
    parser.add_argument(
        "--memory-limit",
        metavar="SIZE",
        type=memory_size,
        default=limits.DEFAULT_MEMORY,
        help=f"the most memory for one instance (default: {limits.DEFAULT_MEMORY // limits.MIB}Mi)",
    )
    parser.add_argument("--strict", action="store_true", help="treat warnings as errors")
    parser.add_argument(
        "--budget",
        metavar="SECONDS",
        type=seconds,
        default=limits.DEFAULT_BUDGET,
        help="about how long one call of a hook may work; 0 for no limit (default: %(default)g)",
    )


def run(args: argparse.Namespace) -> int:
    from kubesched_build.pipeline import build
    from kubesched_cli.render import contents

    source = PluginSource.find(args.plugin)
    out = args.out or source.output
    _check_target("--out", out)
    if args.component:
        _check_target("--component", args.component)
        if args.component.resolve() == out.resolve():
            raise InputError(f"{out}: the core module goes here; give --component another file")

    built = build(
        source,
        memory_limit=args.memory_limit,
        budget=args.budget,
        progress=tell,
        warn=partial(say, "warning"),
        strict=args.strict,
    )
    if built.cached:
        tell("Unchanged since an earlier build")
    size = _copy(built.core, out)
    print(f"{out}: core module, {size}, exports {', '.join(built.exports)}")
    if args.component:
        print(f"{args.component}: component, {_copy(built.component, args.component)}")
    print("\n".join(contents.lines(contents.sections(built.contents), "  ")))
    if built.watches:
        tell(
            "It has watches, which upstream's wasm host cannot offer: run it with"
            f" `kubesched serve {out} --kubeconfig FILE`"
        )
    return 0


def _check_target(flag: str, path: Path) -> None:
    """Refuse, before any work, a path where writing would fail or lose something."""
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path}: not a file; give {flag} a file name, such as main.wasm")
    with path.open("rb") as file:
        if path.suffix != ".wasm" and file.read(4) not in (b"", b"\0asm"):
            raise InputError(f"{path}: exists and is not WebAssembly; give {flag} another file")


def _copy(built: Path, target: Path) -> str:
    """Put the file in place, unless it is there already. Return its size as text."""
    from kubesched_build.cache import write_whole
    from kubesched_build.process import tidy_on_signal

    content = built.read_bytes()
    try:
        if not target.exists() or target.read_bytes() != content:
            target.parent.mkdir(parents=True, exist_ok=True)
            with tidy_on_signal():
                write_whole(target.resolve(), content)
    except OSError as error:
        raise InputError(f"{target}: cannot write it: {error.strerror}") from error
    return f"{len(content) / 1e6:.1f} MB"
