"""What a pending pod needs of devices at this moment."""

from collections.abc import Mapping
from typing import NamedTuple

from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.manifests.device_claims import (
    Amounts,
    PodClaim,
    claims_of,
    extended_resources,
    read_claim,
)
from kubesched_scheduler.manifests.device_objects import API, CLAIM, CLASS, SLICE
from kubesched_scheduler.stock.devices._ledger import Ledger, ledger_of
from kubesched_scheduler.stock.devices._search import Want

_MOST_CONSUMERS = 256


class Demand(NamedTuple):
    """It is equal for pods whose claims come from one template, and have no devices yet."""

    wants: tuple[Want, ...] = ()
    extended: Amounts = ()
    """The requests for resources that a DeviceClass provides."""
    problem: str = ""
    """Why no node will do."""


def demand_of(cluster: Store, pod: ApiObject, requests: Mapping[str, int]) -> Demand | None:
    """Return None for a pod that asks for no device, or if the store knows nothing of devices."""
    provided = extended_resources(cluster)
    extended = tuple(sorted(x for x in requests.items() if x[0] in provided and x[1] > 0))
    view = pod.view
    if not (extended or view.spec.resource_claims):
        return None
    ledger, wants = ledger_of(cluster), {}
    for claim in claims_of(cluster, view, pod.namespace):
        if claim.spec is None:
            kind, name = "resourceclaim", claim.address.partition("/")[2]
            if claim.template:
                kind, name = "resourceclaimtemplate", claim.template
            return Demand(problem=f'{kind}.resource.k8s.io "{name}" not found')
        want = Want(
            claim.name, claim.spec, claim.address * claim.named, ledger.allocation(claim.address)
        )
        if problem := _problem(cluster, ledger, pod, claim, want):
            return Demand(problem=problem)
        wants[want.address or want.name] = want
    return Demand(tuple(wants.values()), extended)


def has_devices(cluster: Store) -> bool:
    return bool(cluster.objects(API, CLASS) or cluster.objects(API, SLICE))


def _problem(cluster: Store, ledger: Ledger, pod: ApiObject, claim: PodClaim, want: Want) -> str:
    stored = cluster.objects(API, CLAIM).get(claim.address)
    if stored and read_claim(stored).deleted:
        return f'resourceclaim "{stored.name}" is being deleted'
    if want.allocation:
        full = len(ledger.users(claim.address) - {pod.uid}) >= _MOST_CONSUMERS
        return "resourceclaim in use" if full else ""
    for alternatives in want.spec.requests:
        if not alternatives:
            return f'device claim "{want.name}": a request has neither exactly nor firstAvailable'
        for name, device_class, *_ in alternatives:
            if device_class not in ledger.inventory.classes:
                return f"request {name}: device class {device_class} does not exist"
    return want.spec.problem
