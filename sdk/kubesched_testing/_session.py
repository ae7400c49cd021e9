"""One started plugin, whose hooks a test calls in turn."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

from kubesched import Status
from kubesched._runtime.hooks import HOOKS
from kubesched_scheduler import plugins
from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.cycle import Cycle, CycleFailed, Profile, reach
from kubesched_testing._failures import check_call
from kubesched_testing._hooks import Hooks
from kubesched_testing._results import Call, call_of

__tracebackhide__ = True


class Session(Hooks):
    """From `Harness.start`. The plugin keeps its attributes and its cycle state between calls."""

    calls: list[Call]
    """Every call so far, from the constructor on."""

    def __init__(self, plugin: plugins.Plugin, cluster: Cluster) -> None:
        self.calls = [call_of(call) for call in plugin.starts]
        self._plugin = plugin
        self._cluster = cluster
        self._cycles: dict[ApiObject, Cycle] = {}
        self._scheduling: ApiObject | None = None
        """The pod whose cycle state the scheduling instance holds."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._plugin.close()

    def _call(
        self, export: str, pod: ApiObject | None, nodes: Sequence[ApiObject], *given: object
    ) -> Call:
        plugin, hook = self._plugin, HOOKS[export]
        if export not in (plugin.guest.implemented or ()):
            raise TypeError(
                f'plugin "{plugin.name}" has no {hook.method}: its class does not inherit'
                f" {hook.interface.__name__}"
            )
        if pod is None:
            self._scheduling = None
            return self._note([plugin.call(export)])[0]
        cycle, names = self._cycle(export, pod, nodes), [node.name for node in nodes]
        before = len(cycle.calls)
        with suppress(CycleFailed):  # A test of one hook sees its answer, legal or not.
            reach(cycle, export, names, *given)
        if "permit" in (call.export for call in cycle.calls[before:]):
            self._scheduling = None
        if cycle.step in ("unreserve", "postbind"):
            del self._cycles[pod]
        for call in self._note(cycle.calls[before:]):
            if call.hook == hook.method:
                return call
        # A hook that was reached and not called was skipped by the one before it.
        return _obstacle(cycle, hook.after[-1] if cycle.step == export else cycle.step, names)

    def _cycle(self, export: str, pod: ApiObject, nodes: Sequence[ApiObject]) -> Cycle:
        """Return the pod's cycle. Nodes never change inside one, nor does another pod filter."""
        for node in nodes:
            if self._cluster.nodes.get(node.name, node) != node:
                self._scheduling = None
            self._cluster.put(node)
        goes_on = pod == self._scheduling or HOOKS[export].phase == "bind" or export == "unreserve"
        if export == "prefilter" or not goes_on or pod not in self._cycles:
            self._cycles[pod] = Cycle(Profile.of(self._plugin), self._cluster, pod, trace=True)
            self._scheduling = pod
        return self._cycles[pod]

    def _note(self, records: list[plugins.Call]) -> list[Call]:
        guest = self._plugin.guest
        calls = [call_of(record) for record in records if record.export in guest.exports]
        self.calls += calls
        for record in records:
            check_call(record, guest)
        return calls


def _obstacle(cycle: Cycle, export: str, names: list[str]) -> Call:
    """Return the call of an earlier hook that kept the pod from these nodes."""
    record = next(c for c in cycle.calls[::-1] if c.export == export and c.node in ("", *names))
    if not record.code and (verdict := cycle.excluded.get(names[0])):
        return replace(call_of(record), status=Status(verdict.code, verdict.reason))
    return call_of(record)
