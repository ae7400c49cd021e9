"""Which taints a pod puts up with."""

from collections.abc import Collection

from kubesched._objects.accelerate import accelerated
from kubesched._objects.types import Node, Pod, Taint, Toleration


def tolerates(toleration: Toleration, taint: Taint) -> bool:
    """Return whether a toleration matches a taint.

    A toleration with an empty key or effect matches any key or effect. The alpha operators `Gt` and
    `Lt` match nothing.
    """
    if toleration.key and toleration.key != taint.key:
        return False
    if toleration.effect and toleration.effect != taint.effect:
        return False
    if toleration.operator in ("", "Equal"):
        return toleration.value == taint.value
    return toleration.operator == "Exists"


@accelerated
def untolerated_taints(
    pod: Pod, node: Node, effects: Collection[str] = ("NoSchedule", "NoExecute")
) -> list[Taint]:
    """Return the node's taints with one of `effects` that the pod does not tolerate.

    By default, these are the taints that keep the pod off the node.
    """
    if isinstance(effects, str):
        # `in` would look for substrings, and find NoSchedule in PreferNoSchedule.
        effects = (effects,)
    return [
        taint
        for taint in node.spec.taints
        if taint.effect in effects
        and not any(tolerates(toleration, taint) for toleration in pod.spec.tolerations)
    ]
