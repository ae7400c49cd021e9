"""The annotation of a list field: a plain tuple, spelt so that every editor sees its items.

Jedi, which many editors complete with, infers nothing from an item of `tuple[T, ...]`.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Generic, SupportsIndex, TypeVar, overload

T = TypeVar("T", covariant=True)

if TYPE_CHECKING:

    class Repeated(tuple[T, ...], Generic[T]):
        @overload
        def __getitem__(self, index: SupportsIndex, /) -> T: ...
        @overload
        def __getitem__(self, index: slice, /) -> tuple[T, ...]: ...
        def __getitem__(self, index: Any, /) -> Any: ...
        def __iter__(self) -> Iterator[T]: ...

else:
    Repeated = tuple[T, ...]
