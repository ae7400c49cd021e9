"""Flags that `config`, `compare` and `manifests` share."""

import argparse
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from kubesched._internal import InputError
from kubesched_cli import options

if TYPE_CHECKING:
    from kubesched_deploy.configuration import Extender

EXTENDER_FLAGS = ("managed_resource", "ignored_resource", "ignorable", "permit_timeout")


def add_weight(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--weight",
        metavar="N",
        type=positive,
        default=1,
        help="the weight of PLUGIN's score (default: 1)",
    )


def add_extender(group: "argparse._ArgumentGroup") -> None:
    add = group.add_argument
    add(
        "--managed-resource",
        metavar="NAME",
        action="append",
        help="call the plugin only for pods that ask for such a resource; may be repeated",
    )
    add(
        "--ignored-resource",
        metavar="NAME",
        action="append",
        help="like --managed-resource, for a resource that only the plugin counts",
    )
    add(
        "--ignorable",
        action="store_const",
        const=True,
        help="place pods without the plugin's filter while its server is down",
    )
    add(
        "--permit-timeout",
        metavar="SECONDS",
        type=options.seconds,
        help="the longest that a pod may wait at Permit (default: 60; with groups, 720)",
    )


def extender(
    args: argparse.Namespace, url: str, tls: Mapping[str, str | bool] | None = None
) -> "Extender":
    from kubesched_deploy.configuration import Extender

    resources = dict.fromkeys(args.managed_resource or (), False)
    resources |= dict.fromkeys(args.ignored_resource or (), True)
    return Extender(
        url, args.weight, args.permit_timeout, tls or {}, resources, bool(args.ignorable)
    )


def given(args: argparse.Namespace, flags: Iterable[str]) -> list[str]:
    return [f"--{flag.replace('_', '-')}" for flag in flags if getattr(args, flag) is not None]


def refuse(args: argparse.Namespace, flags: Iterable[str], reason: str) -> None:
    if found := given(args, flags):
        raise InputError(f"{found[0]} {reason}")


def positive(value: str) -> int:
    if not (value.isdecimal() and len(value) <= 10 and 0 < int(value) < 2**31):
        raise argparse.ArgumentTypeError(f"{value!r} is not a whole number from 1 to {2**31 - 1}")
    return int(value)
