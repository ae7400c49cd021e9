"""What our own SDK adds to a call, by log lines that it and this module agree on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kubesched._internal import ALL_HOOKS, FAILURE, NEEDS_SERVE, RAW_SCORES
from kubesched_host import records
from kubesched_host.host import Host, log_pairs
from kubesched_scheduler.cluster import ApiObject

_EXPORTS = {hook.method: export for export, hook in ALL_HOOKS.items()}


@dataclass(slots=True)
class Call(records.Call):
    pod: ApiObject | None = None
    target: ApiObject | None = None
    raw_score: int = 0
    """A score before any normalizing. Our SDK tells it only to a `Plugin` that explains."""
    advice: str | None = None
    """What can be added to the guest's own reason."""
    annotations: dict[str, str] | None = None
    score_key: bytes | None = None
    answer: Any = None
    """The value of a planning hook."""
    kinds_read: frozenset[str] = frozenset()
    """The watched kinds that the hook looked at. Any look at a node counts as "Node"."""
    accounts_read: frozenset[str] = frozenset()
    """The accounts whose usage the hook read."""
    retry_at: float | None = None
    """The Unix time until which the hook's answer holds."""
    seconds: float = 0.0

    @property
    def unheard_failure(self) -> str | None:
        """Why a hook with no result failed. Our SDK can only log the exception."""
        if self.fault:
            return f'plugin "{self.plugin}" failed in {self.reason}'
        for line in self.logs:
            if line.severity == records.LOG_ERROR and line.message == FAILURE:
                pairs = dict(line.pairs)
                # `score` and `normalize_score` may have run inside `prescore`.
                hook = _EXPORTS.get(pairs.get("hook", ""), self.export)
                return f'plugin "{self.plugin}" failed in {hook}: {pairs.get("error")}'
        return None


class SdkHost(Host):
    explain = False
    """Whether to ask, by a negative severity, for the scores that `prescore` normalizes."""
    warn: Callable[[str], object] | None = None
    """With `explain`, is told of each line that would fail in upstream's host."""

    def severity(self) -> int:
        return ~super().severity() if self.explain else super().severity()

    def logs(self, severity: int, message: str, pairs: str, /) -> None:
        if self.explain and message == RAW_SCORES:
            self.call.values = {name: int(score) for name, score in log_pairs(pairs)}
        elif self.explain and message == NEEDS_SERVE:
            for place, problem in log_pairs(pairs):
                if self.warn:
                    self.warn(f"{place}: {problem}")
        else:
            super().logs(severity, message, pairs)
