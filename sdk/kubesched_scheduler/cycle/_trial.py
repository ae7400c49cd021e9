"""Asks what a node would say about a pod if some other pods were gone.

The store supposes the change. A plugin's cycle state must follow it: a plugin with `remove_pod` is
told of each pod, and at the end each pod is added back. A plugin that may have counted pods in
`pre_filter`, and has no `remove_pod`, runs `pre_filter` again for each question.
"""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from copy import copy
from typing import Literal, Self

from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cycle._filtering import change_pods, filter_each, pre_filter
from kubesched_scheduler.cycle._state import Cycle, Profile, phase


class Trial:
    """Takes `removed` off their nodes for a `with` block. A plugin's error raises CycleFailed.

    Without `plugins`, only the stock filters are asked. As in kube-scheduler's own preemption, the
    removed pods then keep their devices.
    """

    def __init__(
        self, cycle: Cycle, node: str, removed: Iterable[ApiObject], *, plugins: bool = True
    ) -> None:
        self._cycle, self._cluster, self._node = copy(cycle), cycle.cluster, node
        self._cycle.exact_reasons = False
        if not plugins:
            self._cycle.profile, self._cycle.allowed = Profile({}), None
        self._hopeless = not plugins and bool(
            cycle.fit and cycle.fit.lacks_devices(cycle.pod, node)
        )
        self._off = {pod.uid: pod for pod in removed}
        narrowed = cycle.allowed is not None and node not in cycle.allowed
        self._afresh = plugins and (narrowed or _counts_only_once(cycle))
        self._told = () if self._afresh else self._cycle.profile.having("removepod")
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if self._told:
                stack.callback(self._put_all_back)
                for pod in self._off.values():
                    stack.enter_context(self._cluster.suppose(removed=[pod]))
                    self._tell("removepod", pod)
            else:
                stack.enter_context(self._cluster.suppose(removed=self._off.values()))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, failed: object, *_: object) -> None:
        if failed:  # The cycle is over, so its state no longer matters.
            self._off.clear()
        self._stack.close()

    def fits(self) -> bool:
        if self._hopeless:
            return False
        cycle = self._cycle
        cycle.feasible, cycle.rejections, cycle.excluded = [], {}, {}
        if self._afresh:
            if cycle.fit and cycle.fit.refusals(cycle.pod, [self._node]):
                return False
            cycle.exclusion, cycle.skipped = None, set()
        return _passes(cycle, self._node)

    def fits_beside(self, pods: Sequence[ApiObject]) -> bool:
        """Put these removed pods back, and leave them there if the cycle's pod still fits."""
        for pod in pods:
            self._cluster.assume(pod)
            self._tell("addpod", pod)
        fits = self.fits()
        for pod in pods:
            if fits:
                del self._off[pod.uid]
            else:
                self._cluster.forget(pod.uid)
                self._tell("removepod", pod)
        return fits

    def _put_all_back(self) -> None:
        for pod in self._off.values():
            self._tell("addpod", pod)

    def _tell(self, export: Literal["addpod", "removepod"], pod: ApiObject) -> None:
        if self._told:
            change_pods(self._cycle, export, pod, pod.view.spec.node_name)


def _counts_only_once(cycle: Cycle) -> bool:
    """Return whether a `filter` may rely on a count from `pre_filter` that nothing corrects."""
    return any(
        plugin.name in cycle.counted
        and {"filter", "removepod"}.intersection(plugin.guest.implemented or ()) == {"filter"}
        for plugin in cycle.profile.at("preFilter")
    )


@phase
def _passes(cycle: Cycle, node: str) -> bool:
    return bool(filter_each(cycle, pre_filter(cycle, [node])))
