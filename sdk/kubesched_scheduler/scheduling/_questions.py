"""Keeps track of the pods about which the queue's hooks must be asked, and asks them."""

from collections.abc import Callable, Collection, Iterable, Iterator

from kubesched_scheduler.cluster import Store
from kubesched_scheduler.plugins import MEMBERS
from kubesched_scheduler.scheduling import _events as events
from kubesched_scheduler.scheduling._asking import (
    FAILURE,
    QUARANTINED,
    QUEUE_HOOKS,
    Answers,
    Membership,
    ask,
)
from kubesched_scheduler.scheduling._changes import Changes
from kubesched_scheduler.scheduling._placement import MakeCycle
from kubesched_scheduler.scheduling._pods import WAITING, Pods, Record, State


class Questions:
    def __init__(
        self,
        cluster: Store,
        pods: Pods,
        make_cycle: MakeCycle,
        emit: Callable[[events.Effect], None],
        *,
        served: bool,
    ) -> None:
        self._cluster, self._pods, self._served = cluster, pods, served
        self._make_cycle, self._emit = make_cycle, emit
        self._unasked: dict[str, Record] = {}
        self._quarantined: Collection[str] = ()
        self._outdated: set[str] = set()
        """The kinds that have changed since every running pod that reads them was last asked."""

    def add(self, records: Iterable[Record]) -> None:
        for each in records:
            self._unasked[each.pod.uid] = each

    def drop(self, record: Record) -> None:
        self._unasked.pop(record.pod.uid, None)

    def add_failures(self) -> None:
        for waiting in (True, False):
            self._unasked |= self._pods.readers(FAILURE, waiting=waiting)

    def add_readers(self, changes: Changes) -> None:
        """Running pods are many, so most of them are asked again only by `add_outdated`."""
        for kind in changes.kinds:
            self._unasked |= self._pods.readers(kind, waiting=True)
            if self._pods.readers(kind, waiting=False):
                self._outdated.add(kind)
        for kind, namespace in changes.objects:
            running = self._pods.readers(kind, waiting=False).values() if kind != "Node" else ()
            self.add(each for each in running if namespace in ("", each.pod.namespace))

    def add_outdated(self) -> bool:
        """Return whether there was any running pod whose group may have changed unseen."""
        kinds, self._outdated = self._outdated, set()
        for kind in kinds:
            self._unasked |= self._pods.readers(kind, waiting=False)
        return bool(kinds)

    def quarantine(self, addresses: Collection[str]) -> None:
        table, changed = self._cluster.objects("v1", "Pod"), {*addresses} ^ {*self._quarantined}
        self._quarantined = addresses
        self.add(self._pods.each(pod.uid for pod in map(table.get, changed) if pod))

    def ask_all(self) -> Iterator[tuple[Record, Answers]]:
        """Yield each record that has been asked about, with the answers that it had before."""
        yield from self._ask_each()
        # The members that were asked first have not seen those that joined after them.
        if readers := self._pods.readers(MEMBERS, waiting=True):
            for key in self._pods.changed_groups:
                self.add(x for uid, x in self._pods.members.get(key, {}).items() if uid in readers)
            yield from self._ask_each()

    def _ask_each(self) -> Iterator[tuple[Record, Answers]]:
        unasked, self._unasked = self._unasked, {}
        for record in unasked.values():
            if record.state not in (State.GONE, State.FOREIGN):
                old = record.answers
                self._pods.answer(record, self._ask(record))
                yield record, old

    def _ask(self, record: Record) -> Answers:
        waits, old, profile = record.state in WAITING, record.answers, record.profile

        def join(group: Membership | None) -> None:
            self._pods.answer(record, old._replace(group=group))

        has_hook = profile and any(map(profile.having, QUEUE_HOOKS if waits else ("group",)))
        if record.pod.address in self._quarantined and (waits or has_hook):
            new = QUARANTINED
        elif has_hook:
            cycle = self._make_cycle(profile, self._cluster, record.pod)
            new = ask(cycle, join, only_group=not waits, served=self._served)
            record.calls = cycle.calls if waits and not new.gate else ()
            if new.gate and new.gate != old.gate:
                cycle.status = new.gate
                self._emit(events.Report(cycle))
        else:
            return Answers()
        # A running member whose hook now fails still counts towards its group.
        return new._replace(group=old.group) if new.gate and not waits else new
