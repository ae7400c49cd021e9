"""Print everything that runs a plugin in a second scheduler, for `kubectl apply -f -`.

The plugin is a sidecar of the stock scheduler, unless --wasm-scheduler names a wasm host's image.
"""

import argparse
from functools import partial
from typing import TYPE_CHECKING

from kubesched._internal import InputError
from kubesched_cli import deploy_options, options
from kubesched_cli.deploy_options import refuse
from kubesched_cli.render.terminal import say, tell

if TYPE_CHECKING:
    from kubesched_deploy.deployment import Route

_WASM_PROGRAM = "/kube-scheduler-wasm-extension"
_SWITCHES = ("dry_run_evictions", "evict_any_scheduler", "public_metrics")
"""The flags that the sidecar's `serve` gets as they are."""
_LONGEST_CONFIG = 100_000
"""Linux starts no program with an argument of over 128 KiB."""
_warn = partial(say, "warning")


def configure(parser: argparse.ArgumentParser) -> None:
    text = options.text
    add = parser.add_argument
    options.add_plugin(parser)
    add("--image", metavar="REF", required=True, help="the plugin's image")
    add(
        "--kubernetes-version",
        metavar="VERSION",
        help="the cluster's version, from `kubectl version`; required, except with --alerts",
    )
    add("--namespace", metavar="NS", help="an existing namespace (default: create kubesched-NAME)")
    add(
        "--scheduler-name",
        metavar="NAME",
        help="the schedulerName that pods must state (default: the plugin's name)",
    )
    options.add_guest_config(parser).add_argument(
        "--guest-config-secret",
        metavar="NAME[:KEY]",
        help="the same, from a Secret in the scheduler's namespace (default KEY: config)",
    )
    options.add_log_severity(add)
    deploy_options.add_weight(parser)
    add("--merge", metavar="FILE", help="start from this KubeSchedulerConfiguration")
    add(
        "--plugin-path",
        metavar="PATH",
        type=text,
        help="the plugin's path in the image (default: under /plugin)",
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--monitoring", action="store_true", help="add a PodMonitor and a PrometheusRule")
    add("--alerts", action="store_true", help="print only the alerts, as a Prometheus rule file")

    add = parser.add_argument_group("for the scheduler's own pods").add_argument
    add(
        "--node-selector",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="run the pods only on nodes with this label; may be repeated",
    )
    add(
        "--toleration",
        metavar="KEY[=VALUE][:EFFECT]",
        action="append",
        default=[],
        help="let the pods run on nodes with this taint; may be repeated",
    )
    add(
        "--run-as-user",
        metavar="UID",
        help="the pods' user and group ID (default: 65532); auto lets the cluster assign the ID,"
        " as OpenShift does",
    )

    group = parser.add_argument_group("for the stock scheduler")
    add = group.add_argument
    add("--scheduler-image", metavar="REF", help="another kube-scheduler image, such as a mirror's")
    deploy_options.add_extender(group)
    add(
        "--dry-run-evictions",
        action="store_true",
        default=None,
        help="have a PreemptionPlugin report its victims, and evict no pod",
    )
    add(
        "--evict-any-scheduler",
        action="store_true",
        default=None,
        help="let a PreemptionPlugin evict other schedulers' pods too",
    )
    add(
        "--public-metrics",
        action="store_true",
        default=None,
        help="show the names of queues, groups and accounts to any pod that can reach /metrics",
    )
    add(
        "--gate",
        action="store_true",
        default=None,
        help="hide waiting pods from the scheduler with a scheduling gate, so that a long queue"
        " does not slow other pods; a cluster autoscaler adds no nodes for gated pods",
    )
    add(
        "--gate-label",
        metavar="KEY",
        action="append",
        help="the same, for only the pods that have this label; may be repeated",
    )

    add = parser.add_argument_group("for the wasm host").add_argument
    add("--wasm-scheduler", metavar="REF", help="your image of kube-scheduler-wasm-extension")
    add(
        "--wasm-program",
        metavar="PATH",
        type=text,
        help=f"the scheduler's path in that image (default: {_WASM_PROGRAM})",
    )
    add(
        "--allow-version-skew",
        action="store_true",
        default=None,
        help="deploy that scheduler although Kubernetes does not support it beside your cluster",
    )


def run(args: argparse.Namespace) -> int:
    from kubesched_deploy import deployment
    from kubesched_scheduler.manifests import dump_yaml

    placement = deployment.Placement.of(args.node_selector, args.toleration, args.run_as_user)
    if args.alerts:  # They depend neither on the cluster's version nor on the scheduler's image.
        route = _by_serve(args, "any") if args.wasm_scheduler is None else _by_wasm_host(args)
        print(dump_yaml(deployment.alert_rules(route)), end="")
        return 0
    cluster = deployment.cluster_release(args.kubernetes_version)
    if args.wasm_scheduler is None:
        stock = deployment.stock_image(cluster, _warn)
        route = _by_serve(args, args.scheduler_image or stock)
    else:
        deployment.check_wasm_skew(cluster, _warn, allowed=bool(args.allow_version_skew))
        route = _by_wasm_host(args)
    if args.gate or args.gate_label:
        gating = deployment.gating_objects(route, args.gate_label or (), cluster.minor, _warn)
    else:
        gating = deployment.no_gating(route.identity, cluster.minor)
    if args.image.rpartition("/")[2].partition(":")[2] in ("", "latest"):
        _warn(f"{args.image} names no version, so a new build neither rolls out nor rolls back")
    monitoring = deployment.operator_objects(route) if args.monitoring else ()
    print(dump_yaml(*deployment.objects(route, placement), *monitoring, *gating), end="")
    return 0


def _by_serve(args: argparse.Namespace, scheduler_image: str) -> "Route":
    from kubesched_deploy import configuration, deployment

    refuse(args, ("wasm_program", "allow_version_skew"), "goes with --wasm-scheduler")
    guest = configuration.opened(args.plugin)
    passed_on = {"--guest-config": args.guest_config, "--log-severity": args.log_severity}
    switches = deploy_options.given(args, _SWITCHES)
    if len((args.guest_config or "").encode()) > _LONGEST_CONFIG:
        raise InputError(
            f"a configuration of over {_LONGEST_CONFIG:,} bytes does not fit in a container's"
            " command; put it in a Secret, and pass --guest-config-secret"
        )
    return deployment.by_serve(
        deployment.Identity.of(guest.name, args.scheduler_name, args.namespace),
        configuration.needs_of(guest, _warn),
        merge=args.merge,
        extender=deploy_options.extender(args, deployment.EXTENDER_URL),
        image=args.image,
        path=args.plugin_path or deployment.path_in_image(args.plugin),
        flags=[*(f"{flag}={value}" for flag, value in passed_on.items() if value), *switches],
        secret=args.guest_config_secret,
        scheduler_image=scheduler_image,
        warn=_warn,
    )


def _by_wasm_host(args: argparse.Namespace) -> "Route":
    from kubesched_deploy import configuration, deployment

    stock = (
        "scheduler_image",
        "guest_config_secret",
        *_SWITCHES,
        "gate",
        "gate_label",
        *deploy_options.EXTENDER_FLAGS,
    )
    refuse(args, stock, "is for the stock scheduler, not for --wasm-scheduler")
    module = configuration.as_module(args.plugin, tell, _warn)
    name = configuration.opened(module).name
    return deployment.by_wasm_host(
        deployment.Identity.of(name, args.scheduler_name, args.namespace),
        configuration.WasmPlugin(
            module, args.weight, config=args.guest_config, severity=args.log_severity
        ),
        merge=args.merge,
        image=args.image,
        path=args.plugin_path or deployment.MODULE_IN_IMAGE,
        scheduler_image=args.wasm_scheduler,
        program=args.wasm_program or _WASM_PROGRAM,
        warn=_warn,
    )
