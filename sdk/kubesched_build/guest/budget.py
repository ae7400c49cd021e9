"""The Python side of lower/budget.wat: stops a hook, and remembers the pod that it ran for.

Only a core module has this. The shim puts its own limits on the other forms.
"""

import _signal  # type: ignore[import-not-found]
import marshal
from types import FrameType
from typing import NamedTuple, Protocol

from kubesched._objects.types import Pod
from kubesched._runtime import failure
from kubesched._runtime.host import Host, encodable

_SIGXCPU = 24
_REFUSALS = 15
"""How many retries are refused unseen, after one that was stopped too."""


class OverBudget(BaseException):
    """Not an Exception, so that a plugin's `except Exception` lets it through."""


class Adapter(Protocol):
    def renew(self) -> None:
        """Give the next hook of this export a budget of its own."""

    def milliseconds(self) -> int:
        """Return the budget."""

    def overdue_after(self) -> int:
        """Return the call's milliseconds if it must stop, or else 0."""

    def mark(self) -> str:
        """Return the text that gives a pod the short budget, once it is in the pod's status."""

    def has_pod(self) -> bool:
        """Return whether the host has a current pod. It traps if asked for one without."""

    def fail(self, reason: str, /) -> None:
        """Make this call, and the rest of its cycle, an Error."""

    def reason(self) -> bytes:
        """Return the last such reason, even from before a healing."""

    def spoil(self) -> None:
        """Have the instance healed before another hook runs."""

    def suspect(self) -> None:
        """Give this cycle the short budget."""

    def notes(self) -> memoryview:
        """Return memory that outlasts healing, and have `admit` called before each cycle."""

    def relax(self) -> None:
        """Have `admit` called no more."""


class _Note(NamedTuple):
    content: int
    """A hash of the pod, so that an edited one is tried at once."""
    refusals: int
    reason: str


class Guard:
    def __init__(self, adapter: Adapter, host: Host, folder: str) -> None:
        self._adapter, self._host, self._folder = adapter, host, folder
        self._notes: dict[str, _Note] = {}
        """The pods that were stopped, by UID, oldest first."""
        self._on_trial: str | None = None
        if adapter.reason() and (saved := adapter.notes())[0]:
            self._notes = {uid: _Note(*note) for uid, note in marshal.loads(saved)}
        _signal.signal(_SIGXCPU, self._interrupt)

    def admit(self) -> None:
        """Refuse the current pod if it was stopped lately, or else try it with the short budget."""
        pod = Pod(self._host.current_pod())
        uid, self._on_trial = pod.metadata.uid, None
        note = self._notes.pop(uid, None)
        if note and note.content == _content(pod):
            if note.refusals:
                self._notes[uid] = note._replace(refusals=note.refusals - 1)
                self._adapter.fail(note.reason)
            else:
                self._on_trial = uid
                self._adapter.suspect()
        if note or not self._notes:
            self._save()

    def stop(self, reason: str) -> str:
        """End the current pod's cycle. Return the reason as the host gets it."""
        if not self._adapter.has_pod():
            self._adapter.fail(reason)
            return reason
        reason = f"{reason} {self._adapter.mark()}"
        self._adapter.fail(reason)
        pod = Pod(self._host.current_pod())
        uid = pod.metadata.uid
        # The first retry always runs: the fault may have been a node's, or an earlier pod's leak.
        self._notes[uid] = _Note(_content(pod), _REFUSALS if uid == self._on_trial else 0, reason)
        self._save()
        return reason

    def _interrupt(self, _number: int, frame: FrameType | None) -> None:
        spent, budget = self._adapter.overdue_after(), self._adapter.milliseconds()
        if not spent:  # The call that it was meant for has returned.
            return
        error = OverBudget(
            f"used up its budget of {budget / 1000:g} s; fix the loop, or raise --budget"
            if spent >= budget
            else "stopped early, as this pod was stopped before; fix the loop, or replace the pod"
        )
        # Now, since the hook may catch the exception, or trap before it is raised.
        self.stop(encodable(failure.reason(error, self._folder, frame)))
        raise error

    def _save(self) -> None:
        room = self._adapter.notes()
        notes = [(uid, tuple(note)) for uid, note in self._notes.items()]
        while len(data := marshal.dumps(notes)) > len(room):
            del self._notes[notes.pop(0)[0]]
        room[: len(data)] = data
        if not notes:
            self._adapter.relax()


def _content(pod: Pod) -> int:
    metadata = pod.metadata
    return hash((*metadata.labels.items(), *metadata.annotations.items(), pod.spec._data))
