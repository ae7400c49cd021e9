"""Stands in for the volume controller and for provisioners, which the scheduler waits for."""

from kubesched_deploy.control_plane import Client
from kubesched_scheduler.manifests.defaults import Manifest

_CLAIMS = "/api/v1/persistentvolumeclaims"
_VOLUMES = "/api/v1/persistentvolumes"
_CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
_SELECTED = "volume.kubernetes.io/selected-node"
_COMPLETED = "pv.kubernetes.io/bind-completed"


def bind_claims(client: Client) -> bool:
    """Bind each claim that has a volume, a node, or a class that provisions at once.

    Return whether any claim was still unbound, and so whether to call this again.
    """
    claims = client.request("GET", _CLAIMS)["items"]
    unbound = [claim for claim in claims if _COMPLETED not in _annotations(claim)]
    if not unbound:
        return False
    chosen = {
        (reference.get("namespace"), reference.get("name")): volume["metadata"]["name"]
        for volume in client.request("GET", _VOLUMES)["items"]
        if (reference := volume["spec"].get("claimRef"))
    }
    immediate = {
        each["metadata"]["name"]
        for each in client.request("GET", _CLASSES)["items"]
        if each["volumeBindingMode"] == "Immediate"
        and each["provisioner"] != "kubernetes.io/no-provisioner"
    }
    for claim in unbound:
        namespace, name = claim["metadata"]["namespace"], claim["metadata"]["name"]
        volume = claim["spec"].get("volumeName") or chosen.get((namespace, name))
        due = _SELECTED in _annotations(claim) or claim["spec"].get("storageClassName") in immediate
        if not volume and due:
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
