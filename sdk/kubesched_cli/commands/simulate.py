"""Replay pods that arrive and finish over time, and compare plugins side by side.

Each PLUGIN and each --config is one run on the same cluster and pods, on a virtual clock. A pod's
times come from the annotations kubesched.io/arrival and kubesched.io/duration, from a dump's
timestamps, or from the columns of a CSV file.

Exits with 0 when every run ended, 1 when a plugin failed, and 2 for bad input.
"""

import argparse
from pathlib import Path

from kubesched._internal import InputError
from kubesched_build.origin import lack_of
from kubesched_build.source import setting_of
from kubesched_cli import options

_PLOT_FORMATS = (".svg", ".png", ".pdf")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "plugins",
        metavar="PLUGIN",
        nargs="*",
        help="a plugin's source or built file, or the word none for no plugin",
    )
    add("--nodes", metavar="FILE", required=True, help="the cluster, in YAML or JSON; - is stdin")
    add(
        "--pods",
        metavar="FILE",
        required=True,
        help="manifests, jobs in a .csv or .tsv file, or the output of sacct -P",
    )
    options.add_namespace(parser)

    group = parser.add_argument_group("what to run")
    add = group.add_argument
    options.add_guest_config(
        group,
        "the configuration of every PLUGIN; repeat it to run each PLUGIN once with each text",
        action="append",
        default=[],
    )
    add(
        "--config",
        metavar="FILE",
        action="append",
        default=[],
        help="also run this KubeSchedulerConfiguration; may be repeated",
    )
    options.add_plugin_choices(add)
    add(
        "--stock",
        action=argparse.BooleanOptionalAction,
        help="add kube-scheduler's default scores to every run, as a cluster does (the default)",
    )
    options.add_kubernetes_version(add)

    add = parser.add_argument_group("what to report").add_argument
    add(
        "--by",
        metavar="LABEL",
        type=options.text,
        help="also give the figures for each value of this pod label, or with the word namespace,"
        " for each namespace",
    )
    add(
        "--explain",
        metavar="POD",
        action="append",
        default=[],
        help="tell why this pod or job waited, as NAME or NAMESPACE/NAME; may be repeated",
    )
    add(
        "--plot",
        metavar="FILE",
        type=Path,
        help="draw work, allocation, shares and waits in a .svg, .png or .pdf file",
    )
    options.add_limits(parser)
    options.add_output(parser)


def run(args: argparse.Namespace) -> int:
    if not (args.plugins or args.config) and setting_of(Path()):
        args.plugins = ["."]
    if not (args.plugins or args.config) and args.stock:
        args.plugins = ["none"]
    args.stock = args.stock is not False
    if not (args.plugins or args.config):
        raise InputError("give at least one PLUGIN or --config FILE; the word none is no plugin")
    if args.guest_config and set(args.plugins) <= {"none"}:
        raise InputError("--guest-config goes with PLUGIN; with --config, set guestConfig there")
    if args.weight and set(args.plugins) <= {"none"}:
        raise InputError("--weight goes with PLUGIN; with --config, set the weight there")
    if args.stand_ins and not args.config:
        raise InputError("--plugin NAME=PATH goes with --config")
    if len(dict(args.stand_ins)) < len(args.stand_ins):
        raise InputError("--plugin gives one name twice; keep one")
    if args.any_scheduler_name is not None and not args.config:
        raise InputError("--any-scheduler-name goes with --config; PLUGIN gets every pod anyway")
    if args.config.count("-") + ("-" in (args.nodes, args.pods)) > 1:
        raise InputError("standard input can be only one configuration, or else the cluster")
    if args.plot:
        _check_plot(args.plot)

    from kubesched_cli import simulating

    return simulating.run(args)


def _check_plot(file: Path) -> None:
    """Refuse a plot that cannot be drawn now, and not after a long run."""
    if file.suffix.lower() not in _PLOT_FORMATS:
        raise InputError(f"--plot: {file} must end in one of {', '.join(_PLOT_FORMATS)}")
    if not file.parent.is_dir():
        raise InputError(f"--plot: there is no folder {file.parent}; create it first")
    if lack := lack_of("plots"):
        raise InputError(f"--plot {lack}")
