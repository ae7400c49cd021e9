"""How the stock rules' verdicts are read when the scheduler writes its message about a pod."""

from kubesched_host.records import UNRESOLVABLE, Verdict

_WITH_SEVERAL_REASONS = ("NodeResourcesFit", "VolumeBinding")


class PodVerdict(Verdict):
    """A verdict from PreFilter, which is about the pod and so holds for every node."""

    __slots__ = ()


def is_about_pod(verdict: Verdict) -> bool:
    """Return whether a PreFilter gave this verdict. The message then gives it with no count."""
    return isinstance(verdict, PodVerdict)


def is_about_missing_object(verdict: Verdict) -> bool:
    """Return whether the pod was refused because the store lacks its claim or its volume."""
    return is_about_pod(verdict) and verdict.reason.endswith('" not found')


def code_in_cluster(verdict: Verdict) -> int:
    """Return the code as kube-scheduler gives it, which expects no eviction to free a device."""
    return UNRESOLVABLE if verdict.plugin == "DynamicResources" else verdict.code


def reasons(verdict: Verdict) -> list[str]:
    """Return a verdict's reasons, which the scheduler's message about a pod counts one by one."""
    several = verdict.plugin in _WITH_SEVERAL_REASONS
    return verdict.reason.split(", ") if several else [verdict.reason]
