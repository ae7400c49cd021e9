"""Stands in for the volume controller and for provisioners, which the scheduler waits for."""

from kubesched_deploy.compare._dump import Manifest
from kubesched_deploy.control_plane import Client

_CLAIMS = "/api/v1/persistentvolumeclaims"
_VOLUMES = "/api/v1/persistentvolumes"
_SELECTED = "volume.kubernetes.io/selected-node"
_COMPLETED = "pv.kubernetes.io/bind-completed"


def bind_claims(client: Client) -> bool:
    """Bind each claim that has been given a volume or a node. Return whether others remain."""
    claims = client.request("GET", _CLAIMS)["items"]
    unbound = [claim for claim in claims if _COMPLETED not in _annotations(claim)]
    if not unbound:
        return False
    chosen = {
        (reference.get("namespace"), reference.get("name")): volume["metadata"]["name"]
        for volume in client.request("GET", _VOLUMES)["items"]
        if (reference := volume["spec"].get("claimRef"))
    }
    for claim in unbound:
        namespace, name = claim["metadata"]["namespace"], claim["metadata"]["name"]
        volume = claim["spec"].get("volumeName") or chosen.get((namespace, name))
        if not volume and _SELECTED in _annotations(claim):
            volume = client.create(_volume_for(claim))["metadata"]["name"]
        if volume:
            patch = {
                "metadata": {"annotations": {_COMPLETED: "yes"}},
                "spec": {"volumeName": volume},
            }
            path = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}"
            client.request("PATCH", path, patch)
    return True


def _annotations(claim: Manifest) -> dict[str, str]:
    return dict(claim["metadata"].get("annotations", {}))


def _volume_for(claim: Manifest) -> Manifest:
    metadata, spec = claim["metadata"], claim["spec"]
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": f"pvc-{metadata['uid']}"},
        "spec": {
            "capacity": spec["resources"]["requests"],
            "accessModes": spec["accessModes"],
            "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
            "csi": {"driver": "stand-in", "volumeHandle": metadata["uid"]},
        },
    }
