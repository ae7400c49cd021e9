"""Tells people what each pod waits for, in Events and in metrics."""

from collections import defaultdict
from collections.abc import Callable

from kubesched_extender.plugin_process.served_cycle import event_about
from kubesched_extender.shared.orders import QueueState
from kubesched_host.records import Event
from kubesched_scheduler.scheduling import Core, Entry, has_our_gate

_LOOKS, _EVENTS = 200, 20
"""How many pods one round looks at, and how many of them it tells. There is a round a second."""
_QUIET_SECONDS = 5
"""The least time between two Events about one pod."""
_REPEAT_SECONDS = 1800
"""An Event lasts an hour, and the scheduler says nothing about a gated pod."""
MOST_QUEUES = 50
OTHER_QUEUES = "(other)"


class Teller:
    def __init__(self, planner: Core, send_event: Callable[[Event], None]) -> None:
        self._planner, self._send_event = planner, send_event
        self._told: dict[str, tuple[str, float]] = {}
        self._round: list[str] = []
        self._queues: set[str] = set()

    def told(self, uid: str, reason: str) -> None:
        """Note a reason that the scheduler will itself write to the pod."""
        self._told[uid] = reason, 0.0

    def tell(self) -> None:
        """Send an Event for some of the pods whose reason has changed."""
        planner, entries, sent = self._planner, self._planner.backlog.entries, 0
        if not self._round:
            self._round = list(reversed(entries))
            self._told = {uid: told for uid, told in self._told.items() if uid in entries}
        for _ in range(min(_LOOKS, len(self._round))):
            entry = entries.get(self._round.pop())
            gated = entry is not None and has_our_gate(entry.pod.view)
            if entry is None or not (gated or _has_news(entry)):
                continue
            reason = planner.reason(entry.pod.uid)
            before, when = self._told.get(entry.pod.uid, ("", 0.0))
            fading = gated and planner.now >= when + _REPEAT_SECONDS
            if fading or (reason != before and planner.now >= when + _QUIET_SECONDS):
                self._told[entry.pod.uid] = reason, planner.now
                self._send_event(event_about(entry.pod, "Normal", "Waiting", reason))
                if (sent := sent + 1) == _EVENTS:
                    break

    def queues(self) -> dict[str, QueueState]:
        """Count the waiting pods. Users name the queues, so only so many names are told apart."""
        arrivals: defaultdict[str, list[float]] = defaultdict(list)
        for entry in self._planner.backlog.entries.values():
            arrivals[(entry.answers.strict or "")[:63]].append(entry.arrival[0])
        self._queues &= arrivals.keys()
        empty = QueueState(0, self._planner.now)
        found = {"": empty}
        for name, times in arrivals.items():
            if not name or len(self._queues) < MOST_QUEUES:
                self._queues.add(name)
            shown = name if name in self._queues else OTHER_QUEUES
            pods, oldest = found.get(shown, empty)
            found[shown] = QueueState(pods + len(times), min(oldest, *times))
        return found


def _has_news(entry: Entry) -> bool:
    """The scheduler itself says why a plain pod fits no node."""
    answers, job = entry.answers, entry.job
    return bool(answers.gate or answers.group or answers.strict or (job and job.promised))
