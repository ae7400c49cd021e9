"""Build a plugin to a WebAssembly module that the scheduler loads.

An unchanged plugin is not built again.
"""

import argparse
from pathlib import Path

from kubesched._errors import InputError
from kubesched_build import limits
from kubesched_cli.options import memory_size
from kubesched_cli.render.terminal import tell


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "plugin", metavar="PLUGIN", type=Path, help="a .py file, or a folder with plugin.py"
    )
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        help="the core module (default: main.wasm beside plugin.py, or STEM.wasm beside STEM.py)",
    )
    parser.add_argument("--component", metavar="FILE", type=Path, help="also write the component")
    parser.add_argument(
        "--memory-limit",
        metavar="SIZE",
        type=memory_size,
        default=limits.DEFAULT_MEMORY,
        help=f"the most memory for one instance (default: {limits.DEFAULT_MEMORY // limits.MIB}Mi)",
    )


def run(args: argparse.Namespace) -> int:
    from kubesched_build.pipeline import build
    from kubesched_build.source import MAIN_FILE, PluginSource

    source = PluginSource.find(args.plugin)
    stem = "main" if source.file.name == MAIN_FILE else source.file.stem
    out = args.out or source.shown_root / f"{stem}.wasm"
    _check_target("--out", out)
    if args.component:
        _check_target("--component", args.component)
        if args.component.resolve() == out.resolve():
            raise InputError(f"{out}: the core module goes here; give --component another file")

    built = build(source, memory_limit=args.memory_limit, progress=tell)
    if built.cached:
        tell("Unchanged since an earlier build")
    size = _copy(built.core, out)
    print(f"{out}: core module, {size}, exports {', '.join(built.exports)}")
    if args.component:
        print(f"{args.component}: component, {_copy(built.component, args.component)}")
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

    content = built.read_bytes()
    try:
        if not target.exists() or target.read_bytes() != content:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_whole(target.resolve(), content)
    except OSError as error:
        raise InputError(f"{target}: cannot write it: {error.strerror}") from error
    return f"{len(content) / 1e6:.1f} MB"
