"""Stands in for the controller of ResourceClaims, which makes them and frees their devices.

A pod that is created with a node never meets the scheduler. It gets the devices that the stock
rules give it offline.
"""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from uuid import uuid4

from kubesched_deploy.control_plane import ApiError, Client
from kubesched_deploy.rehearsal._pods import address_of, pod_path
from kubesched_extender.needs import Source
from kubesched_scheduler.cluster import FINISHED_PHASES, ApiObject, Store
from kubesched_scheduler.manifests import from_manifest
from kubesched_scheduler.manifests.defaults import Manifest
from kubesched_scheduler.manifests.device_claims import TEMPLATE_MARK, Allocation
from kubesched_scheduler.manifests.device_objects import API, CLAIM, CLASS, SLICE, TEMPLATE
from kubesched_scheduler.stock.devices import ledger_of


def tend_device_claims(api: Client) -> bool:
    """Bring the claims in line with the pods. Return whether there was anything to do."""
    # A claim that is listed first is never newer than the list of pods.
    claims, every = listed(api, CLAIM), listed(api, "Pod", "v1")
    pods = [pod for pod in every if pod["status"].get("phase") not in FINISHED_PHASES]
    uids = {pod["metadata"]["uid"] for pod in pods}
    served = {user["uid"] for claim in claims for user in _users(claim)}
    unserved = [
        x for x in pods if x["spec"].get("resourceClaims") and x["metadata"]["uid"] not in served
    ]
    templates = {address_of(each): each for each in listed(api, TEMPLATE)} if unserved else {}
    done = [
        *(_release(api, claim, uids) for claim in claims),
        *(_make_claims(api, pod, templates) for pod in unserved),
    ]
    running = [pod for pod in unserved if pod["spec"].get("nodeName")]
    if any(done) or not running:
        return any(done)
    return _allocate(api, running, claims, pods)


def listed(api: Client, kind: str, version: str = API) -> list[Manifest]:
    path = f"/{'apis' if '/' in version else 'api'}/{version}/{Source(version, kind).resource}"
    return [x | {"apiVersion": version, "kind": kind} for x in api.request("GET", path)["items"]]


def _users(claim: Manifest) -> list[Manifest]:
    return list(claim.get("status", {}).get("reservedFor", ()))


def _path(claim: Manifest) -> str:
    return "/apis/{}/namespaces/{namespace}/resourceclaims/{name}".format(API, **claim["metadata"])


def _release(api: Client, claim: Manifest, uids: Collection[str]) -> bool:
    metadata, users = claim["metadata"], _users(claim)
    staying = [x for x in users if x["resource"] != "pods" or x["uid"] in uids]
    owners = metadata.get("ownerReferences", ())
    orphan = any(each["kind"] == "Pod" and each["uid"] not in uids for each in owners)
    if staying == users and not orphan:
        return False
    with suppress(ApiError):  # The scheduler has changed it meanwhile. The next call sees that.
        if orphan:
            api.request("PATCH", _path(claim), {"metadata": {"finalizers": None}})
            api.send("DELETE", _path(claim))
        else:
            status = claim["status"] | {"reservedFor": staying} if staying else {}
            api.send("PUT", f"{_path(claim)}/status", json.dumps(claim | {"status": status}))
    return True


def _make_claims(api: Client, pod: Manifest, templates: dict[str, Manifest]) -> bool:
    metadata, before = pod["metadata"], pod["status"].get("resourceClaimStatuses", [])
    owner = {"apiVersion": "v1", "kind": "Pod", "name": metadata["name"], "uid": metadata["uid"]}
    made = []
    for entry in pod["spec"]["resourceClaims"]:
        template = templates.get(
            f"{metadata['namespace']}/{entry.get('resourceClaimTemplateName')}"
        )
        if template and all(each["name"] != entry["name"] for each in before):
            stated = template["spec"].get("metadata", {})
            own = {
                "generateName": f"{metadata['name'][:50].rstrip('.')}-",
                "namespace": metadata["namespace"],
                "labels": stated.get("labels", {}),
                "annotations": stated.get("annotations", {}) | {TEMPLATE_MARK: entry["name"]},
                "ownerReferences": [owner | {"controller": True}],
            }
            claim = {"apiVersion": API, "kind": CLAIM, "spec": template["spec"]["spec"]}
            name = api.create(claim | {"metadata": own})["metadata"]["name"]
            made.append({"name": entry["name"], "resourceClaimName": name})
    if made:
        with suppress(ApiError):  # It may have been deleted.
            status = {"status": {"resourceClaimStatuses": [*before, *made]}}
            api.request("PATCH", f"{pod_path(address_of(pod))}/status", status)
    return bool(made)


def _allocate(
    api: Client, running: list[Manifest], claims: list[Manifest], pods: list[Manifest]
) -> bool:
    """Write the offline rules' allocations for these pods. Return whether there were any."""
    own = (*claims, *listed(api, CLASS), *listed(api, SLICE))
    native = (*listed(api, "Node", "v1"), *pods)
    store = Store(from_manifest(each, each["kind"], warn=lambda _: None) for each in native)
    for each in own:
        store.put(ApiObject.plain(each))
    ledger, by_address, written = ledger_of(store), {address_of(x): x for x in claims}, set()
    for pod in running:
        metadata = pod["metadata"]
        statuses = (*pod["spec"]["resourceClaims"], *pod["status"].get("resourceClaimStatuses", ()))
        names = {each["name"]: each.get("resourceClaimName") for each in statuses}
        for want, allocation in ledger.allocations(metadata["uid"]):
            address = f"{metadata['namespace']}/{names.get(want.name)}"
            if claim := by_address.get(address):
                status = claim.setdefault("status", {})
                status.setdefault("allocation", _written(allocation))
                user = {"resource": "pods", "name": metadata["name"], "uid": metadata["uid"]}
                status["reservedFor"] = [*_users(claim), user]
                written.add(address)
    for claim in map(by_address.__getitem__, written):
        api.request("PATCH", f"{_path(claim)}/status", {"status": claim["status"]})
    return bool(written)


def _written(allocation: Allocation) -> Manifest:
    written: Manifest = {"devices": {"results": list(_results(allocation))}}
    if allocation.node:
        field = {"key": "metadata.name", "operator": "In", "values": [allocation.node]}
        written["nodeSelector"] = {"nodeSelectorTerms": [{"matchFields": [field]}]}
    return written


def _results(allocation: Allocation) -> Iterator[Manifest]:
    for request, device, share, admin in allocation.grants:
        result: Manifest = dict(zip(("driver", "pool", "device"), device, strict=True))
        if share is not None:
            consumed = {name: f"{amount}m" for name, amount in share}
            result |= {"shareID": str(uuid4()), "consumedCapacity": consumed}
        yield result | {"request": request} | ({"adminAccess": True} if admin else {})
