"""The exports that run once for each node: `filter` and `score`."""

from collections.abc import Callable
from functools import partial

from kubesched._objects.accelerate import accelerated
from kubesched._runtime import results as _results
from kubesched._runtime.cycle import Cycle
from kubesched._runtime.nodes import NodeInfo


@accelerated
class NodeExport:
    """The runtime keeps `cycle` current. `fail` turns an exception into the export's result."""

    def __init__(
        self,
        hook: _results.AnyHook,
        cycle: Cycle,
        fail: Callable[[BaseException], int],
        *,
        scores: bool,
    ) -> None:
        self.cycle = cycle
        self._hook = hook
        self._fail = fail
        self._encode = partial(_results.score if scores else _results.status, cycle.host, hook)
        # With these two, the C twin encodes the usual results itself.
        self._scores = scores
        self._set_reason = cycle.host.set_status_reason

    def run(self) -> int:
        try:
            return self._encode(self.cycle.lend(self._hook, NodeInfo))
        except BaseException as error:
            return self._fail(error)
