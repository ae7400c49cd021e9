"""Which nodes the scheduler's own pods may run on, and as which user."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from kubesched._internal import InputError
from kubesched_deploy.deployment._identity import Manifest
from kubesched_deploy.names import LABEL_KEY, LABEL_VALUE

_DEFAULT_USER = 65532
_SELECTOR = re.compile(rf"({LABEL_KEY})=({LABEL_VALUE})?", re.ASCII)
_TOLERATION = re.compile(
    rf"(?P<key>{LABEL_KEY})(?:=(?P<value>(?:{LABEL_VALUE})?))?"
    r"(?::(?P<effect>NoSchedule|PreferNoSchedule|NoExecute))?",
    re.ASCII,
)


@dataclass(frozen=True)
class Placement:
    node_selector: dict[str, str] = field(default_factory=dict)
    tolerations: list[Manifest] = field(default_factory=list)
    user: int | None = _DEFAULT_USER
    """None leaves the user and the group to the cluster, as OpenShift requires."""

    @classmethod
    def of(cls, selectors: Sequence[str], tolerations: Sequence[str], user: str | None) -> Self:
        """Read the values of --node-selector, --toleration and --run-as-user."""
        return cls(dict(map(_selector, selectors)), [*map(_toleration, tolerations)], _user(user))

    def pod_fields(self) -> Manifest:
        identity = {} if self.user is None else {"runAsUser": self.user, "runAsGroup": self.user}
        return {
            "nodeSelector": {"kubernetes.io/os": "linux"} | self.node_selector,
            **({"tolerations": self.tolerations} if self.tolerations else {}),
            "securityContext": {
                "runAsNonRoot": True,
                **identity,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        }


def _selector(text: str) -> tuple[str, str]:
    if not (found := _SELECTOR.fullmatch(text)):
        raise InputError(f"--node-selector: {text!r} is not a label such as pool=system")
    return found[1], found[2] or ""


def _toleration(text: str) -> Manifest:
    if not (found := _TOLERATION.fullmatch(text)):
        raise InputError(
            f"--toleration: {text!r} is not a taint such as dedicated=system:NoSchedule; leave out"
            " the value or the effect to tolerate any"
        )
    stated = {key: value for key, value in found.groupdict().items() if value is not None}
    return stated | {"operator": "Equal" if "value" in stated else "Exists"}


def _user(text: str | None) -> int | None:
    if text is None:
        return _DEFAULT_USER
    if text == "auto":
        return None
    if not (re.fullmatch(r"[1-9][0-9]{0,9}", text) and int(text) < 2**31):
        raise InputError(
            f"--run-as-user: {text!r} is neither a user ID from 1 to {2**31 - 1}, nor auto"
        )
    return int(text)
