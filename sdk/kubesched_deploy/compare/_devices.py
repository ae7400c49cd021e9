"""Prepares the dump's ResourceClaims for the pods that are to be scheduled, and counts devices.

The scheduler holds back a pod whose claim does not exist, and says nothing about it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from kubesched_deploy.compare._dump import Dump, Manifest
from kubesched_deploy.control_plane import Client
from kubesched_deploy.rehearsal import address_of, listed
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests import quota_name
from kubesched_scheduler.manifests.device_claims import granted_devices, read_claim
from kubesched_scheduler.manifests.device_objects import CLAIM, TEMPLATE


class DeviceClaims:
    """Gives those pods back the claims that they had. It changes `pods` and `objects`."""

    def __init__(self, dump: Dump, pods: Mapping[str, Manifest], objects: list[Manifest]) -> None:
        self._claims = _by_address(objects, CLAIM)
        self._templates = _by_address(objects, TEMPLATE)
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
        """Find the claim or template of one of `spec.resourceClaims`. Return what is missing."""
        namespace = pod["metadata"]["namespace"]
        if not (template := entry.get("resourceClaimTemplateName")):
            name = entry.get("resourceClaimName")
            return None if f"{namespace}/{name}" in self._claims else f"{CLAIM} {name}"
        if not (claim := self._claims.get(f"{namespace}/{former}")):
            known = f"{namespace}/{template}" in self._templates
            return None if known else f"{TEMPLATE} {template}"
        status = {"name": entry.get("name"), "resourceClaimName": claim["metadata"]["name"]}
        pod.setdefault("status", {}).setdefault("resourceClaimStatuses", []).append(status)
        return None


def allocated_devices(api: Client) -> dict[str, Counter[str]]:
    """Return each pod's devices under their names in a quota. A shared claim is its first pod's."""
    held: dict[str, Counter[str]] = {}
    for claim in (read_claim(ApiObject.plain(each)) for each in listed(api, CLAIM)):
        if claim.allocation and claim.consumers:
            counts = granted_devices(claim.spec, claim.allocation)
            own = held.setdefault(claim.consumers[0][0], Counter())
            own.update({quota_name(name): count for name, count in counts.items()})
    return held


def _by_address(objects: Sequence[Manifest], kind: str) -> dict[str, Manifest]:
    return {address_of(each): each for each in objects if each["kind"] == kind}


def _release(claim: Manifest, uids: set[str | None]) -> None:
    """Free a claim's devices if only pods that are being rescheduled were using them."""
    if users := (claim.get("status") or {}).get("reservedFor"):
        staying = [user for user in users if user.get("uid") not in uids]
        claim["status"] = claim["status"] | {"reservedFor": staying} if staying else {}
