"""The data that a plugin's hooks share while one pod is scheduled."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NoReturn, TypeVar, overload

from kubesched._objects.accelerate import accelerated

T = TypeVar("T")
D = TypeVar("D")


class StateKey(Generic[T]):
    """A key of the `CycleState` that tells a type checker the type of its value.

    Make each key once, outside the hooks, as in `WANTED = StateKey[Quantity]("wanted")`. The name
    is only for messages: a key equals no other key, and no string.
    """

    __slots__ = ("_name",)

    if TYPE_CHECKING:
        # A checker would otherwise let a value of the wrong type in, as under any other key.
        __hash__: ClassVar[None]  # type: ignore[assignment]

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"StateKey({self._name!r})"


@accelerated
class CycleState(dict[Hashable | StateKey[Any], Any]):
    """A dict in which a plugin's hooks share data about the pod being scheduled.

    It is empty at the start of each pod's cycle, and other plugins cannot see it. It is read-only
    in `add_pod` and `remove_pod`. A type checker checks the values under a `StateKey`.
    """

    __slots__ = ()

    if TYPE_CHECKING:

        @overload
        def __getitem__(self, key: StateKey[T], /) -> T: ...
        @overload
        def __getitem__(self, key: Hashable, /) -> Any: ...
        def __getitem__(self, key: Any, /) -> Any: ...

        @overload
        def __setitem__(self, key: StateKey[T], value: T, /) -> None: ...
        @overload
        def __setitem__(self, key: Hashable, value: Any, /) -> None: ...
        def __setitem__(self, key: Any, value: Any, /) -> None: ...

        @overload  # type: ignore[override]
        def get(self, key: StateKey[T], /) -> T | None: ...
        @overload
        def get(self, key: StateKey[T], default: D, /) -> T | D: ...
        @overload
        def get(self, key: Hashable, default: Any = None, /) -> Any: ...
        def get(self, key: Any, default: Any = None, /) -> Any:
            """Return the key's value, or else the default."""

        @overload  # type: ignore[override]
        def setdefault(self, key: StateKey[T], default: T, /) -> T: ...
        @overload
        def setdefault(self, key: Hashable, default: Any = None, /) -> Any: ...
        def setdefault(self, key: Any, default: Any = None, /) -> Any:
            """Return the key's value, after storing the default if there was none."""

        @overload  # type: ignore[override]
        def pop(self, key: StateKey[T], /) -> T: ...
        @overload
        def pop(self, key: StateKey[T], default: D, /) -> T | D: ...
        @overload
        def pop(self, key: Hashable, default: Any = ..., /) -> Any: ...
        def pop(self, key: Any, default: Any = ..., /) -> Any:
            """Remove the key, and return its value."""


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
