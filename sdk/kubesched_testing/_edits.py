"""Makes one test pod from another."""

from typing import Any

from kubesched import Pod
from kubesched_testing._objects import Manifest, made, make_pod


def edited(pod: Pod, **changes: Manifest | None) -> Pod:
    """Return the pod with these fields of `metadata`, `spec` or `status`. None removes one."""
    written = made(pod, "Pod")._written
    parts: dict[str, Any] = {}
    for part in ("metadata", "spec", "status"):
        fields = written.get(part, {}) | (changes.get(part) or {})
        parts[part] = {key: value for key, value in fields.items() if value is not None}
    return make_pod(**parts)
