"""A pod that is created only to make the leading scheduler call its own server.

It requests nothing and tolerates everything, so it passes the scheduler's filters even on a full
cluster. Every server refuses it, and its image cannot be pulled, so it never runs.
"""

import hashlib
import socket
import time
from contextlib import suppress
from enum import Enum, auto
from http import HTTPStatus
from typing import Any

import msgspec

from kubesched_extender.needs import GET_POD, UNGATE, Rule
from kubesched_extender.server.kube.client import Api, ApiError, remedy
from kubesched_extender.server.kube.gates import WITHOUT_OUR_GATE
from kubesched_extender.shared.protocol import PodHeader

NAMESPACE = "kube-system"
RIGHT = Rule("", "pods", ("create", "delete"), NAMESPACE)
"""`manifests` does not grant it: the Lease names the pod of its leading replica."""
REFUSAL = "node(s) were kept from kubesched's canary pod"
_PREFIX = "kubesched-canary-"
_REFUSED_SECONDS = 30
"""The pause before a pod that could not be created is tried again."""
_SPEC = {
    "containers": [
        {
            "name": "canary",
            "image": "kubesched.invalid/canary",
            "imagePullPolicy": "Never",
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
                "runAsNonRoot": True,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        }
    ],
    "automountServiceAccountToken": False,
    "terminationGracePeriodSeconds": 0,
    "tolerations": [{"operator": "Exists"}],
}


class Fate(Enum):
    PENDING = auto()
    TAKEN = auto()
    """The leading scheduler has called its server, or has none."""
    FORBIDDEN = auto()
    """The pod could not be created, or its gate could not be removed."""


def is_canary(address: str) -> bool:
    return address.startswith(f"{NAMESPACE}/{_PREFIX}")


async def exists(api: Api, pod: PodHeader) -> bool:
    with suppress(ApiError):
        return PodHeader.of(await api.send("GET", pod.path, GET_POD)).uid == pod.uid
    return False


class Canary:
    def __init__(self, api: Api, port: int) -> None:
        self.fate = Fate.PENDING
        self.refusal = ""
        """Why its fate is FORBIDDEN, with the fix."""
        self._api = api
        # The same after a restart, so that a pod which a killed server has left is replaced.
        digest = hashlib.sha256(f"{socket.gethostname()} {port}".encode()).hexdigest()[:10]
        self._pod = PodHeader(NAMESPACE, _PREFIX + digest, "")
        self._next_try = 0.0

    async def tend(self, scheduler: str) -> None:
        """Create the pod, or see what has become of it."""
        try:
            if self._pod.uid:
                await self._look()
            elif self.fate is not Fate.TAKEN and time.monotonic() >= self._next_try:
                await self._create(scheduler)
        except ApiError as error:
            if not error.transient:
                self.fate, self._next_try = Fate.FORBIDDEN, time.monotonic() + _REFUSED_SECONDS
                self.refusal = str(error)
                await self.withdraw()
                self._pod = self._pod._replace(uid="")

    async def withdraw(self) -> None:
        if self._pod.uid:
            with suppress(ApiError):
                await self._api.delete(self._pod.path, RIGHT, self._pod.uid)
                self._pod = self._pod._replace(uid="")

    async def reset(self) -> None:
        """Forget the pod's fate, since another scheduler may lead by now."""
        await self.withdraw()
        self.fate, self._next_try = Fate.PENDING, 0

    async def _create(self, scheduler: str) -> None:
        if not await self._api.may(RIGHT):  # Asking leaves no denied write in an audit log.
            raise ApiError(HTTPStatus.FORBIDDEN, remedy(RIGHT))
        with suppress(ApiError):
            await self._api.send("DELETE", self._pod.path, RIGHT)
        pod = {"metadata": {"name": self._pod.name}, "spec": _SPEC | {"schedulerName": scheduler}}
        made = await self._api.send("POST", self._pod.path.rpartition("/")[0], RIGHT, pod)
        self._pod, self.fate = PodHeader.of(made), Fate.PENDING
        if msgspec.json.decode(made)["spec"].get("schedulingGates"):
            await self._api.patch(self._pod.path, UNGATE, self._pod.uid, WITHOUT_OUR_GATE)

    async def _look(self) -> None:
        pod: dict[str, Any] = await self._api.get(self._pod.path, GET_POD)
        for each in pod["status"].get("conditions", ()):
            if pod["spec"].get("nodeName") or REFUSAL in each.get("message", ""):
                self.fate = Fate.TAKEN
                return await self.withdraw()
        return None
