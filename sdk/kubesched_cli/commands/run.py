"""Schedule pods on nodes with a plugin, or with a whole scheduler configuration.

Exits with 0 when every cycle ran, 1 when a plugin failed, and 2 for bad input.
"""

import argparse
from collections import Counter
from pathlib import Path

from kubesched._internal import InputError
from kubesched_build.source import MAIN_FILE, setting_of
from kubesched_cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_plugin(parser, optional=True)
    add("--config", metavar="FILE", help="a KubeSchedulerConfiguration, in place of PLUGIN")
    options.add_inputs(parser)
    options.add_plugin_choices(add)
    add("--reschedule", action="store_true", help="also schedule pods that already have a node")
    add("--replicas", action="store_true", help="take all of a workload's pods, and not just one")
    add(
        "--fit",
        action=argparse.BooleanOptionalAction,
        help="kube-scheduler's default filters apply, but overlook a node's room or a pod's claim"
        " that the files leave out; --fit refuses those too, and --no-fit runs the plugin alone",
    )
    add(
        "--stock",
        action="store_true",
        help="also add kube-scheduler's default scores; implies --fit, and needs no PLUGIN",
    )
    add(
        "--preempt",
        action="store_true",
        help="evict pods to make room; implies --fit, and needs no PLUGIN",
    )
    options.add_kubernetes_version(add)
    options.add_namespace(parser)
    add("--explain", action="store_true", help="show each call, with its time, scores and log")
    add("--profile", action="store_true", help="show a source plugin's costliest functions")
    add("--all-nodes", action="store_true", help="show every row of each table")
    options.add_limits(parser)
    options.add_output(parser)


def run(args: argparse.Namespace) -> int:
    is_project = setting_of(Path()) or (
        Path(MAIN_FILE).is_file() and not (args.stock or args.preempt)
    )
    if not (args.plugin or args.config) and is_project:
        args.plugin = Path()
    if (args.plugin and args.config) or not (
        args.plugin or args.config or args.stock or args.preempt
    ):
        raise InputError("give either PLUGIN or --config FILE, or --stock to run without a plugin")
    if args.weight and not args.plugin:
        raise InputError("--weight goes with PLUGIN; with --config, set the weight there")
    if not args.plugin and args.guest_config is not None:
        raise InputError("--guest-config goes with PLUGIN; with --config, set guestConfig there")
    if not args.config and args.stand_ins:
        raise InputError("--plugin NAME=PATH goes with --config")
    if not args.config and args.any_scheduler_name is not None:
        raise InputError("--any-scheduler-name goes with --config; PLUGIN gets every pod anyway")
    if args.profile and args.wasm:
        raise InputError("--profile sees only plugins that run from source; leave out --wasm")
    if args.fit is False and (args.preempt or args.stock):
        raise InputError("--stock and --preempt need the default filters; leave out --no-fit")
    args.lenient = args.fit is None and not (args.preempt or args.stock)
    args.fit = args.fit is not False
    options.default_inputs(args)
    if args.config == "-" and "-" in (args.nodes, args.pods):
        raise InputError("standard input cannot be both the configuration and the cluster")
    for name, times in Counter(name for name, _ in args.stand_ins).items():
        if times > 1:
            raise InputError(f"--plugin: {name!r} is given {times} times; keep one")

    from kubesched_cli import running

    return running.run(args)
