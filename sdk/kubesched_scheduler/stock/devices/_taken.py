"""Which devices are allocated, and how much of them."""

from collections.abc import Iterable

from kubesched_scheduler.manifests.device_claims import Amounts, DeviceId, Grant
from kubesched_scheduler.stock._census import add_count
from kubesched_scheduler.stock.devices._device import Device
from kubesched_scheduler.stock.devices._inventory import Pool


class Taken:
    def __init__(self) -> None:
        self.whole: dict[DeviceId, int] = {}
        self.shares: dict[DeviceId, list[Amounts]] = {}

    def add(self, grants: Iterable[Grant]) -> None:
        """Administrative access takes nothing from other claims."""
        for _, device, share, admin in grants:
            if admin:
                continue
            if share is None:
                add_count(self.whole, device, 1)
            else:
                self.shares.setdefault(device, []).append(share)

    def remove(self, grants: Iterable[Grant]) -> None:
        for _, device, share, admin in grants:
            if admin:
                continue
            if share is None:
                add_count(self.whole, device, -1)
            else:
                self.shares[device].remove(share)
                if not self.shares[device]:
                    del self.shares[device]

    def has(self, device: Device) -> bool:
        return device.id in self.whole or device.id in self.shares

    def copies(self, device: Device, share: Amounts, most: int) -> int:
        """Return how many more such shares the device's capacity has room for."""
        left = dict(device.capacity)
        for each in self.shares.get(device.id, ()):
            for name, amount in each:
                left[name] = left.get(name, 0) - amount
        return max(0, min([most, *(left[name] // amount for name, amount in share if amount)]))

    def has_counters_for(self, device: Device, pool: Pool) -> bool:
        """A device consumes its counters once, however many claims share it."""
        if not device.counters or (device.shareable and device.id in self.shares):
            return True
        left = dict(pool.counters)
        for each in (device, *filter(self.has, pool.devices)):
            for counter, amount in each.counters.items():
                left[counter] -= amount
        return min(left.values()) >= 0
