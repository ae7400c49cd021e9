"""Serve a plugin to a stock kube-scheduler, as a scheduler extender.

`kubesched config PLUGIN --extender URL` prints the scheduler's configuration. SIGTERM or Ctrl-C
stops the server once the requests in flight are answered.
"""

import argparse
import re
from functools import partial
from pathlib import Path

from kubesched._internal import InputError
from kubesched_build.limits import MIB
from kubesched_build.origin import lack_of
from kubesched_cli import options
from kubesched_cli.render.terminal import say
from kubesched_extender.settings import (
    ClusterSettings,
    PlannerSettings,
    PluginSettings,
    ServerSettings,
)
from kubesched_scheduler.stock import Version, defaults


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_plugin(parser)
    options.add_guest_config(parser, "the text that the plugin's constructor is given")
    options.add_log_severity(add, PluginSettings.severity)
    options.add_limits(parser, "all hooks of one request", PluginSettings.timeout)

    group = parser.add_argument_group("the cluster", "Pass --kubeconfig or --in-cluster.")
    add = group.add_mutually_exclusive_group().add_argument
    add(
        "--kubeconfig",
        metavar="FILE",
        type=Path,
        help="watch the cluster of this file's current context; "
        "several files may be listed as in KUBECONFIG",
    )
    add("--in-cluster", action="store_true", help="watch as the pod's service account")
    group.add_argument(
        "--scheduler-name",
        metavar="NAME",
        action="append",
        default=[],
        help="judge only this profile's pods, and act for them without waiting for the scheduler"
        " to call; other pods pass untouched; may be repeated",
    )

    add = parser.add_argument_group(
        "the planner", "For a plugin that orders the queue, has groups, or preempts."
    ).add_argument
    add(
        "--scheduler-config",
        metavar="FILE",
        help="the scheduler's KubeSchedulerConfiguration, so that plans follow its profiles",
    )
    add(
        "--lease",
        metavar="NAMESPACE/NAME",
        type=_lease,
        help="plan and evict only while this server's scheduler holds this Lease (default: the"
        " one in --scheduler-config, or else the one that `kubesched config` names)",
    )
    add("--dry-run-evictions", action="store_true", help="report victims, and evict no pod")
    add("--evict-any-scheduler", action="store_true", help="evict other schedulers' pods too")
    add(
        "--evictions-per-second",
        metavar="N",
        type=_rate,
        default=PlannerSettings.evictions_per_second,
        help="the average limit; five seconds' worth may go at once (default: %(default)s)",
    )

    add = parser.add_argument_group("the server").add_argument
    add(
        "--host",
        metavar="ADDRESS",
        type=_host,
        default=ServerSettings.host,
        help="where to listen (default: %(default)s)",
    )
    add(
        "--port",
        metavar="N",
        type=_port,
        default=ServerSettings.port,
        help="the port to listen on; 0 picks a free port (default: %(default)s)",
    )
    add(
        "--body-limit",
        metavar="SIZE",
        type=options.memory_size,
        default=ServerSettings.body_limit,
        help=f"the largest request (default: {ServerSettings.body_limit // MIB}Mi)",
    )
    add("--cert-file", metavar="FILE", type=Path, help="serve TLS with this certificate")
    add("--key-file", metavar="FILE", type=Path, help="the key of --cert-file")
    add(
        "--client-ca-file",
        metavar="FILE",
        type=Path,
        help="admit only clients with a certificate from this authority",
    )
    add(
        "--scheduler-user",
        metavar="UID",
        type=_user,
        action="append",
        default=[],
        help="also admit this user on loopback, beside root and the server's own; may be repeated",
    )
    add(
        "--public-metrics",
        action="store_true",
        help="show the names of queues, groups and accounts to anyone who can reach /metrics",
    )
    add(
        "--probe-port",
        metavar="N",
        type=_port,
        help="also serve /healthz, /readyz and /metrics here, without TLS",
    )
    add(
        "--probe-host",
        metavar="ADDRESS",
        type=_host,
        help=f"the address for --probe-port (default: {ServerSettings.probe_host})",
    )


