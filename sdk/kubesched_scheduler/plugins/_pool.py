"""Which instance of a guest serves which call, by the real host's rules.

One instance serves every scheduling cycle until Permit hands it to that pod's binding cycle.
PostBind or Unreserve gives it back. The pool never shrinks, except that a trapped instance goes.
"""

from collections import deque
from collections.abc import Callable

from kubesched_host.guests import Fault, Instance


class Pool:
    def __init__(self, create: Callable[[], Instance]) -> None:
        self._create = create
        self._scheduling: Instance | None = None
        self._binding: dict[str, Instance] = {}
        self._free = deque([create()])

    def __len__(self) -> int:
        return (self._scheduling is not None) + len(self._binding) + len(self._free)

    def for_scheduling(self) -> Instance:
        if self._scheduling is None:
            self._scheduling = self._free.popleft() if self._free else self._create()
        return self._scheduling

    def for_binding(self, uid: str) -> Instance:
        if uid not in self._binding:
            if self._scheduling is None:
                raise Fault("no instance has scheduled this pod, at which the real host panics")
            self._binding[uid], self._scheduling = self._scheduling, None
        return self._binding[uid]

    def end_scheduling(self) -> None:
        if self._scheduling is not None:
            self._free.append(self._scheduling)
            self._scheduling = None

    def end_binding(self, uid: str) -> None:
        if uid in self._binding:
            self._free.append(self._binding.pop(uid))

    def discard(self, instance: Instance) -> None:
        if instance is self._scheduling:
            self._scheduling = None
        self._binding = {uid: held for uid, held in self._binding.items() if held is not instance}
        instance.close()

    def close(self) -> None:
        self.end_scheduling()
        for instance in (*self._free, *self._binding.values()):
            instance.close()
        self._free.clear()
        self._binding.clear()


class SharedPool(Pool):
    """One instance for every call, for a plugin that only our own hosts run."""

    def for_binding(self, uid: str) -> Instance:
        return self.for_scheduling()
