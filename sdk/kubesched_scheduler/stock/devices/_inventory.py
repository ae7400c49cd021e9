"""The devices that each node can use, from the store's ResourceSlices and DeviceTaintRules."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from kubesched import Node
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.manifests.defaults import Manifest
from kubesched_scheduler.manifests.device_claims import (
    Amounts,
    DeviceClass,
    Request,
    device_classes,
)
from kubesched_scheduler.manifests.device_objects import API, CLASS, SLICE, TAINT_RULE, checked
from kubesched_scheduler.stock.devices._device import Counter, Device, Reach, counters_of

PoolId = tuple[str, str]
"""The driver, and the pool's name."""
MOST_KEPT = 256
"""How many answers of one sort are kept for each node."""


class Slice:
    def __init__(self, stored: ApiObject) -> None:
        spec = checked(stored)["spec"]
        pool = spec.get("pool", {})
        self.name = stored.name
        self.pool: PoolId = spec.get("driver", ""), pool.get("name", "")
        self.generation, self.count = pool.get("generation", 0), pool.get("resourceSliceCount", 1)
        self.counter_sets: Sequence[Manifest] = spec.get("sharedCounters", ())
        reach, each_its_own = Reach.of(spec), spec.get("perDeviceNodeSelection")
        self.devices = [
            Device(*self.pool, each, Reach.of(each) if each_its_own else reach)
            for each in spec.get("devices", ())
        ]
        self.reaches = {each.reach for each in self.devices} if each_its_own else {reach}

    def reaches_node(self, node: Node) -> bool:
        return any(each.covers(node) for each in self.reaches)


class Pool:
    """The slices of a pool's newest generation."""

    def __init__(self, pool: PoolId, slices: Iterable[Slice]) -> None:
        every = sorted(slices, key=lambda each: each.name)
        newest = max(each.generation for each in every)
        self.id, self.slices = pool, [each for each in every if each.generation == newest]
        self.devices = [device for each in self.slices for device in each.devices]
        self.listed = [device for each in every for device in each.devices]
        """Those of older generations too."""
        sets = [x for each in self.slices for x in each.counter_sets]
        self.counters: Mapping[Counter, int] = counters_of(sets, "name")
        self.incomplete = len(self.slices) != self.slices[0].count
        self.invalid = not self.incomplete and (
            len({each.id for each in self.devices}) < len(self.devices)
            or len({each.get("name") for each in sets}) < len(sets)
            or any(not each.counters.keys() <= self.counters.keys() for each in self.devices)
        )
        reaches = {reach for each in self.slices for reach in each.reaches}
        self.node = next(iter(reaches)).node if len(reaches) == 1 else ""
        """The only node that can use the pool, if there is just one."""


class Offer(NamedTuple):
    """A device that a request's selectors match, or fail on."""

    device: Device
    pool: Pool
    share: Amounts
    tolerated: bool
    error: str


class Shelf:
    """The devices in reach of one node, in the order in which the scheduler tries them."""

    def __init__(self, stored: ApiObject, pools: Iterable[Pool], inventory: "Inventory") -> None:
        self.object, self.node = stored, stored.view
        self._classes, self._taint_rules = inventory.classes, inventory.taint_rules
        self.pools = sorted(
            (x for x in pools if x.node or any(each.reaches_node(self.node) for each in x.slices)),
            key=lambda pool: (any(each.slow for each in pool.devices), pool.id),
        )
        self.copies_when_empty: dict[Hashable, int] = {}
        self._offers: dict[Request, list[Offer]] = {}

    @cached_property
    def devices(self) -> list[tuple[Device, Pool]]:
        usable = (pool for pool in self.pools if not (pool.incomplete or pool.invalid))
        return [(x, y) for y in usable for x in y.devices if y.node or x.reach.covers(self.node)]

    def offers(self, request: Request) -> list[Offer]:
        found = self._offers.get(request)
        if found is None:
            if len(self._offers) >= MOST_KEPT:
                self._offers.clear()
            found = self._offers[request] = list(self._find(request))
        return found

    def _find(self, request: Request) -> Iterator[Offer]:
        if (device_class := self._classes.get(request.device_class)) is None:
            return
        for device, pool in self.devices:
            selected = _selected(device, device_class, request.selectors)
            if isinstance(selected, str):
                yield Offer(device, pool, (), False, selected)
            elif selected and (share := device.share_for(request)) is not None:
                taints = (x["taint"] for x in self._taint_rules if _is_about(x, device))
                yield Offer(device, pool, share, device.is_tolerated_by(request, taints), "")


