"""Flags and flag values that several commands share."""

import argparse
import math
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from kubesched import Quantity
from kubesched._internal import InputError
from kubesched_build.limits import DEFAULT_MEMORY, LARGEST_MEMORY, MIB
from kubesched_host.limits import Limits


def memory_size(value: str) -> int:
    try:
        size = Quantity(value.replace("iB", "i")).value
    except ValueError:
        size = 0
    if not MIB <= size <= LARGEST_MEMORY:
        raise argparse.ArgumentTypeError(
            f"{value!r} is not a size such as 256Mi, up to {LARGEST_MEMORY >> 30}Gi"
        )
    return size


def seconds(value: str) -> float:
    try:
        number = float(value.removesuffix("s"))
    except ValueError:
        number = math.nan
    if not 0 <= number <= 1e9:
        raise argparse.ArgumentTypeError(f"{value!r} is not a number of seconds, such as 2.5")
    return number


def text(value: str) -> str:
    """Refuse an argument whose bytes were not valid in the system's encoding."""
    try:
        value.encode()
    except UnicodeEncodeError:
        raise argparse.ArgumentTypeError(f"{value!r} is not valid UTF-8") from None
    return value


def file_text(value: str) -> str:
    try:
        return Path(value).read_text("utf-8-sig")
    except OSError as error:
        raise argparse.ArgumentTypeError(f"{value}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise argparse.ArgumentTypeError(f"{value}: is not UTF-8; save it as that") from None


def namespace(value: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", value):
        raise argparse.ArgumentTypeError(
            f"{value!r} is not a namespace's name: use up to 63 lower-case letters, digits and"
            " hyphens"
        )
    return value


def weight(value: str) -> int:
    if not (value.isascii() and value.isdigit() and len(value) < 10 and int(value)):
        raise argparse.ArgumentTypeError(f"{value!r} is not a whole number from 1 to 999999999")
    return int(value)


def stand_in(value: str) -> tuple[str, Path]:
    name, _, path = value.partition("=")
    if not name or not path:
        raise argparse.ArgumentTypeError(f"{value!r} is not NAME=PATH")
    # A shell does not expand the ~ in NAME=~/plugin.
    return name, Path(path).expanduser() if path[:2] in ("~/", "~\\") else Path(path)


def add_plugin(parser: argparse.ArgumentParser, *, optional: bool = False) -> None:
    parser.add_argument(
        "plugin",
        metavar="PLUGIN",
        type=Path,
        nargs="?" if optional else None,
        help="a plugin's folder, .py file or built .wasm file",
    )


def add_inputs(parser: argparse.ArgumentParser) -> None:
    """Add the flags that give `run` and `compare` their cluster, pods and settings."""
    add = parser.add_argument
    for name, what in (("nodes", "the cluster, in YAML or JSON"), ("pods", "the pods to schedule")):
        default = f"default: {name}.yaml in PLUGIN's folder"
        add(f"--{name}", metavar="FILE", help=f"{what}; - is stdin ({default})")
    add_guest_config(parser)


def default_inputs(args: argparse.Namespace) -> None:
    """Take the project's sample cluster for a flag of `add_inputs` that was left out."""
    plugin = args.plugin or Path()
    folder = plugin if plugin.is_dir() else plugin.parent
    for name in ("nodes", "pods"):
        if getattr(args, name) is None:
            if not (sample := folder / f"{name}.yaml").exists():
                raise InputError(f"there is no {sample}; pass --{name} FILE")
            setattr(args, name, str(sample))


def add_guest_config(
    parser: "argparse._ActionsContainer",
    help: str = "the plugin's configuration, often JSON",
    **settings: Any,
) -> "argparse._ActionsContainer":
    """Add the two flags that set `guest_config`, and return their group.

    `settings` are keywords of `add_argument`. Both flags may be given only if they append.
    """
    group = parser if "action" in settings else parser.add_mutually_exclusive_group()
    add = partial(group.add_argument, dest="guest_config", **settings)
    add("--guest-config", metavar="TEXT", type=text, help=help)
    add("--guest-config-file", metavar="FILE", type=file_text, help="the same, from a file")
    return group


def add_namespace(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-n",
        "--namespace",
        metavar="NAME",
        type=namespace,
        help='the namespace for objects in the files that state none (default: "default")',
    )


def add_kubernetes_version(add: Callable[..., object]) -> None:
    """`add` is an `add_argument`."""
    add(
        "--kubernetes-version",
        metavar="VERSION",
        help="the version of kube-scheduler whose rules apply, such as 1.36"
        " (default: the nodes' version, or else the newest known)",
    )


def add_plugin_choices(add: Callable[..., object]) -> None:
    """Add the flags that say how `run` and `simulate` start plugins. `add` is an `add_argument`."""
    add(
        "--plugin",
        metavar="NAME=PATH",
        dest="stand_ins",
        type=stand_in,
        action="append",
        default=[],
        help="with --config, run this source or wasm file for that name; may be repeated",
    )
    add(
        "--any-scheduler-name",
        metavar="PROFILE",
        nargs="?",
        const="",
        help="with --config, give every pod to its one profile with a plugin, or to PROFILE",
    )
    add("--weight", metavar="N", type=weight, help="the weight of PLUGIN's score (default: 1)")
    add("--wasm", action="store_true", help="build source plugins, and run the built modules")


def add_limits(
    parser: argparse.ArgumentParser,
    timed: str = "one call of a hook",
    timeout: float = Limits.timeout,
) -> None:
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=seconds,
        default=timeout,
        help=f"the longest that {timed} may take; 0 for no limit (default: %(default)g)",
    )
    parser.add_argument(
        "--memory-limit",
        metavar="SIZE",
        type=memory_size,
        default=Limits.memory,
        help=f"the most memory for one instance of a plugin (default: {DEFAULT_MEMORY // MIB}Mi)",
    )


def add_log_severity(add: Callable[..., object], default: int | None = None) -> None:
    """`add` is an `add_argument`."""
    add(
        "--log-severity",
        type=int,
        choices=range(4),
        default=default,
        help="the lowest severity of the plugin's lines to log:"
        " 0 info, 1 warning, 2 error, 3 fatal (default: 0)",
    )


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        choices=("table", "json"),
        default="table",
        help="the format of the output (default: table)",
    )
