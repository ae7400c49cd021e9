"""Which claims hold which devices, kept in step with the store.

A claim that the API server shows as allocated holds those devices until the pods that it is
reserved for have gone. Any other claim of a placed pod gets a *planned* allocation here, which ends
when its last pod leaves the node. So allocations follow `assume`, `forget` and `rollback`.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary, proxy

from kubesched.helpers import amounts_of, matches_node_selector
from kubesched.v1 import NodeSelector
from kubesched_scheduler.cluster import ApiObject, Store, requests_of
from kubesched_scheduler.manifests.device_claims import (
    Allocation,
    Grant,
    StoredClaim,
    claims_of,
    extended_claim,
    extended_resources,
    read_claim,
)
from kubesched_scheduler.manifests.device_objects import API, CLAIM, TEMPLATE
from kubesched_scheduler.stock._census import Journal
from kubesched_scheduler.stock.devices._inventory import Inventory, PoolId, Shelf, is_of_class
from kubesched_scheduler.stock.devices._search import (
    AllocationError,
    Want,
    allocate,
    likeness,
    most_copies,
    most_copies_when_empty,
)
from kubesched_scheduler.stock.devices._taken import Taken

EXTENDED = "<extended-resources>"
"""The name of the claim that stands for a pod's extended resources."""
_Key = str | tuple[str, str]
"""A named claim's address, or else a pod's UID and its name for the claim."""


@dataclass(eq=False)
class _Holder:
    """A placed pod that claims devices."""

    pod: ApiObject
    node: str
    wants: list[Want] = field(default_factory=list)
    addresses: list[str] = field(default_factory=list)
    """Of the ResourceClaims that it refers to."""
    planned: dict[_Key, Allocation] = field(default_factory=dict)
    original: dict[_Key, Allocation] = field(default_factory=dict)
    """Its first plan on this node. A trial may give those devices to another pod for a while."""
    hoard: tuple[Grant, ...] = ()
    """If its claims cannot be satisfied, as while its victims leave: the free devices it needs."""


