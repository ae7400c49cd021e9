"""Chooses devices on one node for all of a pod's claims, or for none.

The order is kube-scheduler's, so the first allocation found is the one that it would make. The
search skips only what cannot succeed: too few devices, or a device like one that has just failed.
"""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import NamedTuple

from kubesched_scheduler.manifests.device_claims import (
    MOST_DEVICES,
    Allocation,
    ClaimSpec,
    Grant,
    Request,
)
from kubesched_scheduler.stock.devices._device import Device
from kubesched_scheduler.stock.devices._inventory import MOST_KEPT, Offer, Shelf
from kubesched_scheduler.stock.devices._taken import Taken

MOST_STEPS = 10_000
"""How many devices one search may try. kube-scheduler likewise stops after 10 seconds."""
_MANY = 2**31


class Want(NamedTuple):
    """One of a pod's claims, as far as allocation can tell it from another."""

    name: str
    spec: ClaimSpec
    address: str = ""
    """Of a ResourceClaim that other pods may share."""
    allocation: Allocation | None = None


class AllocationError(Exception):
    """The scheduler would give up on the pod, and not only on this node."""


def allocate(shelf: Shelf, taken: Taken, wants: Sequence[Want]) -> list[Allocation] | None:
    """Return an allocation for each claim, or None. `taken` is left as it was."""
    return _Search(shelf, taken, wants).run()


