"""What the watches have shown, kept so that a new process of the plugin can be told it all.

Nothing reads an object here, so each is compressed, with the first of its kind as the dictionary.
"""

from collections import OrderedDict
from collections.abc import Iterator

import lz4.block

from kubesched_extender.needs import Source
from kubesched_extender.shared.ipc import Change


class _Table:
    def __init__(self) -> None:
        self.sample = b""
        self.packed: dict[str, bytes] = {}
        """By address: the UID, the node and the compressed data, with a space between."""
        self.unsent: OrderedDict[str, None] = OrderedDict()
        """In the order of their changes, which is the order in which pods join a queue."""


class ObjectCache:
    def __init__(self, sources: tuple[Source, ...]) -> None:
        self._tables = {source: _Table() for source in sources}
        self.changes = 0
        """How many there have been."""

    @property
    def unsent(self) -> bool:
        return any(table.unsent for table in self._tables.values())

    def addresses(self, source: Source) -> set[str]:
        return set(self._tables[source].packed)

    def has(self, source: Source, address: str, uid: str) -> bool:
        return self._tables[source].packed.get(address, b"").startswith(f"{uid} ".encode())

    def count(self, source: Source) -> int:
        return len(self._tables[source].packed)

    def put(
        self, source: Source, address: str, uid: str, node: str, data: bytes, *, quiet: bool
    ) -> None:
        """A `quiet` update does not count as a change."""
        table = self._tables[source]
        table.sample = table.sample or data
        packed = f"{uid} {node} ".encode() + lz4.block.compress(data, dict=table.sample)
        if table.packed.get(address) != packed:
            self.changes += not (quiet and address in table.packed)
            table.packed[address], table.unsent[address] = packed, None

    def delete(self, source: Source, address: str) -> None:
        table = self._tables[source]
        if address in table.packed:
            table.unsent[address] = None
            del table.packed[address]
            self.changes += 1

    def resend(self) -> None:
        """Make everything unsent, for an empty store."""
        for table in self._tables.values():
            table.unsent = OrderedDict.fromkeys(table.packed)

    def drain(self) -> Iterator[Change]:
        """Yield each unsent change, which then counts as sent."""
        for source, table in self._tables.items():
            while table.unsent:
                address, _ = table.unsent.popitem(last=False)
                yield source, address, table.sample, table.packed.get(address)
