"""What a pod asks of devices: its ResourceClaims, its templates, and its extended resources.

A claim's spec is read into tuples, so the claims of one template are equal.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from kubesched import Pod
from kubesched._internal import InputError
from kubesched_scheduler.cluster import ApiObject, Store, requests_of
from kubesched_scheduler.manifests.defaults import Manifest
from kubesched_scheduler.manifests.device_objects import (
    API,
    CLAIM,
    CLASS,
    TEMPLATE,
    amount,
    checked,
    node_selector,
)

MOST_DEVICES = 32
"""The most that one claim can be allocated."""
TEMPLATE_MARK = "resource.kubernetes.io/pod-claim-name"
_EXTENDED_MARK = "resource.kubernetes.io/extended-resource-claim"

DeviceId = tuple[str, str, str]
"""The driver, the pool and the device's name."""
Amounts = tuple[tuple[str, int], ...]


class Request(NamedTuple):
    """What `exactly` states, or one item of `firstAvailable`."""

    name: str
    """`request/subrequest` for an item of `firstAvailable`."""
    device_class: str
    number: int | None
    """None for all the devices that match."""
    selectors: tuple[str, ...] = ()
    tolerations: tuple[tuple[str, str, str, str], ...] = ()
    """The key, operator, value and effect of each."""
    capacity: Amounts = ()
    admin: bool = False


class Constraint(NamedTuple):
    attribute: str
    distinct: bool
    requests: tuple[str, ...]

    def covers(self, request: Request) -> bool:
        names = self.requests
        return not names or request.name in names or request.name.partition("/")[0] in names


class ClaimSpec(NamedTuple):
    requests: tuple[tuple[Request, ...], ...]
    """For each request, its alternatives in order of preference."""
    constraints: tuple[Constraint, ...] = ()
    problem: str = ""
    """Why it cannot be read. Anyone can write a claim, so that must harm only its own pods."""


class Grant(NamedTuple):
    """One device of an allocation."""

    request: str
    device: DeviceId
    share: Amounts | None = None
    """What it consumes of a device that allows several allocations. None takes the device whole."""
    admin: bool = False


class Allocation(NamedTuple):
    grants: tuple[Grant, ...]
    node: str = ""
    """The only node that can use it, if there is just one."""
    selectors: tuple[bytes, ...] = ()
    """The encoded node selectors that a node must match."""
    slow: bool = False
    """Whether a device has binding conditions, for which the scheduler waits before it binds."""


class StoredClaim(NamedTuple):
    spec: ClaimSpec
    allocation: Allocation | None
    consumers: tuple[tuple[str, str], ...]
    """The address and the UID of each. The address is empty unless the consumer is a pod."""
    deleted: bool
    generated: bool
    """Whether it was made for one pod."""
    extended: bool
    """Whether the scheduler made it for a pod's extended resources."""


class PodClaim(NamedTuple):
    """One of a pod's `spec.resourceClaims`."""

    name: str
    address: str
    """Of its ResourceClaim. Empty until the controller has made one from the template."""
    named: bool
    """Whether the pod names the ResourceClaim itself, so that other pods may share it."""
    spec: ClaimSpec | None
    """None if the store has neither the claim nor its template."""
    template: str = ""


class DeviceClass(NamedTuple):
    name: str
    selectors: tuple[str, ...]


def claimed_devices(cluster: Store, pod: ApiObject) -> dict[str, int]:
    """Return how many devices a pod claims, by DeviceClass, as a ResourceQuota counts them.

    `All` counts as 32, and `firstAvailable` as its largest alternative of each class. An extended
    resource that a class provides counts too. A claim that the store lacks counts as nothing.
    """
    counts: dict[str, int] = {}
    view = pod.view
    specs = [each.spec for each in claims_of(cluster, view, pod.namespace) if each.spec]
    if provided := extended_resources(cluster):
        asked = {x: y.value for x, y in requests_of(view).items() if x in provided}
        specs.append(extended_claim(asked.items(), provided))
    for spec in specs:
        for name, count in _counts(spec).items():
            counts[name] = counts.get(name, 0) + count
    return counts


def granted_devices(spec: ClaimSpec, allocation: Allocation) -> Counter[str]:
    """Return how many devices a claim has been allocated, by DeviceClass."""
    classes = {x.name: x.device_class for each in spec.requests for x in each}
    grants = (x for x in allocation.grants if x.request in classes and not x.admin)
    return Counter(classes[each.request] for each in grants)


def quota_name(device_class: str) -> str:
    """Return the name under which a ResourceQuota counts the devices of a class."""
    return f"{device_class}.deviceclass.resource.k8s.io/devices"


def claims_of(cluster: Store, pod: Pod, namespace: str) -> Iterator[PodClaim]:
    """Until the controller has made a claim from a template, the template stands for the claim."""
    if not (entries := pod.spec.resource_claims):
        return
    claims, templates = cluster.objects(API, CLAIM), cluster.objects(API, TEMPLATE)
    made = {each.name: each.resource_claim_name for each in pod.status.resource_claim_statuses}
    for entry in entries:
        name = entry.resource_claim_name or made.get(entry.name)
        if not name and entry.name in made:
            continue  # The controller has found that no claim is needed.
        address = f"{namespace}/{name}" if name else ""
        template, spec = entry.resource_claim_template_name or "", None
        if stored := claims.get(address):
            spec = read_claim(stored).spec
        elif stored := templates.get(f"{namespace}/{template}"):
            spec = _template_spec(stored)
        yield PodClaim(entry.name, address, not template, spec, template)