def run(args: argparse.Namespace) -> int:
    if bool(args.cert_file) != bool(args.key_file):
        raise InputError("--cert-file and --key-file go together")
    if args.client_ca_file and not args.cert_file:
        raise InputError("--client-ca-file goes with --cert-file and --key-file")
    if args.probe_host and args.probe_port is None:
        raise InputError("--probe-host goes with --probe-port")
    require_extra("serve")

    from kubesched_extender.processes import serve

    profiles, leases = _scheduler(args.scheduler_config)
    tls_files = args.cert_file, args.key_file, args.client_ca_file
    probes = args.probe_host or ServerSettings.probe_host, args.probe_port
    access = tuple(args.scheduler_user), args.public_metrics
    server = ServerSettings(args.host, args.port, args.body_limit, *tls_files, *probes, *access)
    if not (args.kubeconfig or args.in_cluster):
        raise InputError(
            "the server needs a watch of the cluster; pass --kubeconfig FILE, or --in-cluster in a"
            " pod. To try a plugin with no cluster, use `kubesched run`"
        )
    names = tuple(args.scheduler_name)
    cluster = ClusterSettings(args.kubeconfig, names, args.lease, profiles, leases)
    serve(partial(_plugin, args), server, cluster)
    return 0


def _plugin(args: argparse.Namespace, version: Version) -> PluginSettings:
    from kubesched_scheduler.profiles import stock_settings

    file = args.scheduler_config
    stated = stock_settings(file, lambda _: None, version) if file else {}  # `_scheduler` warns.
    profiles = {name: stated.get(name, defaults(version)) for name in args.scheduler_name or stated}
    planner = PlannerSettings(
        args.evictions_per_second,
        args.dry_run_evictions,
        profiles,
        version,
        args.evict_any_scheduler,
    )
    limits = args.timeout, args.memory_limit
    config = args.guest_config or ""
    return PluginSettings(args.plugin, config, args.log_severity, *limits, planner)


def _scheduler(file: str | None) -> tuple[tuple[str, ...], tuple[str, ...] | None]:
    """Return the `profiles` and the `stated_leases` of `ClusterSettings`."""
    from kubesched_extender.needs import DEFAULT_LEASE
    from kubesched_scheduler.profiles import read_configuration, stock_settings

    if not file:
        return (), None
    profiles = tuple(stock_settings(file, partial(say, "warning")))
    election = read_configuration(file, lambda _: None).value.get("leaderElection") or {}
    if election.get("leaderElect") is False:
        return profiles, ()
    namespace, name = DEFAULT_LEASE.split("/")
    lease = election.get("resourceNamespace") or namespace, election.get("resourceName") or name
    return profiles, ("/".join(lease),)


def require_extra(command: str) -> None:
    if lack := lack_of("serve"):
        raise InputError(f"kubesched {command} {lack}")


def _host(value: str) -> str:
    # An unset shell variable must not open the server to every network.
    if not value.strip():
        raise argparse.ArgumentTypeError("is empty; to listen on every address, pass 0.0.0.0")
    return value


def _lease(value: str) -> str:
    if not re.fullmatch("[a-z0-9-]+/[a-z0-9.-]+", value):
        raise argparse.ArgumentTypeError(f"{value!r} is not as in kube-system/kube-scheduler")
    return value


def _user(value: str) -> int:
    if not re.fullmatch(r"\d{1,10}", value, re.ASCII):
        raise argparse.ArgumentTypeError(f"{value!r} is not a user's number, as `id -u` prints it")
    return int(value)


def _rate(value: str) -> float:
    if not (re.fullmatch(r"\d{1,6}(\.\d+)?", value, re.ASCII) and float(value)):
        raise argparse.ArgumentTypeError(f"{value!r} is not a number above 0")
    return float(value)


def _port(value: str) -> int:
    if not (value.isdecimal() and len(value) <= 5 and int(value) < 2**16):
        raise argparse.ArgumentTypeError(f"{value!r} is not a port from 0 to {2**16 - 1}")
    return int(value)
