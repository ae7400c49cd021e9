"""A bounded memory of what was used last."""

from collections import OrderedDict
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Recent(Generic[K, V]):
    """Forgets the least recently used entries when there are too many, or they are too large."""

    def __init__(self, max_entries: int, max_bytes: int) -> None:
        self._entries: OrderedDict[K, tuple[V, int]] = OrderedDict()
        self._max_entries = max_entries
        self._room = max_bytes

    def get(self, key: K) -> V | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: K, value: V, size: int) -> None:
        self.forget(key)
        self._entries[key] = value, size
        self._room -= size
        while self._room < 0 or len(self._entries) > self._max_entries:
            self.forget(next(iter(self._entries)))

    def forget(self, key: K) -> None:
        if key in self._entries:
            self._room += self._entries.pop(key)[1]
