"""Gives back the devices of a pod whose binding the server refuses.

The scheduler allocates a pod's ResourceClaims before /bind, and leaves them allocated if /bind
fails. The pod would be tied to that node, and its devices lost to every other pod.
"""

from http import HTTPStatus
from urllib.parse import quote

from kubesched_extender.needs import GET_DEVICES, GET_POD, RELEASE_DEVICES
from kubesched_extender.server.kube.client import Api, ApiError
from kubesched_extender.shared import log
from kubesched_extender.shared.protocol import PodHeader


async def release_devices(api: Api, pod: PodHeader) -> None:
    """Deallocate each of the pod's claims that no other pod uses."""
    if pod.device_claims:  # The request's word is not enough to take devices away.
        try:
            real = PodHeader.of(await api.send("GET", pod.path, GET_POD))
        except ApiError as error:
            if error.code != HTTPStatus.NOT_FOUND:  # Kubernetes frees a deleted pod's devices.
                log.write("warning", "a device claim stays allocated", pod=pod.address, error=error)
            return
        if real.uid != pod.uid or real.node:
            return
        pod = real
    for name in pod.device_claims:
        namespace, name = quote(pod.namespace, safe=""), quote(name, safe="")
        path = f"/apis/resource.k8s.io/v1/namespaces/{namespace}/resourceclaims/{name}"
        try:
            claim = await api.get(path, GET_DEVICES)
            metadata, status = claim["metadata"], claim.get("status", {})
            users = {each["uid"] for each in status.get("reservedFor", ())}
            if status.get("allocation") and users <= {pod.uid}:
                patch = {
                    "metadata": {"resourceVersion": metadata["resourceVersion"]},
                    "status": dict.fromkeys(("allocation", "reservedFor", "devices")),
                }
                await api.patch(f"{path}/status", RELEASE_DEVICES, metadata["uid"], patch)
        except ApiError as error:
            log.write("warning", "a device claim stays allocated", pod=pod.address, error=error)
