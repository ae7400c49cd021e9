"""Stands in for the controller of ResourceClaims, which runs before the scheduler sees a pod.

The scheduler holds back a pod whose claim does not exist, and says nothing about it.
"""

import hashlib
from collections.abc import Mapping, Sequence

from kubesched_deploy.compare._dump import Dump, Manifest
from kubesched_deploy.rehearsal import address_of

_CLAIM, _TEMPLATE = "ResourceClaim", "ResourceClaimTemplate"


class DeviceClaims:
    """Gives the pods that are to be scheduled their claims. It changes `pods` and `objects`."""

    def __init__(self, dump: Dump, pods: Mapping[str, Manifest], objects: list[Manifest]) -> None:
        self._claims = _by_address(objects, _CLAIM)
        self._templates = _by_address(objects, _TEMPLATE)
        self._objects = objects
        self.lacking: dict[str, str] = {}
        """Why a pod cannot have one of its claims, by the pod's address."""
        scheduled = dump.scheduled
        uids = {pod.manifest["metadata"].get("uid") for pod in scheduled.values()}
        for claim in self._claims.values():
            _release(claim, uids)
        for address, pod in scheduled.items():
            made = pod.manifest.get("status", {}).get("resourceClaimStatuses", ())
            former = {each.get("name"): each.get("resourceClaimName") for each in made}
            for entry in pod.manifest["spec"].get("resourceClaims", ()):
                if missing := self._provide(pods[address], entry, former.get(entry.get("name"))):
                    self.lacking[address] = f"its {missing} is not in the files"

    def _provide(self, pod: Manifest, entry: Manifest, former: str | None) -> str | None:
        """Find or make the claim for one of `spec.resourceClaims`. Return what is missing."""
        namespace = pod["metadata"]["namespace"]
        if not (template := entry.get("resourceClaimTemplateName")):
            name = entry.get("resourceClaimName")
            return None if f"{namespace}/{name}" in self._claims else f"{_CLAIM} {name}"
        if not (claim := self._claims.get(f"{namespace}/{former}")):
            if f"{namespace}/{template}" not in self._templates:
                return f"{_TEMPLATE} {template}"
            claim = _from_template(self._templates[f"{namespace}/{template}"], pod, entry)
            self._objects.append(claim)
        status = {"name": entry.get("name"), "resourceClaimName": claim["metadata"]["name"]}
        pod.setdefault("status", {}).setdefault("resourceClaimStatuses", []).append(status)
        return None


def _by_address(objects: Sequence[Manifest], kind: str) -> dict[str, Manifest]:
    return {address_of(each): each for each in objects if each["kind"] == kind}


def _release(claim: Manifest, uids: set[str | None]) -> None:
    """Free a claim's devices if only pods that are being rescheduled were using them."""
    if users := (claim.get("status") or {}).get("reservedFor"):
        staying = [user for user in users if user.get("uid") not in uids]
        claim["status"] = claim["status"] | {"reservedFor": staying} if staying else {}


def _from_template(template: Manifest, pod: Manifest, entry: Manifest) -> Manifest:
    metadata, body = pod["metadata"], template.get("spec") or {}
    stated, own_name = body.get("metadata") or {}, entry.get("name", "")
    suffix = hashlib.sha256(f"{metadata['name']}/{own_name}".encode()).hexdigest()[:10]
    owner = {"apiVersion": "v1", "kind": "Pod", "name": metadata["name"], "uid": metadata["uid"]}
    mark = {"resource.kubernetes.io/pod-claim-name": own_name}
    return {
        "apiVersion": template["apiVersion"],
        "kind": _CLAIM,
        "metadata": {
            "name": f"{metadata['name'][:200].rstrip('.')}-{suffix}",
            "namespace": metadata["namespace"],
            "labels": stated.get("labels") or {},
            "annotations": (stated.get("annotations") or {}) | mark,
            "ownerReferences": [owner | {"controller": True}],
        },
        "spec": body.get("spec"),
    }
