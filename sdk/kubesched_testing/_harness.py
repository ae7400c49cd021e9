"""A plugin under test: its source, its configuration, and whether it runs in wasm."""

import copy
import json
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from kubesched import Node, Pod
from kubesched._internal import KubeschedError, PluginError, exports_for, implemented
from kubesched_build.pipeline import build
from kubesched_build.source import PluginSource, load_plugin
from kubesched_host.guests import Guest
from kubesched_host.limits import Limits
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.plugins import Plugin, open_guest
from kubesched_scheduler.stock import Settings, Version, chosen_version, defaults
from kubesched_testing._failures import (
    KeepingGuest,
    PluginFailure,
    check_call,
    failure,
)
from kubesched_testing._hooks import Hooks
from kubesched_testing._objects import api_objects, cluster_of
from kubesched_testing._results import Call, Outcome
from kubesched_testing._session import Session

__tracebackhide__ = True


@contextmanager
def _loading() -> Iterator[None]:
    try:
        yield
    except KubeschedError as error:
        raise PluginFailure(str(error)) from error.__cause__


def _parsed(version: str | None) -> Version | None:
    if not isinstance(version, str | None):
        raise TypeError(f'a version of Kubernetes is text, such as "1.36", not {version!r:.100}')
    try:
        return None if version is None else Version.parse(version)
    except KubeschedError as error:
        raise ValueError(str(error)) from None


class _Program:
    """What a harness shares with its copies, so that a plugin is imported and built once."""

    def __init__(self, path: Path) -> None:
        with _loading():
            self.source = PluginSource.find(path)
            self.plugin_class = load_plugin(self.source)

    def native(self) -> Guest:
        made = self.plugin_class
        return KeepingGuest(self.source.name, exports_for(made), implemented(made), Limits(), made)

    @cached_property
    def wasm(self) -> Guest:
        with _loading():
            return open_guest(build(self.source).core, quick=True)


class Harness(Hooks):
    """Runs a plugin in tests. pytest's `plugin` fixture is a harness.

    Outside pytest, construct `Harness(path, wasm=False)`. `path` is a `.py` file, or a folder that
    has a `plugin.py`. With `wasm=True`, the harness builds the plugin once, and runs the built
    module. `kubernetes_version` is as for `with_kubernetes_version`.

    Each call constructs the plugin afresh, and calls `refresh` once if the plugin has it, so one
    harness can serve many tests. Module-level variables are reset too in wasm, but not natively. To
    keep one plugin for several calls, use `start`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        wasm: bool = False,
        kubernetes_version: str | None = None,
    ) -> None:
        self._version = _parsed(kubernetes_version)
        self._config = ""
        self._wasm = wasm
        self._program = _Program(Path(path))
        self._guest()  # Builds now, and not inside a test that has a deadline.

    @property
    def wasm(self) -> bool:
        """Whether the plugin runs as the built module, and not natively."""
        return self._wasm

    def with_config(self, config: str | Mapping[str, Any]) -> Self:
        """Return a harness whose plugin gets this `guestConfig`. A mapping is sent as JSON."""
        if not isinstance(config, str | Mapping):
            raise TypeError(f"a configuration is text or a dict, not {type(config).__name__}")
        other = copy.copy(self)
        other._config = config if isinstance(config, str) else json.dumps(dict(config))
        return other

    def with_kubernetes_version(self, version: str) -> Self:
        """Return a harness that applies the stock rules of this version, such as `"1.36"`.

        The default is the version of the nodes' kubelets, or else the newest that kubesched knows.
        """
        other = copy.copy(self)
        other._version = _parsed(version)
        return other

    def schedule(
        self,
        pod: Pod,
        nodes: Iterable[Node],
        *,
        existing: Iterable[Pod] = (),
        objects: Iterable[Mapping[str, Any]] = (),
        fit: bool = False,
        stock: bool = False,
    ) -> Outcome:
        """Take a pod through its whole cycle, as `kubesched run` does, and return the outcome.

        `start` explains the keywords.
        """
        return self.schedule_all(
            [pod], nodes, existing=existing, objects=objects, fit=fit, stock=stock
        )[0]

    def schedule_all(
        self,
        pods: Iterable[Pod],
        nodes: Iterable[Node],
        *,
        existing: Iterable[Pod] = (),
        objects: Iterable[Mapping[str, Any]] = (),
        fit: bool = False,
        stock: bool = False,
    ) -> list[Outcome]:
        """Schedule pods in turn with one start of the plugin, and return an outcome for each.

        Each pod that is placed takes room on its node. A pod that already has a node is scheduled
        again. `start` explains the keywords.
        """
        queue = api_objects(pods, "Pod")
        with self.start(nodes, existing=existing, objects=objects, fit=fit, stock=stock) as session:
            check_call(session._plugin.call("enqueue"), session._plugin.guest)
            return session._schedule(queue)

    def start(
        self,
        nodes: Iterable[Node] = (),
        *,
        existing: Iterable[Pod] = (),
        objects: Iterable[Mapping[str, Any]] = (),
        fit: bool = False,
        stock: bool = False,
    ) -> Session:
        """Start the plugin, and return a `Session` for several calls in a `with` block.

        - `existing` are the pods that already run on the nodes, as in `[make_pod("db", node="a")]`.
        - `objects` are manifests of other kinds, as dicts, for `handle.objects`.
        - `fit=True` runs kube-scheduler's default filters before the plugin's filter, as `run
          --fit` does. Each node then needs `allocatable`, including `"pods"`.
        - `stock=True` also adds kube-scheduler's default scores to the plugin's score, which has a
          weight of 1, as `run --stock` does.
        """
        cluster = cluster_of(nodes, existing, objects)
        settings = self._stock(cluster.nodes.values() if fit or stock else ())
        return Session(self._start(), cluster, fit, stock, settings)

    def __repr__(self) -> str:
        text = f"Harness({str(self._program.source.file)!r}, wasm={self._wasm})"
        return f"{text}.with_config({self._config!r})" if self._config else text

    def _call(
        self,
        export: str,
        pod: ApiObject | None,
        nodes: Sequence[ApiObject],
        *given: object,
        around: Sequence[ApiObject] = (),
    ) -> Call:
        with self.start() as session:
            return session._call(export, pod, nodes, *given, around=around)

    def _twin(self) -> Self:
        """Return the wasm harness for a native one, and the reverse."""
        other = copy.copy(self)
        other._wasm = not self._wasm
        return other

    def _stock(self, nodes: Iterable[ApiObject]) -> Settings:
        return defaults(chosen_version(self._version, nodes, warnings.warn))

    def _guest(self) -> Guest:
        return self._program.wasm if self._wasm else self._program.native()

    def _start(self, now: float | None = None) -> Plugin:
        guest = self._guest()
        try:
            return Plugin(guest, config=self._config, explain=True, warn=warnings.warn, now=now)
        except PluginError as error:
            message = str(error)
        raise failure(message, guest)
