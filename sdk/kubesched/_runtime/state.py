"""The data that a plugin's hooks share while one pod is scheduled."""

from collections.abc import Hashable
from typing import Any, NoReturn

from kubesched._objects.accelerate import accelerated


@accelerated
class CycleState(dict[Hashable, Any]):
    """A dict that is empty at the start of each pod's cycle. Other plugins cannot see it."""

    __slots__ = ()


class ReadOnlyState(CycleState):
    """The state in `add_pod` and `remove_pod`.

    The scheduler clones its state for each node that it tries to preempt on, but the host cannot
    clone ours, so a write for one node would be seen for all.
    """

    __slots__ = ()

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(
            "the cycle state is read-only in add_pod and remove_pod: the host does not copy it"
            " for each node, so a write would leak to the others"
        )

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse
