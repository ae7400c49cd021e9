"""Print a scheduler configuration for a built plugin, or for `kubesched serve`."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from kubesched._errors import InputError
from kubesched_cli import options
from kubesched_cli.render.terminal import say

_PLUGIN_FLAGS = ("name", "guest_url", "guest_config", "log_severity")
_TLS_FLAGS = {
    "ca_file": "caFile",
    "cert_file": "certFile",
    "key_file": "keyFile",
    "server_name": "serverName",
    "insecure": "insecure",
}


def configure(parser: argparse.ArgumentParser) -> None:
    text = options.text
    add = parser.add_argument
    add("plugin", metavar="PLUGIN.wasm", type=Path, nargs="?", help="a core module")
    add("--scheduler-name", metavar="NAME", type=text, help="(default: default-scheduler)")
    add("--weight", metavar="N", type=_weight, default=1, help="of its scores (default: 1)")

    add = parser.add_argument_group("for the wasm host").add_argument
    add("--name", type=text, help="the plugin's name in the profile (default: the file's)")
    add("--guest-url", metavar="URL", type=text, help="where the scheduler will find the file")
    add("--guest-config", metavar="TEXT", type=text, help="the plugin's configuration")
    add("--log-severity", type=int, choices=range(4), help="0 info, 1 warning, 2 error, 3 fatal")

    add = parser.add_argument_group("for an extender; paths are the scheduler's").add_argument
    add("--extender", metavar="URL", type=text, help="where `kubesched serve` listens")
    add("--ca-file", metavar="FILE", type=text, help="the authority that signed its certificate")
    add("--cert-file", metavar="FILE", type=text, help="the scheduler's client certificate")
    add("--key-file", metavar="FILE", type=text, help="that certificate's key")
    add("--server-name", metavar="NAME", type=text, help="the name to expect in its certificate")
    add("--insecure", action="store_const", const=True, help="do not verify its certificate")


def run(args: argparse.Namespace) -> int:
    from kubesched_scheduler.manifests import dump_yaml

    if bool(args.plugin) == bool(args.extender):
        raise InputError("give either PLUGIN.wasm or --extender URL")
    print(dump_yaml(_for_extender(args) if args.extender else _for_wasm_host(args)), end="")
    return 0


def _for_wasm_host(args: argparse.Namespace) -> dict[str, Any]:
    from kubesched_deploy.configuration import WasmPlugin, with_wasm_plugin

    _refuse(args, tuple(_TLS_FLAGS), "--extender")
    plugin = WasmPlugin(
        args.plugin, args.weight, args.name, args.guest_url, args.guest_config, args.log_severity
    )
    return with_wasm_plugin(plugin, args.scheduler_name, partial(say, "warning"))


def _for_extender(args: argparse.Namespace) -> dict[str, Any]:
    from kubesched_deploy.configuration import Extender, with_extender

    _refuse(args, _PLUGIN_FLAGS, "PLUGIN.wasm")
    tls = {key: value for flag, key in _TLS_FLAGS.items() if (value := getattr(args, flag))}
    extender = Extender(args.extender, args.weight, tls)
    if not extender.secure:
        _refuse(args, tuple(_TLS_FLAGS), "an https:// URL")
    if bool(args.cert_file) != bool(args.key_file):
        raise InputError("--cert-file and --key-file go together")
    if args.ca_file and args.insecure:
        raise InputError("give either --ca-file or --insecure")
    return with_extender(extender, args.scheduler_name)


def _weight(value: str) -> int:
    if not (value.isdecimal() and len(value) <= 10 and 0 < int(value) < 2**31):
        raise argparse.ArgumentTypeError(f"{value!r} is not a whole number from 1 to {2**31 - 1}")
    return int(value)


def _refuse(args: argparse.Namespace, flags: tuple[str, ...], needed: str) -> None:
    for flag in flags:
        if getattr(args, flag) is not None:
            raise InputError(f"--{flag.replace('_', '-')} goes with {needed}")
