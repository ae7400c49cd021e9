"""Kubernetes' Job controller: when it creates each pod, and when it gives up."""

from collections import Counter, deque

from kubesched_scheduler.simulation._history import History
from kubesched_scheduler.simulation._rules import Cause, JobRules
from kubesched_scheduler.simulation._times import SECOND

_FIRST_BACKOFF, _LONGEST_BACKOFF = 10 * SECOND, 600 * SECOND


class Controller:
    """One Job. Each `History` stands for one completion, whatever the pods that it takes."""

    def __init__(self, rules: JobRules) -> None:
        self.rules = rules
        self.unmade = deque[History]()
        """The completions that have no pod now."""
        self.has_succeeded = False
        self._active = self._failures = self._failed_indexes = 0
        self._failures_of = Counter[str]()
        self._streak = Counter[str]()
        """The failures since the last success, by index or else for the whole Job."""
        self._not_before: dict[str, int] = {}

    def adopt(self) -> None:
        """Count a pod that was running when the run started."""
        self._active += 1

    def make(self, now: int) -> list[History]:
        """Return the pods to create now."""
        made, waiting = list[History](), list[History]()
        while self.unmade and self._active < self.rules.parallelism:
            pod = self.unmade.popleft()
            (made if self._not_before.get(self._key(pod), 0) <= now else waiting).append(pod)
            self._active += 1
        self._active -= len(waiting)
        self.unmade.extendleft(reversed(waiting))
        return made

    def next_time(self, now: int) -> int | None:
        """Return when the next back-off ends."""
        return min((end for end in self._not_before.values() if end > now), default=None)

    def succeed(self, pod: History) -> None:
        self._active -= 1
        self.has_succeeded = True
        self._streak.pop(self._key(pod), None)
        self._not_before.pop(self._key(pod), None)

    def fail(self, pod: History, cause: Cause, time: int) -> tuple[str, bool]:
        """Count a pod that has gone. Return why not to replace it, and whether the Job fails too.

        Even a failure that `podFailurePolicy` ignores delays the replacement.
        """
        rules, uid, key = self.rules, pod.submission.pod.uid, self._key(pod)
        self._active -= 1
        if cause is Cause.JOB:
            return "", False
        self._streak[key] += 1
        delay = min(_FIRST_BACKOFF << min(self._streak[key] - 1, 10), _LONGEST_BACKOFF)
        self._not_before[key] = time + delay
        if (action := rules.actions[cause]) == "Ignore":
            return "", False
        self._failures += 1
        self._failures_of[uid] += 1
        if action == "FailJob":
            return "PodFailurePolicy", True
        if self._failures > rules.backoff_limit:
            return "BackoffLimitExceeded", True
        if rules.limit_per_index is None or (
            action != "FailIndex" and self._failures_of[uid] <= rules.limit_per_index
        ):
            return "", False
        self._failed_indexes += 1
        too_many = self._failed_indexes > rules.most_failed_indexes
        return "MaxFailedIndexesExceeded" if too_many else "FailedIndexes", too_many

    def restart(self) -> None:
        """Forget the failures, as the new Job of a JobSet does."""
        self._failures = self._failed_indexes = 0
        for table in (self._failures_of, self._streak, self._not_before):
            table.clear()

    def _key(self, pod: History) -> str:
        return "" if self.rules.limit_per_index is None else pod.submission.pod.uid
