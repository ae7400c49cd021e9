"""Which pods belong together by default: those of the same services and the same controller."""

from kubesched.v1 import LabelSelector
from kubesched_scheduler.manifests.encoding import encode
from kubesched_scheduler.stock._objects import Manifest, Objects
from kubesched_scheduler.stock._selecting import Selector
from kubesched_scheduler.stock._template import Template

_CONTROLLERS = {"ReplicationController": "v1", "ReplicaSet": "apps/v1", "StatefulSet": "apps/v1"}


def default_selector(objects: Objects, pod: Template) -> Selector:
    """Return the selector for a pod's default spread constraints. It is empty if it has none."""
    labels: dict[str, str] = {}
    for selector in objects.derived("Service", _selectors).get(pod.namespace, ()):
        if selector.items() <= pod.labels.items():
            labels |= selector
    stated = Selector(())
    owner = pod.controller
    if owner and _CONTROLLERS.get(owner.kind) == owner.api_version:
        controller = objects.get(owner.kind, owner.name, pod.namespace)
        selector = controller["spec"].get("selector", {}) if controller else {}
        if owner.kind == "ReplicationController":
            labels |= selector
        else:
            stated = Selector.of(LabelSelector(encode("LabelSelector", selector))) or stated
    return stated.narrowed(labels, "In", labels)


def _selectors(services: list[Manifest]) -> dict[str, list[dict[str, str]]]:
    """Return the services' selectors by namespace."""
    found: dict[str, list[dict[str, str]]] = {}
    for service in services:
        if selector := service["spec"].get("selector"):
            found.setdefault(service["metadata"].get("namespace", ""), []).append(selector)
    return found
