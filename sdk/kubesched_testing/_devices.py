"""Manifests of devices and of claims to them, for a test's `objects`."""

from collections.abc import Iterable, Mapping
from typing import Any

from kubesched import Quantity
from kubesched_scheduler.manifests.device_objects import API, CLAIM, CLASS, SLICE, TEMPLATE

Manifest = dict[str, Any]

_GPU = "gpu.example.com"
_PER_SLICE = 128
_ATTRIBUTE_TYPES = {bool: "bool", int: "int", str: "string"}


def make_devices(
    node: str,
    count: int,
    *,
    device_class: str = _GPU,
    attributes: Mapping[str, str | int | bool | Mapping[str, str]] | None = None,
    capacity: Mapping[str, str | int | Quantity] | None = None,
) -> list[Manifest]:
    """Return a DeviceClass, and the ResourceSlices that give a node `count` equal devices of it.

        objects = [*make_devices("a", 8, attributes={"model": "h100"}), *make_devices("b", 4)]

    The driver has the class's name. Write a version as `{"version": "1.2.3"}`.
    """
    if not isinstance(node, str) or count < 1:
        raise ValueError('give the name of a node and at least 1 device, as make_devices("a", 8)')
    shared = {
        "attributes": {name: _attribute(each) for name, each in (attributes or {}).items()},
        "capacity": {name: {"value": str(each)} for name, each in (capacity or {}).items()},
    }
    devices = [{"name": f"device-{at}", **shared} for at in range(count)]
    parts = [devices[at : at + _PER_SLICE] for at in range(0, count, _PER_SLICE)]
    pool = {"name": node, "generation": 1, "resourceSliceCount": len(parts)}
    spec = {"driver": device_class, "nodeName": node, "pool": pool}
    return [
        _manifest(CLASS, device_class, _selecting(f'device.driver == "{device_class}"')),
        *(
            _manifest(SLICE, f"{node}-{device_class}-{at}", spec | {"devices": part})
            for at, part in enumerate(parts)
        ),
    ]


def make_claim(
    name: str = "gpu",
    count: int = 1,
    *,
    device_class: str = _GPU,
    selector: str | None = None,
    namespace: str = "default",
    shared: bool = False,
) -> Manifest:
    """Return a ResourceClaimTemplate, from which each pod gets `count` devices of its own.

        h100 = 'device.attributes["gpu.example.com"].model == "h100"'
        claim = make_claim("two", 2, selector=h100)
        pod = make_pod("train", claims=[claim])

    Put the result in `objects` too. With `shared`, it is one ResourceClaim for all of its pods.
    """
    if count < 1:
        raise ValueError(f"a claim asks for at least 1 device, not {count}")
    exactly = {"deviceClassName": device_class, "count": count}
    exactly |= _selecting(selector) if selector else {}
    spec = {"devices": {"requests": [{"name": "devices", "exactly": exactly}]}}
    claim = _manifest(CLAIM, name, spec) if shared else _manifest(TEMPLATE, name, {"spec": spec})
    claim["metadata"]["namespace"] = namespace
    return claim


def references(claims: Iterable[Mapping[str, Any]]) -> list[Manifest]:
    """Return a pod's `spec.resourceClaims`."""
    if isinstance(claims, Mapping):
        raise TypeError("expected a list of claims; put this one in brackets")
    return list(map(_reference, claims))


def _reference(claim: Mapping[str, Any]) -> Manifest:
    match claim:
        case {"kind": str(kind), "metadata": {"name": str(name)}} if kind in (CLAIM, TEMPLATE):
            field = "resourceClaimName" if kind == CLAIM else "resourceClaimTemplateName"
            return {"name": name.replace(".", "-"), field: name}
    raise TypeError(f"expected a claim from make_claim, got {claim!r:.100}")


def _attribute(value: object) -> Manifest:
    if isinstance(value, Mapping):
        return dict(value)
    if type(value) not in _ATTRIBUTE_TYPES:
        raise TypeError(f"an attribute is a str, an int or a bool, not {value!r:.100}")
    return {_ATTRIBUTE_TYPES[type(value)]: value}


def _selecting(expression: str) -> Manifest:
    return {"selectors": [{"cel": {"expression": expression}}]}


def _manifest(kind: str, name: str, spec: Manifest) -> Manifest:
    return {"apiVersion": API, "kind": kind, "metadata": {"name": name}, "spec": spec}
