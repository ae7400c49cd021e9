"""The `cluster` fixture under `pytest --real-scheduler`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import pytest

from kubesched._internal import InputError, KubeschedError, PluginError
from kubesched_build.origin import lack_of
from kubesched_build.pipeline import build
from kubesched_deploy import configuration
from kubesched_deploy.control_plane import ControlPlane, require, scratch_folder
from kubesched_deploy.rehearsal import (
    FLAGS,
    STOCK,
    Key,
    LiveCluster,
    Setup,
    TooLong,
    note_other_version,
    served,
)
from kubesched_extender.needs import Needs
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests import to_manifest
from kubesched_scheduler.manifests.objects import print_warning
from kubesched_scheduler.profiles import DEFAULT_SCHEDULER
from kubesched_scheduler.stock import version_of_nodes
from kubesched_testing._cluster import START, Cluster, by_name
from kubesched_testing._failures import PluginFailure
from kubesched_testing._harness import Harness

__tracebackhide__ = True


def missing_programs() -> str | None:
    """Return what must be installed before a control plane can start, if anything."""
    try:
        require("etcd", "kube-apiserver", STOCK)
    except InputError as error:
        return str(error)
    return lack_of("serve")


@contextmanager
def control_plane() -> Iterator[ControlPlane]:
    with scratch_folder() as folder, ControlPlane(folder, FLAGS) as plane:
        yield plane


class RealCluster(Cluster):
    """A `Cluster` whose pods are placed by kube-scheduler, which calls `kubesched serve`."""

    def __init__(self, plugin: Harness, plane: ControlPlane) -> None:
        # Starting the plugin here first reports a failure to start with its traceback.
        super().__init__(plugin)
        self._plugin.close()
        self._name = self._plugin.guest.name
        with _as_failure():
            needs = configuration.needs_of(self._plugin.guest, print_warning)
        self._live = LiveCluster(plane, _setup(plugin, needs), START)

    def __exit__(self, *_: object) -> None:
        self._live.close()

    def _put(self, new: ApiObject) -> None:
        manifest = to_manifest(new)
        if new.kind == "Pod":
            manifest.setdefault("spec", {})["schedulerName"] = DEFAULT_SCHEDULER
            self._store.put(new)
        elif new.kind == "Node":
            wanted = self._harness._version or version_of_nodes([new])
            note_other_version([STOCK], wanted, warnings.warn)
        self._live.put(manifest)

    def delete(self, name: str) -> None:
        for each in self._deleted_with(name):
            self._forget(each)
            self._live.delete(Key(each.api_version, each.kind, each.namespace, each.name))

    def advance(self, time: timedelta) -> None:
        if not isinstance(time, timedelta) or time < timedelta():
            super().advance(time)  # It says what is wrong.
        with _as_failure():
            self._live.advance(time.total_seconds())
        self._read_back()

    def settle(self) -> dict[str, str | None]:
        with _as_failure():
            self._live.settle()
        self._read_back()
        pods = self._store.objects("v1", "Pod").values()
        return {name: pod.view.spec.node_name or None for name, pod in by_name(pods).items()}

    def reason(self, name: str) -> str:
        self.settle()
        address = self._find(name).address
        pod = next((pod for pod in self._live.pods() if pod.address == address), None)
        if pod is None or pod.node:
            return ""
        if pod.failure is None and self._live.held:
            return f'waiting at Permit for plugin "{self._name}"'
        said, planned = pod.failure or "", self._live.planner_reason(pod)
        return f"{said}\n{planned}".strip() if planned and planned not in said else said

    def outlook(self, name: str) -> str:
        self.settle()
        return self._live.outlook(self._find(name).address)

    def _read_back(self) -> None:
        """Bring the store, which here only remembers the pods, up to date with the API server."""
        nodes = {pod.address: pod.node for pod in self._live.pods()}
        for address, pod in list(self._store.objects("v1", "Pod").items()):
            if address not in nodes:
                self._forget(pod)
            elif nodes[address]:
                self._store.put(pod.on_node(nodes[address]))
        self.evicted[:] = [pod.address.partition("/")[2] for pod in self._live.victims]

    def _forget(self, gone: ApiObject) -> None:
        del self._objects[gone.kind, gone.address]
        self._store.delete(gone)


def _setup(plugin: Harness, needs: Needs) -> Setup:
    source = plugin._program.source
    path = build(source).core if plugin.wasm else Path(f"{source.file}:{source.attribute}")
    base = configuration.starting_point(None, None, print_warning)
    return served(base, path, plugin._config, 1, needs, print_warning)[1]


@contextmanager
def _as_failure() -> Iterator[None]:
    """Raise what the offline cluster raises, without the frames that led there."""
    try:
        yield
    except TooLong as error:
        pytest.skip(str(error))
    except PluginError as error:
        raise PluginFailure(str(error)) from None
    except InputError as error:
        raise ValueError(str(error)) from None
    except KubeschedError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
