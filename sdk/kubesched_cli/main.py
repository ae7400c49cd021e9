"""Parses the command line, runs a subcommand, and turns errors into messages."""

import argparse
import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib.metadata import version

from kubesched._internal import InputError, KubeschedError
from kubesched_cli import commands
from kubesched_cli.render.terminal import say

_INTERRUPTED = 130
_BROKEN_PIPE = 141


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kubesched", description="Kubernetes scheduler plugins in Python."
    )
    parser.add_argument("--version", action="version", version=f"kubesched {version('kubesched')}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        description = module.__doc__ or ""
        subparser = subparsers.add_parser(
            found.name, help=description.partition("\n")[0], description=description
        )
        module.configure(subparser)
        subparser.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A Windows console or a C locale cannot print every reason.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(args.run(args))
    except KubeschedError as error:
        say("error", str(error))
        return error.exit_status
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        say("error", f"{place}{error.strerror or error}")
        return InputError.exit_status
