"""What the watches have shown, kept so that a new process of the plugin can be told it all.

Few objects are ever read here, so each is compressed, with the first of its kind as the dictionary.
"""

from collections import OrderedDict
from collections.abc import Iterator

import lz4.block

from kubesched_extender.needs import Source
from kubesched_extender.shared.ipc import Change, unpacked
from kubesched_scheduler.cluster import ApiObject


class _Table:
    def __init__(self) -> None:
        self.sample = b""
        self.packed: dict[str, bytes] = {}
        """By address: the UID, the node and the compressed data, with a space between."""
        self.unsent: OrderedDict[str, None] = OrderedDict()
        """In the order of their changes, which is the order in which pods join a queue."""
        self.pending: set[str] = set()


class ObjectCache:
    def __init__(self, sources: tuple[Source, ...], unseen: Source | None = None) -> None:
        """The plugin does not see the objects of `unseen`, so their changes do not count."""
        self._unseen = unseen
        self._tables = {source: _Table() for source in sources}
        self.changes = 0
        """How many there have been."""

    @property
    def unsent(self) -> bool:
        return any(table.unsent for table in self._tables.values())

    @property
    def pods_wait(self) -> bool:
        return any(table.pending for table in self._tables.values())

    def addresses(self, source: Source) -> set[str]:
        return set(self._tables[source].packed)

    def get(self, source: Source, address: str) -> ApiObject | None:
        table = self._tables[source]
        packed = table.packed.get(address)
        return unpacked((source, address, table.sample, packed))[0] if packed else None

    def count(self, source: Source) -> int:
        return len(self._tables[source].packed)

    def put(
        self, source: Source, address: str, uid: str, node: str, data: bytes, *, pending: bool
    ) -> None:
        """An update of a `pending` pod is no change: one retry must not cause another."""
        table = self._tables[source]
        table.sample = table.sample or data
        (table.pending.add if pending else table.pending.discard)(address)
        packed = f"{uid} {node} ".encode() + lz4.block.compress(data, dict=table.sample)
        if table.packed.get(address) != packed:
            self.changes += source != self._unseen and not (pending and address in table.packed)
            table.packed[address], table.unsent[address] = packed, None

    def delete(self, source: Source, address: str) -> None:
        table = self._tables[source]
        if address in table.packed:
            table.unsent[address] = None
            del table.packed[address]
            table.pending.discard(address)
            self.changes += source != self._unseen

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