class Ledger:
    """Call `catch_up` before reading."""

    def __init__(self, cluster: Store) -> None:
        self.inventory, self.taken = Inventory(cluster), Taken()
        self.changes = Journal()
        """The nodes on which a claim may now get another answer."""
        self.epoch = 0
        """Changes when that may be so on every node."""
        self.unknown: dict[str, str] = {}
        """The address of each placed pod whose claim the store lacks, by UID."""
        self._cluster: Store = proxy(cluster)
        self._nodes = cluster.follow()
        self._claims, self._pods = (cluster.follow_objects(*x) for x in ((API, CLAIM), _POD))
        self._templates = cluster.kind_version(API, TEMPLATE)
        self._placed: dict[str, dict[str, ApiObject]] = {}
        self._holders: dict[str, _Holder] = {}
        self._unserved: dict[str, _Holder] = {}
        self._displaced: dict[str, None] = {}
        """The UIDs of the holders that lack the devices of their original plan."""
        self._former: dict[str, _Holder] = {}
        """By address: how each pod stood that has left its node, as a rollback may put it back."""
        self._allocated: dict[str, StoredClaim] = {}
        self._held: dict[str, Allocation] = {}
        """The allocations of `_allocated` that have not ended."""
        self._planned: dict[_Key, tuple[Allocation, dict[str, None]]] = {}
        """Each with the UIDs of its pods."""
        self._reserving: defaultdict[str, set[str]] = defaultdict(set)
        """By a pod's address, the claims that are reserved for it."""
        self._referring: defaultdict[str | PoolId, dict[str, None]] = defaultdict(dict)
        """The UIDs of the holders that refer to a claim, or have a plan for devices of a pool."""

    # Questions

    def shelf(self, node: str) -> Shelf:
        return self.inventory.shelf(self._cluster.nodes[node])

    def allocation(self, address: str) -> Allocation | None:
        """Return what a ResourceClaim holds, or is planned to."""
        return self._held.get(address) or self._planned.get(address, (None,))[0]

    def users(self, address: str) -> set[str]:
        """Return the UIDs of the pods and other consumers of a claim."""
        claim = self._allocated.get(address)
        reserved = (uid for pod, uid in (claim.consumers if claim else ()) if self._stays(pod, uid))
        return {*reserved, *self._referring.get(address, ())}

    def reaches(self, allocation: Allocation, node: str) -> bool:
        if allocation.node or not allocation.selectors:
            return allocation.node in ("", node)
        stored = self._cluster.nodes.get(node)
        selectors = map(NodeSelector, allocation.selectors)
        return not stored or all(matches_node_selector(x, stored.view) for x in selectors)

    def allocate(self, node: str, wants: Sequence[Want]) -> list[Allocation] | None:
        """Return what these claims would get on a node."""
        return allocate(self.shelf(node), self.taken, wants)

    def most_copies(self, node: str, wants: Sequence[Want], *, empty: bool) -> int:
        """Return at most how many pods with these claims fit a node: now, or if it were empty."""
        shelf = self.shelf(node)
        if empty:
            return most_copies_when_empty(shelf, tuple(wants))
        return most_copies(shelf, self.taken, wants)

    def totals(self, node: str, device_class: str) -> tuple[int, int]:
        """Return how many devices of a class a node's slices list, and how many are allocated."""
        shelf, wanted = self.shelf(node), self.inventory.classes[device_class]
        listed = (x for pool in shelf.pools for x in pool.listed if x.reach.covers(shelf.node))
        devices = [each for each in listed if is_of_class(each, wanted)]
        return len(devices), sum(map(self.taken.has, devices))

    def free_devices(self, node: str, wants: Sequence[Want]) -> Hashable:
        """Return a value that is equal for nodes whose free devices are alike to these claims."""
        alike = likeness(self.shelf(node), wants)
        return frozenset(Counter(y for x, y in alike.items() if not self.taken.has(x)).items())

    def allocations(self, uid: str, *, counted_once: bool = False) -> list[tuple[Want, Allocation]]:
        """Return what a placed pod has. `counted_once` gives a shared claim to its first pod."""
        found = []
        for want in self._holders[uid].wants if uid in self._holders else ():
            first = next(iter(self._referring[want.address])) if want.address else uid
            allocation = self._holders[uid].planned.get(_key(uid, want), want.allocation)
            if allocation and (first == uid or not counted_once):
                found.append((want, allocation))
        return found

    def is_being_freed(self, node: str) -> bool:
        """Return whether the API server still gives a node's devices to a pod that has gone."""
        ended = (y.allocation for x, y in self._allocated.items() if x not in self._held)
        return any(each and self.reaches(each, node) for each in ended)

    # Following the store

    def catch_up(self) -> None:
        cluster = self._cluster
        shelves, again = self.inventory.catch_up(cluster), dict[str, None]()
        if shelves or self._templates != cluster.kind_version(API, TEMPLATE):
            self._templates = cluster.kind_version(API, TEMPLATE)
            again = dict.fromkeys((*self._unserved, *self.unknown))
            self._note(shelves)
        if not (again or self._nodes or self._claims or self._pods):
            return
        read = {x: self._read(x) for x in self._claims}
        self._claims.clear()
        time = self.epoch, self.changes.now
        arrivals = self._follow_pods(read)
        for address, claim in sorted(read.items()):
            again |= self._follow_claim(address, claim)
        if self._unserved:
            freed = self.changes.since(time[1]) if self.epoch == time[0] else None
            nodes = None if freed is None else set(freed)
            waiting = self._unserved.items()
            again |= {x: None for x, y in waiting if nodes is None or y.node in nodes}
        for uid in again | self._displaced:
            if holder := self._leave(uid):
                arrivals.append((holder.pod, holder.node, holder))
        # Pods that come back get their devices before any other pod can.
        new = [each for x, y, z in arrivals if (each := self._arrive(x, y, z))]
        for holder in sorted(new, key=self._choice) if new[1:] else new:
            self._plan(holder)
            holder.original = holder.planned | holder.original
            if holder.original != holder.planned:
                self._displaced[holder.pod.uid] = None

    def _choice(self, holder: _Holder) -> tuple[int, str]:
        """Of pods that arrive together, the one with the least choice of devices goes first."""
        requests = [x[0] for y in holder.wants if not y.allocation for x in y.spec.requests if x]
        if not requests or holder.node not in self._cluster.nodes:
            return 0, holder.pod.uid
        shelf = self.shelf(holder.node)
        return min(len(shelf.offers(each)) for each in requests), holder.pod.uid

    def _read(self, address: str) -> StoredClaim | None:
        stored = self._cluster.objects(API, CLAIM).get(address)
        return read_claim(stored) if stored else None

    def _follow_pods(
        self, claims: dict[str, StoredClaim | None]
    ) -> list[tuple[ApiObject, str, _Holder | None]]:
        """Take off the pods that have left, and add their claims to `claims`. Return the new."""
        cluster, arrivals, moved = self._cluster, [], set(self._pods)
        for node in sorted(self._nodes):
            old, new = self._placed.pop(node, {}), {x.uid: x for x in cluster.pods_on(node)}
            if node in cluster.nodes:
                self._note([node])
            else:
                self.inventory.forget(node)
            if new:
                self._placed[node] = new
            left = {x: self._leave(x) for x, pod in old.items() if new.get(x) is not pod}
            for uid, holder in left.items():
                moved.add(old[uid].address)
                if holder and uid not in new:
                    self._former[holder.pod.address] = holder
            for uid, pod in new.items():
                if old.get(uid) is not pod:
                    moved.add(pod.address)
                    former = self._former.get(pod.address)
                    back = former if former and former.pod is pod else None
                    arrivals.append((pod, node, left.get(uid) or back))
        for address in moved:
            for each in self._reserving.get(address, ()):
                claims.setdefault(each, self._allocated[each])
        for address in self._pods:
            if address not in cluster.objects(*_POD):
                self._former.pop(address, None)
        self._nodes.clear()
        self._pods.clear()
        return arrivals

    def _follow_claim(self, address: str, claim: StoredClaim | None) -> dict[str, None]:
        """Return the UIDs of the pods whose plans the claim may have outdated."""
        before = self._allocated.pop(address, None)
        for pod, _ in before.consumers if before else ():
            self._reserving[pod].discard(address)
            if not self._reserving[pod]:
                del self._reserving[pod]
        holds = None
        if claim and claim.allocation:
            self._allocated[address] = claim
            for pod, _ in claim.consumers:
                self._reserving[pod].add(address)
            if not claim.consumers or any(
                self._keeps(claim.allocation, *x) for x in claim.consumers
            ):
                holds = claim.allocation
        outdated = dict(self._referring.get(address, {}))
        if holds != self._held.get(address):
            if held := self._held.pop(address, None):
                self._give_back(held.grants)
            if claim and holds:
                self._held[address] = holds
                self._take(holds.grants)
                for pool in _pools(holds.grants):
                    outdated |= self._referring.get(pool, {})
        if claim and claim.extended:
            outdated |= dict.fromkeys(uid for _, uid in claim.consumers)
        return outdated

    def _stays(self, pod: str, uid: str) -> bool:
        return not pod or uid in self._cluster.pods or self._cluster.is_pending(uid)

    def _keeps(self, allocation: Allocation, pod: str, uid: str) -> bool:
        """A plan may suppose a running pod on another node, where it needs other devices."""
        if self._cluster.is_assumed(uid):
            return self.reaches(allocation, self._cluster.node_of(uid))
        return self._stays(pod, uid)

    def _arrive(self, pod: ApiObject, node: str, former: _Holder | None) -> _Holder | None:
        """Enter a placed pod if it claims devices, with what is still good of its former plan."""
        holder = _Holder(pod, node)
        self._read_wants(holder)
        if not (holder.wants or pod.uid in self.unknown):
            return None
        self._holders[pod.uid] = holder
        for address in holder.addresses:
            self._referring[address][pod.uid] = None
        original = former.original if former and former.node == node else {}
        for want in holder.wants:
            key = _key(pod.uid, want)
            if want.allocation is None and (kept := original.get(key)):
                holder.original[key] = kept
                if key not in self._planned and self._is_free(kept.grants, node):
                    self._hold(holder, key, kept)
        return holder

    def _read_wants(self, holder: _Holder) -> None:
        cluster, pod, view = self._cluster, holder.pod, holder.pod.view
        for name, address, named, spec, _ in claims_of(cluster, view, pod.namespace):
            holder.addresses += [address] * bool(address)
            if spec:
                holder.wants.append(Want(name, spec, address * named, self._held.get(address)))
            else:
                self.unknown[pod.uid] = pod.address
        provided = extended_resources(cluster)
        requests = requests_of(view) if provided else {}
        asked = {name: each.value for name, each in requests.items() if name in provided}
        if asked and (node := cluster.nodes.get(holder.node)):
            listed = amounts_of(node.view.status.allocatable)
            spec = extended_claim(((x, y) for x, y in asked.items() if not listed.get(x)), provided)
            reserved = sorted(self._reserving.get(pod.address, ()))
            made = next(
                (x for x in reserved if x in self._held and self._allocated[x].extended), ""
            )
            if made:
                holder.addresses.append(made)
                holder.wants.append(
                    Want(EXTENDED, self._allocated[made].spec, "", self._held[made])
                )
            elif spec.requests:
                holder.wants.append(Want(EXTENDED, spec))

    def _is_free(self, grants: Iterable[Grant], node: str) -> bool:
        """Return whether a former plan can be taken up again."""
        if node not in self._cluster.nodes:
            return False
        known = {device.id: (device, pool) for device, pool in self.shelf(node).devices}
        taken, tried = self.taken, list[Grant]()
        try:
            for grant in grants:
                if grant.device not in known:
                    return False
                device, pool = known[grant.device]
                if not grant.admin and (
                    device.id in taken.whole
                    or not taken.has_counters_for(device, pool)
                    or (grant.share and not taken.copies(device, grant.share, 1) > 0)
                ):
                    return False
                taken.add([grant])
                tried.append(grant)
            return True
        finally:
            taken.remove(tried)

    def _plan(self, holder: _Holder) -> None:
        """Allocate the claims of a pod that have no devices yet."""
        uid, lacking = holder.pod.uid, {}
        for want in holder.wants:
            key = _key(uid, want)
            if key in self._planned:
                self._hold(holder, key, self._planned[key][0])
            elif want.allocation is None:
                lacking[key] = want
        if not lacking:
            return
        if holder.node in self._cluster.nodes:
            with suppress(AllocationError):
                if found := self.allocate(holder.node, list(lacking.values())):
                    for key, allocation in zip(lacking, found, strict=True):
                        self._hold(holder, key, allocation)
                    return
            self._hoard(holder, lacking.values())
        self._unserved[uid] = holder

    def _hoard(self, holder: _Holder, wants: Iterable[Want]) -> None:
        shelf = self.shelf(holder.node)
        for request in (x for want in wants for each in want.spec.requests for x in each):
            offers = () if request.admin else shelf.offers(request)
            free = [x for x in offers if x.tolerated and x.device.id not in self.taken.whole]
            grants = tuple(Grant(request.name, x.device.id) for x in free[: request.number])
            holder.hoard += grants
            self._take(grants)

    def _hold(self, holder: _Holder, key: _Key, allocation: Allocation) -> None:
        if key not in self._planned:
            self._planned[key] = allocation, {}
            self._take(allocation.grants)
        self._planned[key][1][holder.pod.uid] = None
        holder.planned[key] = allocation
        for pool in _pools(allocation.grants):
            self._referring[pool][holder.pod.uid] = None

    def _leave(self, uid: str) -> _Holder | None:
        holder = self._holders.pop(uid, None)
        if holder is None:
            return None
        self._unserved.pop(uid, None)
        self._displaced.pop(uid, None)
        self.unknown.pop(uid, None)
        self._give_back(holder.hoard)
        referred: set[str | PoolId] = {*holder.addresses}
        for key, allocation in holder.planned.items():
            referred |= _pools(allocation.grants)
            del self._planned[key][1][uid]
            if not self._planned[key][1]:
                del self._planned[key]
                self._give_back(allocation.grants)
        for each in referred:
            del self._referring[each][uid]
            if not self._referring[each]:
                del self._referring[each]
        return holder

    def _take(self, grants: Sequence[Grant]) -> None:
        self.taken.add(grants)
        self._note_pools(grants)

    def _give_back(self, grants: Sequence[Grant]) -> None:
        self.taken.remove(grants)
        self._note_pools(grants)

    def _note_pools(self, grants: Sequence[Grant]) -> None:
        pools = filter(None, map(self.inventory.pools.get, _pools(grants)))
        self._note(each.node for each in pools)

    def _note(self, nodes: Iterable[str]) -> None:
        """An empty name stands for every node."""
        for name in nodes:
            if name:
                self.changes.note(name, len(self._cluster.nodes))
            else:
                self.epoch += 1


def _key(uid: str, want: Want) -> _Key:
    return want.address or (uid, want.name)


def _pools(grants: Iterable[Grant]) -> set[PoolId]:
    return {each.device[:2] for each in grants}


_POD = "v1", "Pod"
_ledgers: WeakKeyDictionary[Store, Ledger] = WeakKeyDictionary()


def ledger_of(cluster: Store) -> Ledger:
    """Return the store's one ledger, up to date. There is none until a pod asks for a device."""
    ledger = _ledgers.get(cluster)
    if ledger is None:
        ledger = _ledgers[cluster] = Ledger(cluster)
    ledger.catch_up()
    return ledger


def note_placement(cluster: Store) -> None:
    """Give the pod that has just been assumed its devices, before any other device comes free."""
    if _ledgers and (ledger := _ledgers.get(cluster)):
        ledger.catch_up()
