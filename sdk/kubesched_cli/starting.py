"""Starts the plugins that the flags of `run` or `simulate` name, and checks their input."""

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from kubesched._internal import InputError, PluginError
from kubesched_build.limits import DEFAULT_BUDGET
from kubesched_build.pipeline import build
from kubesched_build.source import PluginSource
from kubesched_cli.render.terminal import count, say, tell
from kubesched_host.guests import Guest
from kubesched_host.limits import Limits
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cycle import Profile
from kubesched_scheduler.manifests.problems import quote
from kubesched_scheduler.plugins import Call, Plugin, is_source, open_guest
from kubesched_scheduler.profiles import Configuration, open_configuration
from kubesched_scheduler.stock import Version, defaults

_warn = partial(say, "warning")


def given_version(args: argparse.Namespace) -> Version | None:
    try:
        return None if args.kubernetes_version is None else Version.parse(args.kubernetes_version)
    except InputError as error:
        raise InputError(f"--kubernetes-version: {error}") from error


@contextmanager
def started(
    args: argparse.Namespace, version: Version, now: float | None = None
) -> Iterator[Configuration]:
    """With `now`, the plugins start at that Unix time, and not at the real one."""
    limits = Limits(args.timeout, args.memory_limit, on_stuck=_abort)
    opener = partial(_open, limits=limits, as_wasm=args.wasm)
    if args.config:
        with open_configuration(
            args.config,
            warn=_warn,
            version=version,
            stand_ins=dict(args.stand_ins),
            opener=opener,
            explain=args.explain,
            now=now,
        ) as configuration:
            yield configuration
    elif not args.plugin:
        yield Configuration(version)
    else:
        guest = opener(args.plugin)
        with Plugin(guest, config=args.guest_config or "", explain=args.explain, now=now) as plugin:
            yield Configuration(version, plugins=[plugin])


def profiles_of(
    args: argparse.Namespace, configuration: Configuration, pods: list[ApiObject]
) -> Profile | dict[str, Profile]:
    profiles, chosen = configuration.profiles, args.any_scheduler_name
    if not args.config:
        weights = {plugin.name: args.weight or 1 for plugin in configuration.plugins}
        profile = Profile.of(*configuration.plugins)
        # Another SDK may export a bind that its author never wrote, and that answers Success.
        # `kubesched config` leaves such a plugin behind DefaultBinder, where bind never runs.
        binders = [plugin for plugin in profile.at("bind") if plugin.guest.ours]
        points = {**profile.points, "bind": binders}
        return Profile(points, weights, stock=defaults(configuration.version))
    names = ", ".join(map(quote, profiles))
    if chosen is None:
        if pods and not any(pod.view.spec.scheduler_name in profiles for pod in pods):
            _warn(
                f"no pod's spec.schedulerName is one of the profiles' ({names}), so none is"
                " scheduled; pass --any-scheduler-name to schedule them all the same"
            )
        return profiles
    with_plugins = [name for name, each in profiles.items() if any(each.points.values())]
    candidates = [chosen] if chosen else with_plugins or list(profiles)
    if candidates[1:] or candidates[0] not in profiles:
        raise InputError(
            f"--any-scheduler-name: name one of the profiles of {args.config}: {names}"
        )
    return profiles[candidates[0]]


def start_up_calls(plugin: Plugin) -> list[Call]:
    asked = [plugin.register()] if "enqueue" in plugin.guest.exports else []
    return [*plugin.starts, *asked]


def check_room_for_pods(nodes: list[ApiObject]) -> None:
    if names := [node.name for node in nodes if "pods" not in node.view.status.allocatable]:
        _warn(
            f"--fit: status.allocatable has no pods on {count(len(names), 'node')}, such as"
            f' {quote(names[0])}, so none fits there; add pods: "110"'
        )


def check_namespaces(plugins: list[Plugin], objects: list[ApiObject]) -> None:
    """Warn of objects that have no namespace, when a plugin watches their kind in one namespace.

    The loader gives a custom resource a namespace only if the input has its definition.
    """
    kinds = {watch.kind for plugin in plugins for watch in plugin.guest.watches if watch.namespace}
    lacking = {
        each.kind: each.name for each in objects if each.kind in kinds and not each.namespace
    }
    for kind, name in lacking.items():
        _warn(f"the {kind} {quote(name)} is in no watched namespace; give it metadata.namespace")


def _open(path: Path, limits: Limits, as_wasm: bool) -> Guest:
    if as_wasm and is_source(path):
        # The module's own budget must not cut a longer --timeout short.
        budget = limits.timeout and max(limits.timeout, DEFAULT_BUDGET)
        source = PluginSource.find(path)
        path = build(
            source, memory_limit=limits.memory, budget=budget, progress=tell, warn=_warn
        ).core
    return open_guest(path, limits)


def _abort(problem: str) -> None:
    say("error", f"a plugin is blocked, and cannot be interrupted: {problem}")
    os._exit(PluginError.exit_status)
