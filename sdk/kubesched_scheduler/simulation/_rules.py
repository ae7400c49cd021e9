"""What a Job's spec says about its pods that fail, by pkg/controller/job in k8s.io/kubernetes."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

from kubesched_scheduler.manifests.defaults import Manifest

_DEFAULT_BACKOFF_LIMIT = 6
_KILLED = 137
"""The exit code of a container that uses up its grace period."""
_REASONS = (
    *("BackoffLimitExceeded", "DeadlineExceeded", "FailedIndexes"),
    *("MaxFailedIndexesExceeded", "PodFailurePolicy"),
)


class Cause(Enum):
    """Why a pod has stopped before its end."""

    EVICTION = "eviction"
    NODE_FAILURE = "node failure"
    TIME_LIMIT = "time limit"
    JOB = "job"
    """The pod's own controller has deleted it, which is no failure of the pod."""


@dataclass(frozen=True, eq=False)
class JobRules:
    """One Job's. The pods of that Job share this object."""

    parallelism: int
    backoff_limit: int
    limit_per_index: int | None
    most_failed_indexes: int
    actions: Mapping[Cause, str]
    """What `podFailurePolicy` does for each cause: Ignore, Count, FailIndex or FailJob."""
    awaits_end: bool
    """Whether a terminating pod has failed only once it is gone."""
    ends_with_first_success: bool
    deadline: int | None
    """The Job's own `activeDeadlineSeconds`, which includes time in the queue."""
    restarts: Mapping[str, int]
    """For each reason of the Job's failure: after how many restarts its JobSet fails."""


def rules_of(spec: Manifest, *, dumped: bool, job_set: Manifest, part: str) -> JobRules:
    """Read a checked spec. A dump has its pods' real times, so their number is not limited."""
    policy, per_index = spec.get("podFailurePolicy"), spec.get("backoffLimitPerIndex")
    default_limit = _DEFAULT_BACKOFF_LIMIT if per_index is None else sys.maxsize
    return JobRules(
        sys.maxsize if dumped else spec.get("parallelism", 1),
        spec.get("backoffLimit", default_limit),
        per_index,
        spec.get("maxFailedIndexes", sys.maxsize),
        {cause: _action(policy or {}, cause) for cause in Cause},
        policy is not None or spec.get("podReplacementPolicy") == "Failed",
        "completions" not in spec and not job_set,
        spec.get("activeDeadlineSeconds"),
        {reason: _restarts(job_set.get("failurePolicy", {}), part, reason) for reason in _REASONS},
    )


def _action(policy: Manifest, cause: Cause) -> str:
    for rule in policy.get("rules", ()):
        if codes := rule.get("onExitCodes"):
            listed = _KILLED in codes.get("values", ())
            matches = cause is not Cause.NODE_FAILURE and listed == (codes.get("operator") == "In")
        else:
            matches = cause is not Cause.TIME_LIMIT and any(
                (each.get("type"), each.get("status", "True")) == ("DisruptionTarget", "True")
                for each in rule.get("onPodConditions", ())
            )
        if matches:
            return str(rule.get("action", "Count"))
    return "Count"


def _restarts(policy: Manifest, part: str, reason: str) -> int:
    most: int = policy.get("maxRestarts", 0)
    for rule in policy.get("rules", ()):
        reasons, parts = rule.get("onJobFailureReasons"), rule.get("targetReplicatedJobs")
        if reason in (reasons or [reason]) and part in (parts or [part]):
            limits = {"FailJobSet": 0, "RestartJobSetAndIgnoreMaxRestarts": sys.maxsize}
            return limits.get(rule.get("action", ""), most)
    return most
