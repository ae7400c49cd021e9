"""One started plugin, whose hooks a test calls in turn."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from kubesched import Pod, Status
from kubesched._internal import ALL_HOOKS
from kubesched_scheduler import plugins
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.cycle import Cycle, CycleFailed, Profile, reach
from kubesched_scheduler.scheduling import Waits, schedule
from kubesched_scheduler.stock import DEFAULT, Settings, Stock
from kubesched_testing._failures import PluginFailure, check_call, check_cycle
from kubesched_testing._hooks import Hooks
from kubesched_testing._objects import made
from kubesched_testing._results import Call, Outcome, call_of, outcome_of

__tracebackhide__ = True


class Session(Hooks):
    """A started plugin, which keeps its attributes and its cycle state from one call to the next.

    `Harness.start` returns a session, for use in a `with` block. A reserved pod stays on its node
    until `unreserve`, and `add_pod` and `remove_pod` change the node's pods.
    """

    calls: list[Call]
    """Every call that the plugin has received so far, beginning with its constructor."""

    def __init__(
        self,
        plugin: plugins.Plugin,
        cluster: Store,
        fit: bool = False,
        stock: bool = False,
        settings: Settings = DEFAULT,
    ) -> None:
        self.calls = [call_of(call) for call in plugin.starts]
        self._fit = Stock(cluster, settings) if fit or stock else None
        self._stock = stock
        self._profile = replace(Profile.of(plugin), stock=settings)
        self._existing = dict(cluster.objects("v1", "Pod"))
        self._plugin = plugin
        self._cluster = cluster
        self._waits = Waits(cluster)
        self._cycles: dict[ApiObject, Cycle] = {}
        self._scheduling: ApiObject | None = None
        """The pod whose cycle state the scheduling instance holds."""
        try:
            for call in plugin.starts:
                check_call(call, plugin.guest)
        except PluginFailure:
            plugin.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._plugin.close()
        if self._plugin.closing and not any(_):
            self.calls.append(call_of(self._plugin.closing))
            check_call(self._plugin.closing, self._plugin.guest)

    def schedule(self, pod: Pod) -> Outcome:
        """Take a pod through its whole cycle. Later calls see the pod on the node that it got."""
        return self._schedule([made(pod, "Pod")._object])[0]

    def _schedule(self, pods: list[ApiObject]) -> list[Outcome]:
        for pod in pods:
            self._begin(pod)
            self._cycles.pop(pod, None)
        self._scheduling = None
        cycles = list(
            schedule(
                self._profile,
                self._cluster,
                pods,
                reschedule=True,
                fit=bool(self._fit),
                stock=self._stock,
                trace=True,
                waits=self._waits,
            )
        )
        outcomes = [outcome_of(cycle, self._plugin.name) for cycle in cycles]
        for cycle, outcome in zip(cycles, outcomes, strict=True):
            self.calls += outcome.calls
            check_cycle(cycle, self._plugin.guest)
        return outcomes

    def _begin(self, pod: ApiObject) -> None:
        if self._existing.get(pod.address, pod) != pod:
            raise ValueError(f"an existing pod is also named {pod.name!r}; give each its own name")
        self._waits.drop(pod.uid)
        self._cluster.forget(pod.uid)

    def _call(
        self,
        export: str,
        pod: ApiObject | None,
        nodes: Sequence[ApiObject],
        *given: object,
        around: Sequence[ApiObject] = (),
    ) -> Call:
        plugin, hook = self._plugin, ALL_HOOKS[export]
        if export not in (plugin.guest.implemented or ()):
            raise TypeError(
                f'plugin "{plugin.name}" has no {hook.method}: its class does not inherit'
                f" {hook.interface.__name__}"
            )
        if pod is None:
            self._scheduling = None
            return self._note([plugin.call(export)])[0]
        for each in around:
            self._cluster.put(each)
            self._scheduling = None
        self._existing |= {each.address: each for each in around if each.kind == "Pod"}
        cycle, names = self._cycle(export, pod, nodes), [node.name for node in nodes]
        before = len(cycle.calls)
        if export in ("addpod", "removepod"):
            self._suppose(export, *given, *names)
        with suppress(CycleFailed):  # A test of one hook sees its answer, legal or not.
            reach(cycle, export, names, *given)
        if cycle.wait and cycle.pod.uid in self._cluster.waiting:
            # An allowed pod may go on to `pre_bind`. The test itself unreserves a rejected one.
            self._waits.hold(cycle, lambda *_: None)
        self._waits.settle()
        if "permit" in (call.export for call in cycle.calls[before:]):
            self._scheduling = None
        if cycle.step in ("unreserve", "postbind"):
            del self._cycles[pod]
        for call in self._note(cycle.calls[before:]):
            if call.hook == hook.method:
                return call
        unfit = cycle.rejections.get(names[0]) if names else None
        if unfit and unfit.plugin != plugin.name:  # One of the stock filters.
            record = plugins.Call(unfit.plugin, "filter", pod, names[0])
            return replace(call_of(record), status=Status(unfit.code, unfit.reason))
        # A hook that was reached and not called was skipped by the one before it.
        return _obstacle(cycle, hook.after[-1] if cycle.step == export else cycle.step, names)

    def _cycle(self, export: str, pod: ApiObject, nodes: Sequence[ApiObject]) -> Cycle:
        """Return the pod's cycle. Nodes never change inside one, nor does another pod filter."""
        for node in nodes:
            if self._cluster.nodes.get(node.name, node) != node:
                self._scheduling = None
            self._cluster.put(node)
        goes_on = (
            pod == self._scheduling or ALL_HOOKS[export].phase == "bind" or export == "unreserve"
        )
        if export == "prefilter" or not goes_on or pod not in self._cycles:
            self._begin(pod)
            self._cycles[pod] = Cycle(self._profile, self._cluster, pod, trace=True, fit=self._fit)
            self._scheduling = pod
        return self._cycles[pod]

    def _suppose(self, export: str, *target_and_node: Any) -> None:
        """As in preemption, the node has changed by the time that the plugin is told."""
        target, node = target_and_node
        if export == "addpod":
            self._cluster.put(target.on_node(node))
        else:
            self._cluster.delete(target)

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
