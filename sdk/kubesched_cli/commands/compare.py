"""Show what a plugin would change, by running the real scheduler with and without it.

It starts a throwaway etcd, kube-apiserver and kube-scheduler from PATH, on loopback, and touches
no other cluster. Exits with 0 when every run ended, 1 when the plugin failed, and 2 for bad input.
"""

import argparse

from kubesched._internal import InputError
from kubesched_cli import deploy_options, options


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_plugin(parser, optional=True)
    options.add_inputs(parser)
    deploy_options.add_weight(parser)
    add(
        "--config",
        metavar="FILE",
        help="the baseline's KubeSchedulerConfiguration; without PLUGIN, it is compared with the"
        " default configuration",
    )
    add(
        "--wasm-scheduler",
        metavar="PROGRAM",
        help="load PLUGIN in this build of kube-scheduler-wasm-extension, instead of serving it",
    )
    add("--reschedule", action="store_true", help="also schedule pods that already have a node")
    add("--replicas", action="store_true", help="expand each workload to its number of pods")
    options.add_namespace(parser)
    options.add_output(parser)


def run(args: argparse.Namespace) -> int:
    if not (args.plugin or args.config):
        raise InputError("give PLUGIN, --config FILE, or both")
    if not args.plugin and args.guest_config is not None:
        raise InputError("--guest-config goes with PLUGIN; with --config, set guestConfig there")
    options.default_inputs(args)
    if args.config == "-" and "-" in (args.nodes, args.pods):
        raise InputError("standard input cannot be both the configuration and the cluster")

    from kubesched_cli import comparing

    return comparing.run(args)