def most_copies(shelf: Shelf, taken: Taken, wants: Sequence[Want]) -> int:
    """Return at most how many pods with these claims a node can still satisfy."""
    most, needed, whole = _MANY, 0, set[Device]()
    for alternatives in (each for want in wants for each in want.spec.requests):
        copies, numbers, divisible = 0, [], False
        for request in alternatives:
            offers = shelf.offers(request)
            if request.admin or any(each.error for each in offers):
                copies, divisible = _MANY, True
            numbers.append(request.number or len(offers) or 1)
            free = [x for x in offers if x.tolerated and x.device.id not in taken.whole]
            shares = [taken.copies(x.device, x.share, _MANY) for x in free if x.device.shareable]
            copies += (len(free) - len(shares) + sum(shares)) // numbers[-1]
            divisible |= bool(shares)
            whole.update(each.device for each in free)
        most = min(most, copies)
        needed += 0 if divisible else min(numbers, default=0)
    return min(most, len(whole) // needed) if needed else most


def most_copies_when_empty(shelf: Shelf, wants: tuple[Want, ...]) -> int:
    found = shelf.copies_when_empty.get(wants)
    if found is None:
        found = most_copies(shelf, Taken(), wants)
        with suppress(AllocationError):
            found = found if found and allocate(shelf, Taken(), wants) is not None else 0
        if len(shelf.copies_when_empty) >= MOST_KEPT:
            shelf.copies_when_empty.clear()
        shelf.copies_when_empty[wants] = found
    return found


def likeness(shelf: Shelf, wants: Sequence[Want]) -> dict[Device, Hashable]:
    """Return values that are equal for devices which these claims cannot tell apart."""
    requests = [x for want in wants for each in want.spec.requests for x in each]
    offers = [{each.device: each[2:] for each in shelf.offers(x)} for x in requests]
    attributes = [each.attribute for want in wants for each in want.spec.constraints]
    return {
        device: (
            *(each.get(device) for each in offers),
            *map(device.attribute, attributes),
            (device.counters and (pool.id, *device.counters.items())) or None,
            device.shareable and device.id,
        )
        for device, pool in shelf.devices
    }


class _Search:
    def __init__(self, shelf: Shelf, taken: Taken, wants: Sequence[Want]) -> None:
        self._shelf, self._taken, self._wants = shelf, taken, wants
        self._requests = [(at, x) for at, want in enumerate(wants) for x in want.spec.requests]
        self._chosen: list[list[tuple[Request, Device, Grant]]] = [[] for _ in wants]
        self._likeness: dict[Device, Hashable] = {}
        self._steps = 0

    def run(self) -> list[Allocation] | None:
        for want in self._wants:
            self._check(want)
        try:
            return list(map(self._allocation, self._chosen)) if self._from(0) else None
        finally:
            for chosen in self._chosen:
                self._taken.remove(_counted(grant) for _, _, grant in chosen)

    def _check(self, want: Want) -> None:
        least = sum(min(self._number(want, x) for x in each) for each in want.spec.requests)
        if least > MOST_DEVICES:
            raise _error(want, f"it asks for {least} devices, and the limit is {MOST_DEVICES}")

    def _number(self, want: Want, request: Request) -> int:
        if request.number is not None:
            return request.number
        for pool in self._shelf.pools:
            if pool.incomplete or pool.invalid:
                state = "being updated" if pool.incomplete else "invalid"
                problem = f"resource pool {'/'.join(pool.id)} is currently {state}"
                raise _error(want, f"request {request.name} asks for all devices, but {problem}")
        _raise_first_error(want, offers := self._shelf.offers(request))
        return len(offers)

    def _from(self, position: int) -> bool:
        """Satisfy the request at this position, and those after it."""
        if position == len(self._requests):
            return True
        claim, alternatives = self._requests[position]
        for request in alternatives:
            offers = self._shelf.offers(request)
            number = request.number or len(offers)
            if 0 < number <= MOST_DEVICES - len(self._chosen[claim]):
                if request.number is None:
                    if self._take_all(position, request, offers):
                        return True
                elif self._take(position, request, self._free(claim, request, offers), number):
                    return True
        return False

    def _free(self, claim: int, request: Request, offers: list[Offer]) -> list[Offer]:
        if request.admin:
            own = {device for _, device, _ in self._chosen[claim] if not device.shareable}
            return [each for each in offers if each.device not in own]
        whole = self._taken.whole
        return [each for each in offers if each.device.id not in whole]

    def _take(self, position: int, request: Request, free: list[Offer], number: int) -> bool:
        if not number:
            return self._from(position + 1)
        claim, failed = self._requests[position][0], set[Hashable]()
        for at, offer in enumerate(free):
            if offer.error or len(free) - at < number:
                _raise_first_error(self._wants[claim], free[at:])
                return False
            if failed and self._likeness[offer.device] in failed:
                continue
            if self._has_room(offer) and self._meets_constraints(claim, request, offer.device):
                self._push(claim, request, offer)
                if self._take(position, request, free[at + 1 :], number - 1):
                    return True
                self._pop(claim)
                self._likeness = self._likeness or likeness(self._shelf, self._wants)
                failed.add(self._likeness[offer.device])
        return False

    def _take_all(self, position: int, request: Request, offers: list[Offer]) -> bool:
        claim = self._requests[position][0]
        before = len(self._chosen[claim])
        for offer in offers:
            if not (self._free(claim, request, [offer]) and self._has_room(offer)):
                break
            if not self._meets_constraints(claim, request, offer.device):
                device = "/".join(offer.device.id)
                problem = f"request {request.name} cannot add device {device}"
                raise _error(self._wants[claim], f"{problem}, as a constraint would not be met")
            self._push(claim, request, offer)
        else:
            if self._from(position + 1):
                return True
        while len(self._chosen[claim]) > before:
            self._pop(claim)
        return False

    def _has_room(self, offer: Offer) -> bool:
        device, taken = offer.device, self._taken
        if not (offer.tolerated and taken.has_counters_for(device, offer.pool)):
            return False
        return not device.shareable or taken.copies(device, offer.share, 1) > 0

    def _meets_constraints(self, claim: int, request: Request, device: Device) -> bool:
        for rule in self._wants[claim].spec.constraints:
            if rule.covers(request):
                value = device.attribute(rule.attribute)
                if value is None:
                    return False
                for asked, earlier, _ in self._chosen[claim]:
                    same = earlier.attribute(rule.attribute) == value
                    if same == rule.distinct and rule.covers(asked):
                        return False
        return True

    def _push(self, claim: int, request: Request, offer: Offer) -> None:
        self._steps += 1
        if self._steps > MOST_STEPS:
            node = self._shelf.object.name
            raise _error(self._wants[claim], f"timed out trying to allocate devices on {node}")
        device = offer.device
        share = offer.share if device.shareable else None
        grant = Grant(request.name, device.id, share, request.admin)
        self._chosen[claim].append((request, device, grant))
        self._taken.add([_counted(grant)])

    def _pop(self, claim: int) -> None:
        self._taken.remove([_counted(self._chosen[claim].pop()[2])])

    def _allocation(self, chosen: list[tuple[Request, Device, Grant]]) -> Allocation:
        grants, devices = tuple(x for _, _, x in chosen), [x for _, x, _ in chosen]
        slow = any(each.slow for each in devices)
        if any(each.binds_to_node for each in devices):
            return Allocation(grants, self._shelf.object.name, (), slow)
        selectors = (each.reach.selector for each in devices if each.reach.selector is not None)
        return Allocation(grants, "", tuple(dict.fromkeys(selectors)), slow)


def _counted(grant: Grant) -> Grant:
    """Within one pod, administrative access takes a device like any other request."""
    return grant._replace(admin=False) if grant.admin else grant


def _raise_first_error(want: Want, offers: Sequence[Offer]) -> None:
    for each in offers:
        if each.error:
            raise _error(want, each.error)


def _error(want: Want, problem: str) -> AllocationError:
    return AllocationError(f'device claim "{want.name}": {problem}')
