"""Keeps a pod behind our scheduling gate until the real scheduler has something to do for it.

The scheduler goes through all of its unschedulable pods at each binding, and tries them again at
each deletion. It passes over a gated pod, so a long queue then costs it almost nothing.
"""

from collections.abc import Iterable

from kubesched_extender.plugin_process.planner.evicting import EvictingLedger
from kubesched_extender.shared.orders import header
from kubesched_scheduler.cycle import Cycle
from kubesched_scheduler.scheduling import Entry, Job, has_our_gate, may_preempt


class GatingLedger(EvictingLedger):
    always_notes_residents = True

    def review_gates(self) -> None:
        """A pod of low priority that has started since may be a victim for a pod that waits."""
        self._open(filter(self._needs_scheduler, self.backlog.entries.values()))

    def _try(self, job: Job) -> None:
        super()._try(job)
        self._open(filter(self._needs_scheduler, job.members))

    def _start(self, entries: list[Entry], cycles: list[Cycle]) -> None:
        super()._start(entries, cycles)
        self._open(entries)

    def _open(self, entries: Iterable[Entry]) -> None:
        self.orders.ungate += (header(x.pod) for x in entries if has_our_gate(x.pod.view))

    def _needs_scheduler(self, entry: Entry) -> bool:
        """Return whether a pod that has no promise could get a node only if the scheduler tries."""
        view = entry.pod.view
        if not (entry.job and has_our_gate(view) and self._is_ours(view)):
            return False
        if not self.decides(entry):
            return True
        if self._preempt and self._is_doubtful([entry]):  # We evict only where it has offered.
            return may_preempt(entry)
        has_victims = self.residents.any_below(entry.priority) and may_preempt(entry)
        return has_victims and self.leaves_to_scheduler(entry)
