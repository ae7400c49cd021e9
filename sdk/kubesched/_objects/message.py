"""Read-only views of protobuf bytes, and the field constructors that generated types use."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeVar, cast

from kubesched._objects import scanner as _scanner
from kubesched._objects.accelerate import accelerated, complete, extension
from kubesched._objects.scanner import BOOL, BYTES, INT, MESSAGE, STRING

__all__ = [
    "BOOL",
    "BYTES",
    "INT",
    "MESSAGE",
    "STRING",
    "Message",
    "mapping",
    "message",
    "one",
    "optional",
    "pointer",
    "repeated",
]

Field = (extension or _scanner).Field
accelerated(_scanner.Map)
accelerated(_scanner.Items)

Path = int | tuple[int, ...]
Convert = Callable[[bytes], object] | None


class _DeferredData:
    """Fetches the bytes of a deferred message. Any other has its own `_data`, which hides this."""

    def __get__(self, message: "Message | None", owner: type | None = None) -> Any:
        if message is None:
            return self
        attributes = message.__dict__
        data = attributes["_data"] = attributes["_fetch"]()
        del attributes["_fetch"]
        return data


@accelerated
class Message:
    """A Kubernetes object, or a part of one. Each field is decoded when it is first read.

    A message is falsy when it is unset. One that Go holds by pointer, such as `emptyDir: {}`, is
    set when it is there at all; any other, when one of its fields is.
    """

    __slots__ = ("__dict__",)

    _present = False
    if TYPE_CHECKING:
        _data: bytes
    else:
        _data = _DeferredData()

    def __init__(self, data: bytes = b"") -> None:
        object.__setattr__(self, "_data", data)

    @classmethod
    def _deferred(cls, fetch: Callable[[], bytes]) -> Self:
        """Return a message that calls `fetch` when its first field is read."""
        deferred = cls.__new__(cls)
        object.__setattr__(deferred, "_fetch", fetch)
        return deferred

    def _set_fields(self) -> Iterator[tuple[str, object]]:
        blank = type(self)()
        for name, field in vars(type(self)).items():
            if isinstance(field, Field):
                value = getattr(self, name)
                # An optional 0 or False is set.
                if value or (value is not None and getattr(blank, name) is None):
                    yield name, value

    def __bool__(self) -> bool:
        return self._present or (bool(self._data) and any(self._set_fields()))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Message) or type(other) is not type(self):
            return NotImplemented
        return self._data == other._data

    def __hash__(self) -> int:
        return hash(self._data)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._set_fields())
        return f"{type(self).__name__}({fields})"

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._data,), (self._present,)

    def __setstate__(self, state: tuple[bool]) -> None:
        object.__setattr__(self, "_present", state[0])

    def _refuse(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"{type(self).__name__}.{name} is read-only")

    if not TYPE_CHECKING:  # A checker would take __setattr__ to mean that any name can be set.
        __setattr__ = __delattr__ = _refuse


M = TypeVar("M", bound=type[Message])


def message(declared: M) -> M:
    """Finish a message class. Its instances hold their fields and nothing else."""
    if extension is None:
        members = {**vars(declared), "__slots__": ()}
        members.pop("__weakref__", None)
        return cast(M, type(declared.__name__, (Message,), members))
    fields = tuple(item for item in vars(declared).items() if isinstance(item[1], Field))
    return cast(M, complete(extension.message_class(fields), declared))


def _field(path: Path, shape: int, kind: int, convert: Convert) -> Any:
    if isinstance(convert, type) and issubclass(convert, Message):
        kind = _scanner.PROXY
    return Field(path if isinstance(path, tuple) else (path,), shape, kind, convert)


def one(path: Path, kind: int, convert: Convert = None) -> Any:
    """A field that reads as its zero value when it is absent."""
    return _field(path, _scanner.ONE, kind, convert)


def optional(path: Path, kind: int, convert: Convert = None) -> Any:
    """A field that reads as None when it is absent."""
    return _field(path, _scanner.OPTIONAL, kind, convert)


def pointer(path: Path, kind: int, convert: type[Message]) -> Any:
    """A message that Go holds by pointer: empty when it is absent, and truthy when it is not."""
    return _field(path, _scanner.POINTER, kind, convert)


def repeated(path: Path, kind: int, convert: Convert = None) -> Any:
    """A list field, which reads as a tuple. Kubernetes does not pack its integer lists."""
    return _field(path, _scanner.REPEATED, kind, convert)


def mapping(path: Path, kind: int, convert: Convert = None) -> Any:
    """A map field with string keys; `kind` and `convert` describe its values."""
    return _field(path, _scanner.MAPPING, kind, convert)
