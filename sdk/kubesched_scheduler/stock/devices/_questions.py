"""What the planner and the reports ask about devices. None costs anything without devices."""

import json
from collections import Counter
from collections.abc import Collection

from kubesched import Pod
from kubesched_scheduler.cluster import ApiObject, Store, requests_of
from kubesched_scheduler.manifests.device_claims import (
    StoredClaim,
    claims_of,
    extended_resources,
    granted_devices,
    read_claim,
)
from kubesched_scheduler.manifests.device_objects import API, CLAIM
from kubesched_scheduler.stock.devices._demand import has_devices
from kubesched_scheduler.stock.devices._inventory import is_of_class
from kubesched_scheduler.stock.devices._ledger import ledger_of
from kubesched_scheduler.stock.devices._search import likeness


def device_capacity(cluster: Store, nodes: Collection[str] | None = None) -> dict[str, int]:
    """Return how many devices of each class these nodes, or all, can use."""
    if not has_devices(cluster):
        return {}
    ledger = ledger_of(cluster)
    names = cluster.nodes if nodes is None else nodes
    devices = {device for name in names for device, _ in ledger.shelf(name).devices}
    classes = sorted(ledger.inventory.classes.items())
    counts = {name: sum(is_of_class(x, each) for x in devices) for name, each in classes}
    return {name: count for name, count in counts.items() if count}


def held_devices(cluster: Store, pod: ApiObject) -> dict[str, int]:
    """Return how many devices of each class a placed pod has. A shared claim is its first pod's."""
    counts: Counter[str] = Counter()
    if has_devices(cluster):
        for want, allocation in ledger_of(cluster).allocations(pod.uid, counted_once=True):
            counts += granted_devices(want.spec, allocation)
    return dict(counts)


def ties_nodes_together(cluster: Store, pod: ApiObject) -> bool:
    """Return whether a pod's place decides what other nodes can offer, through its devices."""
    if not has_devices(cluster):
        return False
    view = pod.view
    if any(each.resource_claim_name for each in view.spec.resource_claims):
        return True
    return _asks(cluster, view) and bool(ledger_of(cluster).inventory.shared)


def freed_nodes(
    cluster: Store, before: ApiObject | None, after: ApiObject | None
) -> Collection[str] | None:
    """Return the nodes on which a change to a ResourceClaim could help a pod, or None for any."""
    old, new = (each and read_claim(each) for each in (before, after))
    if not (old and old.allocation):
        # The claim that a controller makes from a template has been counted all along.
        return None if new and not (old or new.generated) else ()
    if new and new.allocation == old.allocation and set(new.consumers) >= set(old.consumers):
        return ()
    pinned = not old.consumers or any(cluster.is_pending(uid) for _, uid in old.consumers)
    if pinned or not old.generated or not old.allocation.node:
        return None
    return None if ledger_of(cluster).inventory.shared else [old.allocation.node]


def order_matters(cluster: Store, first: ApiObject, second: ApiObject) -> bool:
    """Return whether two placed pods could take each other's devices if they changed turns."""
    node = cluster.node_of(first.uid)
    if not has_devices(cluster) or node != cluster.node_of(second.uid) or node not in cluster.nodes:
        return False
    ledger = ledger_of(cluster)
    one, other = ([want for want, _ in ledger.allocations(x.uid)] for x in (first, second))
    if not (one and other) or [x.spec for x in one] == [x.spec for x in other]:
        return False
    shelf, wants = ledger.shelf(node), [*one, *other]
    requests = (x for want in wants for each in want.spec.requests for x in each)
    alike = likeness(shelf, wants)
    return len({alike[offer.device] for x in requests for offer in shelf.offers(x)}) > 1


def awaits_binding_conditions(cluster: Store, pod: ApiObject) -> bool:
    """Return whether the scheduler has given a pod devices for which it waits before it binds."""
    claims = map(read_claim, _stored_claims(cluster, pod))
    return any(x.allocation and x.allocation.slow and _is_for(x, pod) for x in claims)


def awaits_claim_controller(cluster: Store, pod: ApiObject, node: str) -> bool:
    """Return whether Kubernetes has yet to make a pod's claims, or to free the node's devices."""
    view = pod.view
    if not (has_devices(cluster) and _asks(cluster, view)):
        return False
    unmade = not all(each.address for each in claims_of(cluster, view, pod.namespace))
    return unmade or ledger_of(cluster).is_being_freed(node)


def deallocate(cluster: Store, pod: ApiObject) -> None:
    """Do as the controller of claims does when a pod has gone, for one that is scheduled anew."""
    for stored in _stored_claims(cluster, pod):
        if _is_for(read_claim(stored), pod):
            manifest = json.loads(stored.data)
            others = [x for x in manifest["status"]["reservedFor"] if x.get("uid") != pod.uid]
            status = manifest["status"] | {"reservedFor": others} if others else {}
            cluster.put(ApiObject.plain(manifest | {"status": status}))


def _asks(cluster: Store, pod: Pod) -> bool:
    provided = extended_resources(cluster)
    return bool(pod.spec.resource_claims) or not provided.keys().isdisjoint(requests_of(pod))


def _stored_claims(cluster: Store, pod: ApiObject) -> list[ApiObject]:
    if not (claims := cluster.objects(API, CLAIM)):
        return []
    view = pod.view
    addresses = [each.address for each in claims_of(cluster, view, pod.namespace)]
    extended = view.status.extended_resource_claim_status.resource_claim_name
    return [claims[x] for x in (*addresses, f"{pod.namespace}/{extended}") if x in claims]


def _is_for(claim: StoredClaim, pod: ApiObject) -> bool:
    return any(uid == pod.uid for _, uid in claim.consumers)
