"""The name, namespace and labels of a second scheduler."""

from dataclasses import dataclass
from typing import Any, Self

from kubesched._internal import InputError
from kubesched_deploy.names import PREFIX, is_label, own_name
from kubesched_scheduler.profiles import DEFAULT_SCHEDULER

Manifest = dict[str, Any]

_RULE = "lowercase letters, digits and -, with a letter or digit at each end"


@dataclass(frozen=True)
class Identity:
    scheduler_name: str
    given_namespace: str | None = None
    """It is someone else's, and so is neither created nor deleted with the rest."""

    def __post_init__(self) -> None:
        name, namespace = self.scheduler_name, self.given_namespace
        if not (is_label(name) and is_label(PREFIX + name)):
            raise InputError(
                f"{name!r} cannot name a scheduler's objects; pass a --scheduler-name of up to"
                f" {63 - len(PREFIX)} {_RULE}"
            )
        if name == DEFAULT_SCHEDULER:
            raise InputError(f"two schedulers would take the pods of {name}; choose another name")
        if namespace is not None and not is_label(namespace):
            raise InputError(f"--namespace: {namespace!r} is not a name of up to 63 {_RULE}")

    @classmethod
    def of(cls, plugin_name: str, scheduler_name: str | None, namespace: str | None) -> Self:
        default = plugin_name.lower().replace("_", "-")
        return cls(default if scheduler_name is None else scheduler_name, namespace)

    @property
    def name(self) -> str:
        return own_name(self.scheduler_name)

    @property
    def namespace(self) -> str:
        return self.given_namespace or self.name

    @property
    def labels(self) -> dict[str, str]:
        return {
            "app.kubernetes.io/name": "kubesched",
            "app.kubernetes.io/instance": self.scheduler_name,
        }

    def object(
        self, api_version: str, kind: str, suffix: str = "", namespace: str | None = "", **body: Any
    ) -> Manifest:
        """It goes in the scheduler's namespace, unless another is given, or None."""
        metadata: Manifest = {"name": self.name + suffix}
        if namespace is not None:
            metadata["namespace"] = namespace or self.namespace
        metadata["labels"] = self.labels
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}
