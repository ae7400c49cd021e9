"""Counts the waiting pods and the broken groups, for the metrics."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import islice
from operator import attrgetter

from kubesched_extender.plugin_process.planner.executor import Executor
from kubesched_extender.plugin_process.planner.explaining import QUIET_SECONDS, REPEAT_SECONDS
from kubesched_extender.plugin_process.served_cycle import event_about
from kubesched_extender.shared.orders import AccountState, QueueState
from kubesched_host.records import Event
from kubesched_scheduler.scheduling import Record, Scheduler, State

MOST_NAMES, _LONGEST_NAME, MOST_GROUPS = 50, 63, 1000
OTHERS = "(other)"


class Figures:
    def __init__(
        self, scheduler: Scheduler, executor: Executor, send_event: Callable[[Event], None]
    ) -> None:
        self._scheduler, self._executor, self._send_event = scheduler, executor, send_event
        self._queues, self._accounts = set[str](), set[str]()
        self._broken: dict[tuple[str, str], float] = {}
        """When the next Event is due about each group that is below its minimum."""

    def broken_groups(self) -> dict[tuple[str, str], int]:
        """Return how many members some running groups lack, and send an Event about each."""
        groups, now = self._scheduler.groups, self._executor.now
        before, self._broken = self._broken, {}
        for key in groups.below_minimum:
            first = next(iter(groups.members(key, [State.RUNNING])), None)
            if first and self._scheduler.serves(first.pod.view.spec.scheduler_name):
                # A group that is being deleted is below its minimum for a moment.
                due = self._broken[key] = before.get(key, now + QUIET_SECONDS)
                if due <= now:
                    self._broken[key], lacking = now + REPEAT_SECONDS, groups.below_minimum[key]
                    minimum = groups.minimums(key)[-1]
                    note = f'group "{key[1]}" runs {lacking} below its minimum of {minimum}'
                    self._send_event(event_about(first.pod, "Warning", "GroupBelowMinimum", note))
        return {key: groups.below_minimum[key] for key in islice(self._broken, MOST_GROUPS)}

    def queues(self) -> dict[str, QueueState]:
        found = self._count(lambda record: record.answers.strict or "", self._queues, [""])
        return {name: QueueState(*each) for name, each in found.items()}

    def accounts(self) -> dict[str, AccountState]:
        ledger = self._scheduler.ledger
        usage = ledger.accounts() if ledger else {}
        found = self._count(attrgetter("account"), self._accounts, usage)
        totals = {name: Counter[str]() for name in found}
        for name, used in usage.items():
            totals[name[:_LONGEST_NAME] if name[:_LONGEST_NAME] in found else OTHERS].update(used)
        return {name: AccountState(*each, dict(totals[name])) for name, each in found.items()}

    def _count(
        self, name_of: Callable[[Record], str], shown: set[str], always: Iterable[str]
    ) -> dict[str, tuple[int, float]]:
        """Count the waiting pods by a name. Users choose those, so only so many are told apart."""
        arrivals: defaultdict[str, list[float]] = defaultdict(list)
        arrivals.update((name[:_LONGEST_NAME], []) for name in always)
        for record in self._scheduler.pods.waiting.values():
            arrivals[name_of(record)[:_LONGEST_NAME]].append(record.arrival[0])
        shown &= arrivals.keys()
        found: dict[str, tuple[int, float]] = {}
        for name, times in arrivals.items():
            if not name or len(shown) < MOST_NAMES:
                shown.add(name)
            label = name if name in shown else OTHERS
            pods, oldest = found.get(label, (0, self._executor.now))
            found[label] = pods + len(times), min([oldest, *times])
        return found
