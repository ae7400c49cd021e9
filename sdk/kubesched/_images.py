"""The images on a node, read from the host's JSON one at a time."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

_PLAIN_NAME = re.compile(r"[\w.:/@+-]*", re.ASCII).fullmatch
"""Matches the names that JSON writes without escapes."""
_NUMBERS = re.compile(rb':\{"Size":(-?\d+),"NumNodes":(\d+)[,}]').match


class ImageState(NamedTuple):
    size: int
    """In bytes."""
    num_nodes: int
    """How many nodes of the cluster have the image."""


class ImageStates(Mapping[str, ImageState]):
    """A lookup searches the text, since a node has many more images than a pod asks about."""

    __slots__ = ("_data", "_dict")

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._dict: dict[str, ImageState] | None = None

    def get(self, name: object, default: Any = None, /) -> Any:
        if isinstance(name, str) and _PLAIN_NAME(name):
            key = f'"{name}"'.encode()
            at = self._data.find(key)
            if at < 0:
                return default
            numbers = _NUMBERS(self._data, at + len(key))
            # After a backslash, the quote is part of a longer name.
            if numbers and self._data[at - 1] != 0x5C:
                return ImageState(int(numbers[1]), int(numbers[2]))
        return self._decoded().get(name, default) if isinstance(name, str) else default

    def __getitem__(self, name: str) -> ImageState:
        state: ImageState | None = self.get(name)
        if state is None:
            raise KeyError(name)
        return state

    def __contains__(self, name: object) -> bool:
        return self.get(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._decoded())

    def __len__(self) -> int:
        return len(self._decoded())

    def __repr__(self) -> str:
        return repr(self._decoded())

    def _decoded(self) -> dict[str, ImageState]:
        if self._dict is None:
            states = json.loads(self._data or b"null") or {}
            self._dict = {
                name: ImageState(state["Size"], state["NumNodes"])
                for name, state in states.items()
                if state is not None
            }
        return self._dict
