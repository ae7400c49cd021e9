"""The images on a node, read from the host's JSON one at a time."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

_BACKSLASH = ord("\\")
_NUMBERS = re.compile(rb':\{"Size":(-?\d+),"NumNodes":(\d+)[,}]').match


class ImageState(NamedTuple):
    """What the scheduler knows about a container image. See `NodeInfo.image_states`."""

    size: int
    """The image's size in bytes."""
    num_nodes: int
    """How many nodes of the cluster have the image."""


_MOST_KNOWN = 1024
_known: dict[object, tuple[bytes, ImageState]] = {}
"""The text of each image's last entry, and what it said. Every node has the same numbers."""


class ImageStates(Mapping[str, ImageState]):
    """A lookup searches the text, since a node has many more images than a pod asks about."""

    __slots__ = ("_data", "_dict")

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._dict: dict[str, ImageState] | None = None
        if _BACKSLASH in data:  # A quote may then be part of a name.
            self._decoded()

    def get(self, name: Any, default: Any = None, /) -> Any:
        if self._dict is not None:
            return self._dict.get(name, default)
        known = _known.get(name)
        if known and known[0] in self._data:
            return known[1]
        if not isinstance(name, str) or '"' in name:
            return default
        key = f'"{name}"'.encode(errors="surrogatepass")
        at = self._data.find(key)
        if at < 0:
            return default
        numbers = _NUMBERS(self._data, at + len(key))
        if not numbers:
            return self._decoded().get(name, default)
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        state = ImageState(int(numbers[1]), int(numbers[2]))
        _known[name] = key + numbers[0], state
        return state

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
