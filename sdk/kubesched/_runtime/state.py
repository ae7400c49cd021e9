"""The data that a plugin's hooks share while one pod is scheduled."""

from collections.abc import Hashable
from typing import Any, NoReturn

from kubesched._objects.accelerate import accelerated


@accelerated
class CycleState(dict[Hashable, Any]):
    """A dict in which a plugin's hooks share data about the pod being scheduled.

    It is empty at the start of each pod's cycle, and other plugins cannot see it. It is read-only
    in `add_pod` and `remove_pod`.
    """

    __slots__ = ()


class ReadOnlyState(CycleState):
    """The state that `add_pod` and `remove_pod` receive, which refuses every write.

    The scheduler clones its own state for each node on which it tries preemption. The host cannot
    clone a plugin's state, so a write for one node would be seen for all nodes.
    """

    __slots__ = ()

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(
            "the cycle state is read-only in add_pod and remove_pod: the host does not copy it"
            " for each node, so a write would leak to the others"
        )

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse
