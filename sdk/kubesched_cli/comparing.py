"""The work of `kubesched compare`: read the files, set up both schedulers, and report."""

import argparse
import copy
import shutil
from functools import cache, partial

from kubesched._internal import InputError, PluginError
from kubesched_cli.commands.serve import require_extra
from kubesched_cli.render import compare_json, compare_table
from kubesched_cli.render.terminal import say, tell
from kubesched_deploy import configuration
from kubesched_deploy.compare import Dump, compare
from kubesched_deploy.control_plane import require
from kubesched_deploy.rehearsal import STOCK, Setup, note_other_version, served, without_extenders
from kubesched_scheduler.manifests import load_inputs
from kubesched_scheduler.manifests.objects import Warn
from kubesched_scheduler.stock import version_of_nodes


def run(args: argparse.Namespace) -> int:
    programs = [*([] if args.wasm_scheduler else [STOCK]), "kube-apiserver"]
    require("etcd", *sorted(programs))
    if args.wasm_scheduler and not shutil.which(args.wasm_scheduler):
        raise InputError(f"--wasm-scheduler: {args.wasm_scheduler} is not a program that can run")
    warn = cache(partial(say, "warning"))
    setups = _setups(args, warn)
    inputs = load_inputs(
        args.nodes,
        args.pods,
        replicas=args.replicas,
        namespace=args.namespace,
        warn=warn,
        progress=tell,
    )
    note_other_version(programs, version_of_nodes(inputs.nodes), warn)
    dump = Dump(inputs, reschedule=args.reschedule)
    comparison = compare(dump, *setups, tell, warn)
    print((compare_json if args.output == "json" else compare_table).text(comparison))
    failures = comparison.plugin.failures
    for failure in failures:
        say("error", failure)
    return PluginError.exit_status if failures else 0


def _setups(args: argparse.Namespace, warn: Warn) -> tuple[Setup, Setup]:
    given = configuration.starting_point(args.config, None, warn)
    program = args.wasm_scheduler or STOCK
    if args.wasm_scheduler:
        warn(f"{configuration.WASM_SKEW}: leave out --wasm-scheduler.")
    if not args.plugin:
        default = configuration.starting_point(None, None, warn)
        return Setup(default, program), Setup(without_extenders(given, warn), program)
    if args.wasm_scheduler:
        baseline = without_extenders(given, warn)
        module = configuration.as_module(args.plugin, tell, warn)
        plugin = configuration.WasmPlugin(module, args.weight, config=args.guest_config, severity=2)
        config = copy.deepcopy(baseline)
        configuration.add_wasm_plugin(config, plugin, None, warn)
        return Setup(baseline, program), Setup(config, program)
    require_extra("compare")
    guest = configuration.opened(args.plugin)
    needs = configuration.needs_of(guest, warn)
    return served(given, args.plugin, args.guest_config or "", args.weight, needs, warn)
