"""Reads how far a pod's PersistentVolumeClaim has come."""

from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote

from kubesched_extender.needs import GET_CLAIM
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.shared.protocol import PodHeader

_BOUND = "pv.kubernetes.io/bind-completed"
_SELECTED_NODE = "volume.kubernetes.io/selected-node"


class VolumeState(NamedTuple):
    bound: bool = False
    node: str = ""
    """The node on which the scheduler has asked for the volume to be made, if it has."""


async def read_claim(api: Api, pod: PodHeader, name: str) -> VolumeState:
    """Return the state of a claim in the pod's namespace. A missing claim is not bound."""
    namespace, name = quote(pod.namespace, safe=""), quote(name, safe="")
    path = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}"
    try:
        annotations = (await api.get(path, GET_CLAIM))["metadata"].get("annotations", {})
    except ApiError as error:
        if error.code == HTTPStatus.NOT_FOUND:
            return VolumeState()
        raise
    return VolumeState(_BOUND in annotations, annotations.get(_SELECTED_NODE, ""))
