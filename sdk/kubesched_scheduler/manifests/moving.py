"""Which running pods can be scheduled again, as `--reschedule` does."""

from kubesched import Pod

_MIRROR = "kubernetes.io/config.mirror"


def reason_to_stay(pod: Pod) -> str | None:
    """Return why a pod must stay on the node that it has, or None if a scheduler may move it.

    A pod without a node has nowhere to stay, so the answer for it is None.
    """
    if not pod.spec.node_name:
        return None
    metadata = pod.metadata
    if _MIRROR in metadata.annotations:
        return "it mirrors a static pod, which its kubelet runs without a scheduler"
    if any(owner.controller and owner.kind == "DaemonSet" for owner in metadata.owner_references):
        return "its DaemonSet made it for this node"
    if metadata.deletion_timestamp:
        return "it is being deleted"
    return None
