"""The exports that run once for each node: `filter` and `score`."""

from collections.abc import Callable, Mapping
from functools import partial

from kubesched._objects.accelerate import accelerated
from kubesched._objects.status import Code
from kubesched._objects.types import Node
from kubesched._runtime import results as _results
from kubesched._runtime.cycle import Cycle
from kubesched._runtime.nodes import NodeInfo

_CODE_BITS = 2**32 - 1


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
        self.hook = hook
        self.kept: Mapping[str, Node] | None = None
        """If set, the hook is given these nodes and not the host's."""
        self.known: dict[str, object] | None = None
        """If set, beside `kept`: what the hook returned for each node, for pods like this one."""
        self.refused: list[NodeInfo] = []
        """The kept nodes that `filter` did not pass."""
        self._fail = fail
        self._encode = partial(_results.score if scores else _results.status, cycle.host, hook)
        # With these two, the C twin encodes the usual results itself.
        self._scores = scores
        self._set_reason = cycle.host.set_status_reason

    def run(self) -> int:
        try:
            cycle = self.cycle
            if self._scores and cycle.scores is not None:
                score = cycle.scores.get(NodeInfo(cycle).name)
                if score is not None:
                    return score << 32
            if self.kept is None:
                return self._encode(cycle.lend(self.hook, NodeInfo))
            info = NodeInfo(cycle)
            info._node = self.kept[info.name]
            known = self.known
            if known is not None and info.name in known:
                answer = self._encode(known[info.name])
            else:
                result = self.hook(cycle.state, cycle.pod, info)
                answer = self._encode(result)
                if known is not None and answer & _CODE_BITS != Code.ERROR:
                    known[info.name] = result
            if answer and not self._scores:
                self.refused.append(info)
            return answer
        except BaseException as error:
            return self._fail(error)
