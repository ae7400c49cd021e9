"""Print a scheduler configuration for a built plugin, or for `kubesched serve`."""

import argparse
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from kubesched._errors import InputError, PluginError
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
    from kubesched_deploy.scheduler_config import Quoted, document
    from kubesched_scheduler.profiles import DEFAULT_SCHEDULER

    if bool(args.plugin) == bool(args.extender):
        raise InputError("give either PLUGIN.wasm or --extender URL")
    profile = {"schedulerName": Quoted(args.scheduler_name or DEFAULT_SCHEDULER)}
    if args.extender:
        _refuse(args, _PLUGIN_FLAGS, "PLUGIN.wasm")
        print(document(profiles=[profile], extenders=[_extender(args)]), end="")
    else:
        _refuse(args, tuple(_TLS_FLAGS), "--extender")
        print(document(profiles=[profile | _plugin(args)]), end="")
    return 0


def _weight(value: str) -> int:
    if not (value.isdecimal() and len(value) <= 10 and 0 < int(value) < 2**31):
        raise argparse.ArgumentTypeError(f"{value!r} is not a whole number from 1 to {2**31 - 1}")
    return int(value)


def _refuse(args: argparse.Namespace, flags: tuple[str, ...], needed: str) -> None:
    for flag in flags:
        if getattr(args, flag) is not None:
            raise InputError(f"--{flag.replace('_', '-')} goes with {needed}")


def _plugin(args: argparse.Namespace) -> dict[str, Any]:
    from kubesched_deploy.scheduler_config import Quoted
    from kubesched_scheduler.plugins import inspect_file, start_problem
    from kubesched_scheduler.profiles import IN_TREE

    url = args.guest_url or f"file://{args.plugin.resolve().as_posix()}"
    if not url.startswith(("file://", "http://", "https://")):
        raise InputError("--guest-url must start with file://, http:// or https://")
    report = inspect_file(args.plugin)
    if report.problems:
        raise PluginError(f"{args.plugin}: the host cannot load it: {'; '.join(report.problems)}")
    name = Quoted(args.name or report.name)
    if name in IN_TREE or name == "*":
        raise InputError(f"the scheduler has its own use for the name {name}; pass another --name")
    if problem := start_problem(args.plugin, args.guest_config or ""):
        if args.guest_config is not None:
            raise PluginError(problem)
        say("warning", f"{problem}\nIf it needs a configuration, pass --guest-config.")

    entry: dict[str, Any] = {"name": name}
    if "score" in report.points:
        entry["weight"] = args.weight
    plugins: dict[str, Any] = {"multiPoint": {"enabled": [entry]}}
    if report.ours and "bind" in report.exports:
        # Behind DefaultBinder the hook would never run. Our do-nothing one answers Skip.
        plugins["bind"] = {"enabled": [{"name": name}]}
    settings: dict[str, Any] = {"guestURL": Quoted(url)}
    if args.guest_config:
        settings["guestConfig"] = Quoted(args.guest_config)
    if args.log_severity:
        settings["logSeverity"] = args.log_severity
    return {"plugins": plugins, "pluginConfig": [{"name": name, "args": settings}]}


def _extender(args: argparse.Namespace) -> dict[str, Any]:
    from kubesched_deploy.scheduler_config import Quoted

    if _scheme(args.extender) == "http":
        _refuse(args, tuple(_TLS_FLAGS), "an https:// URL")
    if bool(args.cert_file) != bool(args.key_file):
        raise InputError("--cert-file and --key-file go together")
    if args.ca_file and args.insecure:
        raise InputError("give either --ca-file or --insecure")
    extender: dict[str, Any] = {
        "urlPrefix": Quoted(args.extender.rstrip("/")),
        "filterVerb": "filter",
        "prioritizeVerb": "prioritize",
        "weight": args.weight,
        "nodeCacheCapable": False,
    }
    # With enableHTTPS and no authority, the scheduler silently stops verifying certificates.
    if args.ca_file or args.insecure:
        extender["enableHTTPS"] = True
    given = {key: value for flag, key in _TLS_FLAGS.items() if (value := getattr(args, flag))}
    if given:
        extender["tlsConfig"] = {key: v if v is True else Quoted(v) for key, v in given.items()}
    return extender


def _scheme(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or set(url) & set(" ?#"):
        raise InputError(f"--extender: {url!r} is not a URL such as http://127.0.0.1:8888")
    return parts.scheme
