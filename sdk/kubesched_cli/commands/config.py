"""Print a scheduler configuration for the wasm host, or for `kubesched serve`."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from kubesched._internal import InputError
from kubesched_cli import deploy_options, options
from kubesched_cli.deploy_options import refuse
from kubesched_cli.render.terminal import say

_SERVE_FLAGS = ("guest_config", "log_severity")
_TLS_FLAGS = {
    "ca_file": "caFile",
    "cert_file": "certFile",
    "key_file": "keyFile",
    "server_name": "serverName",
    "insecure": "insecure",
}
_warn = partial(say, "warning")


def configure(parser: argparse.ArgumentParser) -> None:
    text = options.text
    add = parser.add_argument
    add(
        "plugin",
        metavar="PLUGIN",
        type=Path,
        nargs="?",
        help="a built main.wasm; with --extender, also source or a component",
    )
    add(
        "--scheduler-name",
        metavar="NAME",
        type=text,
        help="the profile's name (default: default-scheduler)",
    )
    deploy_options.add_weight(parser)
    add("--merge", metavar="FILE", help="add to this configuration; - is standard input")

    group = parser.add_argument_group("for the wasm host")
    add = group.add_argument
    add("--name", type=text, help="the plugin's name in the profile (default: the file's)")
    add("--guest-url", metavar="URL", type=text, help="where the scheduler will find the file")
    options.add_guest_config(group)
    options.add_log_severity(add)

    group = parser.add_argument_group("for an extender; paths are the scheduler's")
    add = group.add_argument
    add("--extender", metavar="URL", type=text, help="where `kubesched serve` listens")
    deploy_options.add_extender(group)
    add("--ca-file", metavar="FILE", type=text, help="the CA of the extender's certificate")
    add("--cert-file", metavar="FILE", type=text, help="the scheduler's client certificate")
    add("--key-file", metavar="FILE", type=text, help="the key of --cert-file")
    add("--server-name", metavar="NAME", type=text, help="the name in the extender's certificate")
    add("--insecure", action="store_const", const=True, help="do not verify the extender")


def run(args: argparse.Namespace) -> int:
    from kubesched_deploy.configuration import starting_point
    from kubesched_scheduler.manifests import dump_yaml

    if not args.plugin:
        raise InputError(
            "add PLUGIN, whose hooks decide what the scheduler asks: kubesched config PLUGIN"
            " --extender URL, or kubesched config main.wasm for the wasm scheduler"
        )
    config = starting_point(args.merge, args.scheduler_name, _warn)
    (_add_extender if args.extender else _add_wasm_plugin)(config, args)
    print(dump_yaml(config), end="")
    return 0


def _add_wasm_plugin(config: dict[str, Any], args: argparse.Namespace) -> None:
    from kubesched_deploy.configuration import WASM_SKEW, WasmPlugin, add_wasm_plugin

    refuse(args, (*_TLS_FLAGS, *deploy_options.EXTENDER_FLAGS), "goes with --extender")
    plugin = WasmPlugin(
        args.plugin, args.weight, args.name, args.guest_url, args.guest_config, args.log_severity
    )
    add_wasm_plugin(config, plugin, args.scheduler_name or None, _warn)
    _warn(f"{WASM_SKEW}: add --extender URL.")


def _add_extender(config: dict[str, Any], args: argparse.Namespace) -> None:
    from kubesched_deploy import configuration

    refuse(args, ("name", "guest_url"), "goes with PLUGIN.wasm, for the wasm host")
    tls = {key: value for flag, key in _TLS_FLAGS.items() if (value := getattr(args, flag))}
    extender = deploy_options.extender(args, args.extender, tls)
    if not extender.secure:
        refuse(args, _TLS_FLAGS, "goes with an https:// URL")
    if bool(args.cert_file) != bool(args.key_file):
        raise InputError("--cert-file and --key-file go together")
    if args.ca_file and args.insecure:
        raise InputError("give either --ca-file or --insecure")
    needs = configuration.needs_of(configuration.opened(args.plugin), _warn)
    configuration.add_extender(config, extender, needs, _warn)
    for flag in deploy_options.given(args, _SERVE_FLAGS):
        _warn(f"{flag} is not in this file; pass it to kubesched serve")
    if len(config["profiles"]) > 1:
        _warn(
            "an extender applies to every profile, and so does its outage; to have the plugin"
            " judge the pods of only some, pass --scheduler-name to kubesched serve"
        )
