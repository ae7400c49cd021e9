"""What the watches have shown, kept so that a new process of the plugin can be told it all.

Nothing reads an object here, so each is compressed, with the first of its kind as the dictionary.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import lz4.block

from kubesched_extender.needs import Source
from kubesched_scheduler.cluster import ApiObject


class Change(NamedTuple):
    object: ApiObject
    deleted: bool = False


class _Table:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.sample = b""
        self.packed: dict[str, bytes] = {}
        """By address: the UID, a space, and the compressed data."""
        self.unsent: dict[str, ApiObject | None] = {}
        """By address: what was deleted there, or None for what is there now."""

    def unpacked(self, address: str) -> ApiObject:
        namespace, _, name = address.rpartition("/")
        uid, _, packed = self.packed[address].partition(b" ")
        data = lz4.block.decompress(packed, dict=self.sample)
        api_version, kind, _ = self.source
        return ApiObject(kind, name, namespace, uid.decode(), data, api_version)


class Mirror:
    def __init__(self, sources: tuple[Source, ...]) -> None:
        self._tables = {source: _Table(source) for source in sources}
        self.changes = 0
        """How many there have been."""

    @property
    def unsent(self) -> bool:
        return any(table.unsent for table in self._tables.values())

    def addresses(self, source: Source) -> set[str]:
        return set(self._tables[source].packed)

    def count(self, source: Source) -> int:
        return len(self._tables[source].packed)

    def put(self, source: Source, new: ApiObject, *, quiet: bool = False) -> None:
        """A `quiet` update does not count as a change."""
        table, address = self._tables[source], new.address
        table.sample = table.sample or new.data
        packed = b"%b %b" % (new.uid.encode(), lz4.block.compress(new.data, dict=table.sample))
        if table.packed.get(address) != packed:
            self.changes += not (quiet and address in table.packed)
            table.packed[address], table.unsent[address] = packed, None

    def delete(self, source: Source, address: str) -> None:
        table = self._tables[source]
        if address in table.packed:
            table.unsent[address] = replace(table.unpacked(address), data=b"")
            del table.packed[address]
            self.changes += 1

    def resend(self) -> None:
        """Make everything unsent, for an empty store."""
        for table in self._tables.values():
            table.unsent = dict.fromkeys(table.packed)

    def drain(self) -> Iterator[Change]:
        """Yield each unsent change, which then counts as sent."""
        for table in self._tables.values():
            while table.unsent:
                address, deleted = table.unsent.popitem()
                yield Change(deleted, True) if deleted else Change(table.unpacked(address))