def device_classes(cluster: Store) -> Mapping[str, DeviceClass]:
    return _classes(tuple(cluster.objects(API, CLASS).values()))[0]


def extended_resources(cluster: Store) -> Mapping[str, str]:
    """Return the DeviceClass that provides each resource on the nodes that do not list it."""
    stored = cluster.objects(API, CLASS)
    return _classes(tuple(stored.values()))[1] if stored else {}


def extended_claim(asked: Iterable[tuple[str, int]], provided: Mapping[str, str]) -> ClaimSpec:
    """Return the claim that the scheduler makes for these amounts of extended resources."""
    requests = (Request(provided[x], provided[x], y) for x, y in sorted(asked) if y > 0)
    return ClaimSpec(tuple((each,) for each in requests))


@lru_cache(maxsize=16384)
def read_claim(stored: ApiObject) -> StoredClaim:
    try:
        manifest = checked(stored)
    except InputError as error:
        return StoredClaim(ClaimSpec((), problem=str(error)), None, (), False, False, False)
    metadata, status = manifest["metadata"], manifest["status"]
    annotations = metadata.get("annotations", {})
    consumers = tuple(
        (f"{stored.namespace}/{x.get('name')}" if _is_pod(x) else "", x.get("uid", ""))
        for x in status.get("reservedFor", ())
    )
    return StoredClaim(
        _shared(_spec(manifest["spec"])),
        _allocation(status["allocation"]) if "allocation" in status else None,
        consumers,
        "deletionTimestamp" in metadata,
        not annotations.keys().isdisjoint((TEMPLATE_MARK, _EXTENDED_MARK)),
        annotations.get(_EXTENDED_MARK) == "true",
    )


@lru_cache(maxsize=1024)
def _template_spec(stored: ApiObject) -> ClaimSpec:
    try:
        return _shared(_spec(checked(stored)["spec"].get("spec", {})))
    except InputError as error:
        return ClaimSpec((), problem=str(error))


@lru_cache(maxsize=1024)
def _shared(spec: ClaimSpec) -> ClaimSpec:
    """Return one object for equal specs."""
    return spec


@lru_cache(maxsize=16)
def _classes(stored: tuple[ApiObject, ...]) -> tuple[dict[str, DeviceClass], dict[str, str]]:
    """Of classes that provide one resource, the newest counts, and then the first by name."""
    read = sorted(((each.name, checked(each)) for each in stored), key=lambda x: x[0], reverse=True)
    read.sort(key=lambda each: each[1]["metadata"].get("creationTimestamp", "9999"))
    provided = {f"deviceclass.resource.kubernetes.io/{name}": name for name, _ in read}
    provided |= {x: name for name, m in read if (x := m["spec"].get("extendedResourceName"))}
    return {name: DeviceClass(name, _selectors(m["spec"])) for name, m in read}, provided


@lru_cache(maxsize=1024)
def _counts(spec: ClaimSpec) -> Mapping[str, int]:
    total: Counter[str] = Counter()
    for alternatives in spec.requests:
        largest: Counter[str] = Counter()
        for each in alternatives:
            largest |= Counter({each.device_class: each.number or MOST_DEVICES})
        total += largest
    return total


def _spec(spec: Manifest) -> ClaimSpec:
    devices = spec.get("devices", {})
    constraints = tuple(
        Constraint(
            each.get("matchAttribute") or each.get("distinctAttribute", ""),
            "matchAttribute" not in each,
            tuple(each.get("requests", ())),
        )
        for each in devices.get("constraints", ())
    )
    return ClaimSpec(tuple(map(_alternatives, devices.get("requests", ()))), constraints)


def _alternatives(request: Manifest) -> tuple[Request, ...]:
    name = request.get("name", "")
    if "exactly" in request:
        return (_request(name, request["exactly"]),)
    return tuple(_request(f"{name}/{x.get('name')}", x) for x in request.get("firstAvailable", ()))


def _request(name: str, stated: Manifest) -> Request:
    tolerations = (
        (x.get("key", ""), x.get("operator") or "Equal", x.get("value", ""), x.get("effect", ""))
        for x in stated.get("tolerations", ())
    )
    return Request(
        name,
        stated.get("deviceClassName", ""),
        None if stated.get("allocationMode") == "All" else max(stated.get("count", 1), 1),
        _selectors(stated),
        tuple(tolerations),
        _amounts(stated.get("capacity", {}).get("requests", {})),
        stated.get("adminAccess", False),
    )


def _selectors(holder: Manifest) -> tuple[str, ...]:
    return tuple(x.get("cel", {}).get("expression", "") for x in holder.get("selectors", ()))


def _amounts(quantities: Mapping[str, str]) -> Amounts:
    return tuple(sorted((name, amount(each)) for name, each in quantities.items()))


def _allocation(stated: Manifest) -> Allocation:
    results = stated.get("devices", {}).get("results", ())
    grants = tuple(
        Grant(
            x.get("request", ""),
            (x.get("driver", ""), x.get("pool", ""), x.get("device", "")),
            _amounts(x.get("consumedCapacity", {})) if "shareID" in x else None,
            x.get("adminAccess", False),
        )
        for x in results
    )
    slow = any(each.get("bindingConditions") for each in results)
    match stated.get("nodeSelector", {}).get("nodeSelectorTerms"):
        case [{"matchFields": [{"operator": "In", "values": [node]}], **rest}] if not rest:
            return Allocation(grants, node, (), slow)
    selector = node_selector(stated)
    return Allocation(grants, "", () if selector is None else (selector,), slow)


def _is_pod(consumer: Manifest) -> bool:
    return consumer.get("resource") == "pods" and not consumer.get("apiGroup")
