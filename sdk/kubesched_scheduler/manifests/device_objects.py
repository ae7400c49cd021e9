"""The kinds of resource.k8s.io, checked in the fields that decide an allocation."""

import json

from kubesched import Quantity
from kubesched._internal import InputError
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests.checking import Checker
from kubesched_scheduler.manifests.defaults import Manifest
from kubesched_scheduler.manifests.encoding import encode
from kubesched_scheduler.manifests.problems import FieldError, format_path, quote
from kubesched_scheduler.manifests.schema import declare

API = "resource.k8s.io/v1"
CLAIM, TEMPLATE = "ResourceClaim", "ResourceClaimTemplate"
CLASS, SLICE, TAINT_RULE = "DeviceClass", "ResourceSlice", "DeviceTaintRule"
KINDS = (CLASS, SLICE, TAINT_RULE, CLAIM, TEMPLATE)

_REACH = {"nodeName": "string", "allNodes": "bool", "nodeSelector": "NodeSelector"}
_REQUEST = {
    **dict.fromkeys(("name", "deviceClassName", "allocationMode"), "string"),
    "count": "int64",
    "adminAccess": "bool",
    "selectors": "list DeviceSelector",
    "tolerations": "list Toleration",
    "capacity": "CapacityRequests",
}
_SCHEMA = declare(
    Stamps={"creationTimestamp": "time", "deletionTimestamp": "time", "annotations": "map string"},
    DeviceClass={"metadata": "Stamps", "spec": "ClassSpec"},
    ClassSpec={"extendedResourceName": "string", "selectors": "list DeviceSelector"},
    DeviceSelector={"cel": "Expression"},
    Expression={"expression": "string"},
    ResourceClaimTemplate={"spec": "ResourceClaim"},
    ResourceClaim={"metadata": "Stamps", "spec": "ClaimSpec", "status": "ClaimStatus"},
    ClaimSpec={"devices": "DeviceClaim"},
    DeviceClaim={"requests": "list DeviceRequest", "constraints": "list DeviceConstraint"},
    DeviceRequest={"name": "string", "exactly": "Request", "firstAvailable": "list Request"},
    Request=_REQUEST,
    CapacityRequests={"requests": "map quantity"},
    DeviceConstraint={
        "requests": "list string",
        **dict.fromkeys(("matchAttribute", "distinctAttribute"), "string"),
    },
    ClaimStatus={"allocation": "Allocation", "reservedFor": "list Consumer"},
    Consumer=dict.fromkeys(("apiGroup", "resource", "name", "uid"), "string"),
    Allocation={"devices": "Results", "nodeSelector": "NodeSelector"},
    Results={"results": "list Result"},
    Result={
        **dict.fromkeys(("request", "driver", "pool", "device", "shareID"), "string"),
        "adminAccess": "bool",
        "consumedCapacity": "map quantity",
        "bindingConditions": "list string",
    },
    ResourceSlice={"spec": "SliceSpec"},
    SliceSpec={
        **_REACH,
        "driver": "string",
        "pool": "Pool",
        "perDeviceNodeSelection": "bool",
        "devices": "list Device",
        "sharedCounters": "list Counters",
    },
    Pool={"name": "string", "generation": "int64", "resourceSliceCount": "int64"},
    Counters={"name": "string", "counterSet": "string", "counters": "map Capacity"},
    Device={
        **_REACH,
        "name": "string",
        "attributes": "map Attribute",
        "capacity": "map Capacity",
        "consumesCounters": "list Counters",
        "taints": "list Taint",
        "bindingConditions": "list string",
        **dict.fromkeys(("bindsToNode", "allowMultipleAllocations"), "bool"),
    },
    Attribute={"int": "int64", "bool": "bool", "string": "string", "version": "string"},
    Capacity={"value": "quantity", "requestPolicy": "RequestPolicy"},
    RequestPolicy={"default": "quantity", "validValues": "list quantity", "validRange": "Range"},
    Range=dict.fromkeys(("min", "max", "step"), "quantity"),
    DeviceTaintRule={"spec": "TaintRuleSpec"},
    TaintRuleSpec={"deviceSelector": "TaintSelector", "taint": "Taint"},
    TaintSelector=dict.fromkeys(("driver", "pool", "device"), "string"),
)


def checked(stored: ApiObject) -> Manifest:
    """Return the object's manifest, which has the keys "metadata", "spec" and "status"."""
    place = f"the {stored.kind} {quote(stored.address)}"
    if stored.api_version == "resource.k8s.io/v1beta1" and stored.kind != CLASS:
        raise InputError(f"{place}: the fields of v1beta1 are not read; write it as {API}")
    try:
        manifest = Checker(_SCHEMA).message(stored.kind, json.loads(stored.data), ())
    except FieldError as error:
        raise InputError(f"{place}: {format_path(error.path)}: {error}") from error
    empty: Manifest = {"metadata": {}, "spec": {}, "status": {}}
    return empty | manifest


def amount(quantity: str) -> int:
    """Return a capacity or a counter in thousandths."""
    return Quantity(quantity).milli_value


def node_selector(holder: Manifest) -> bytes | None:
    """Return the encoded `nodeSelector` of a slice, a device or an allocation."""
    stated = holder.get("nodeSelector")
    return None if stated is None else encode("NodeSelector", stated)