class Inventory:
    def __init__(self, cluster: Store) -> None:
        self.classes: Mapping[str, DeviceClass] = {}
        self.taint_rules: Sequence[Manifest] = ()
        self.pools: dict[PoolId, Pool] = {}
        self.shared: dict[PoolId, Pool] = {}
        """The pools that are not one node's alone."""
        self._changed = cluster.follow_objects(API, SLICE)
        self._versions = b"", b""
        self._slices: dict[str, Slice] = {}
        self._by_pool: defaultdict[PoolId, dict[str, Slice]] = defaultdict(dict)
        self._local: defaultdict[str, dict[PoolId, Pool]] = defaultdict(dict)
        self._shelves: dict[str, Shelf] = {}

    def shelf(self, node: ApiObject) -> Shelf:
        found = self._shelves.get(node.name)
        if found is None or (self.shared and found.object is not node):
            pools = *self._local.get(node.name, {}).values(), *self.shared.values()
            found = self._shelves[node.name] = Shelf(node, pools, self)
        return found

    def forget(self, node: str) -> None:
        self._shelves.pop(node, None)

    def catch_up(self, cluster: Store) -> set[str]:
        """Return the nodes whose devices have changed. An empty name stands for every node."""
        nodes: set[str] = set()
        versions = cluster.kind_version(API, CLASS), cluster.kind_version(API, TAINT_RULE)
        if versions != self._versions:
            rules = (checked(each)["spec"] for each in cluster.objects(API, TAINT_RULE).values())
            self.taint_rules = [x for x in rules if "taint" in x and "deviceSelector" in x]
            self.classes, self._versions = device_classes(cluster), versions
            nodes.add("")
        if self._changed:
            nodes.update(self._read_slices(cluster.objects(API, SLICE)))
        if "" in nodes:
            self._shelves.clear()
        for name in nodes:
            self.forget(name)
        return nodes

    def _read_slices(self, stored: Mapping[str, ApiObject]) -> Iterator[str]:
        read = {name: Slice(stored[name]) for name in self._changed if name in stored}
        pools = set()
        for name in self._changed:
            if old := self._slices.pop(name, None):
                del self._by_pool[old.pool][name]
                pools.add(old.pool)
            if new := read.get(name):
                self._slices[name] = self._by_pool[new.pool][name] = new
                pools.add(new.pool)
        self._changed.clear()
        for key in pools:
            if pool := self.pools.pop(key, None):
                del (self._local[pool.node] if pool.node else self.shared)[key]
                yield pool.node
            if slices := self._by_pool[key].values():
                pool = self.pools[key] = Pool(key, slices)
                (self._local[pool.node] if pool.node else self.shared)[key] = pool
                yield pool.node
            else:
                del self._by_pool[key]


def is_of_class(device: Device, device_class: DeviceClass) -> bool:
    return _selected(device, device_class, ()) is True


def _selected(device: Device, device_class: DeviceClass, own: Sequence[str]) -> bool | str:
    for owner, selectors in (device_class.name, device_class.selectors), ("", own):
        for at, expression in enumerate(selectors):
            answer = device.selected_by(expression)
            if isinstance(answer, str):
                place = f"class {owner}: " * bool(owner)
                return f"{place}selector #{at} on device {'/'.join(device.id)}: {answer}"
            if not answer:
                return False
    return True


def _is_about(rule: Manifest, device: Device) -> bool:
    parts = zip(("driver", "pool", "device"), device.id, strict=True)
    return all(rule["deviceSelector"].get(key, own) == own for key, own in parts)
