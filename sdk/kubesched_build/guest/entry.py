"""The module that componentize-py imports. What it leaves in memory is the snapshot."""

import sys
from contextlib import suppress
from functools import cache
from types import FrameType

from wit_world.imports import host  # type: ignore[import-not-found]

from kubesched._runtime import failure, log, scoring
from kubesched._runtime import output as _output
from kubesched._runtime.host import encodable
from kubesched._runtime.runtime import Runtime
from kubesched_build.guest import budget, snapshot, truth

_REAL_SYSTEM = b"KUBESCHED_REAL_SYSTEM=1"
"""Our own host sets this variable. Upstream's sets none, and has a fake date and random bytes."""


class _Guest(Runtime):
    _real_system = True

    def __init__(self) -> None:
        super().__init__(_plugin_class, host)
        self._reported: set[tuple[str, str, int]] = set()

    def start(self) -> str | None:
        _output.install(self)
        truth.start(self._check, has_clock=self._real_system)
        return super().start()

    def _check(self, asked: str, frame: FrameType) -> None:
        """Tell a host that asks, once for each line, what upstream's host would refuse."""
        if self.log.explains():
            file, line = failure.place(self._folder, frame)
            if (asked, file, line) not in self._reported and not truth.is_accepted(file, line):
                self._reported.add((asked, file, line))
                self.log.needs_serve(
                    f"{file.removeprefix('./')}:{line}", truth.in_upstreams_host(asked)
                )


class _GuardedGuest(_Guest):
    """The core module's runtime, whose calls have a budget, and which is healed when spoilt."""

    def __init__(self, adapter: budget.Adapter, *, real_system: bool) -> None:
        super().__init__()
        self._adapter, self._real_system = adapter, real_system
        self._guard = budget.Guard(adapter, host, self._folder)
        self.admit = self._guard.admit
        scoring.renew = adapter.renew

    def start(self) -> str | None:
        cause = self._adapter.reason().decode("utf-8", "replace")
        problem = super().start()
        if cause and problem is None:
            self.log.write(log.ERROR, "plugin restarted from its snapshot", {"cause": cause})
        return problem

    def _check(self, asked: str, frame: FrameType) -> None:
        if self._real_system:
            return super()._check(asked, frame)
        error = truth.NeedsServe(truth.in_upstreams_host(asked))
        # Now, since the hook may catch the exception.
        self._adapter.fail(encodable(failure.reason(error, self._folder, frame)))
        raise error

    def _reason(self, error: BaseException) -> str:
        if not isinstance(error, MemoryError):
            return super()._reason(error)
        self._adapter.spoil()
        return self._guard.stop(super()._reason(error))


# The component calls this once for each export of `hooks`, and they must share one runtime.
Hooks = cache(_Guest)


def connect(arguments: bytes, environment: bytes) -> Runtime:
    """Return the core module's runtime. `_start` calls this, in place of componentize-py's code."""
    sys.argv[:] = arguments.decode("utf-8", "replace").split("\0")[:-1]
    real_system = _REAL_SYSTEM in environment.split(b"\0")
    return _GuardedGuest(sys.modules["_kubesched_budget"], real_system=real_system)


# Only the world of a plugin with `watches` has this interface. The runtime takes one host.
with suppress(ImportError):
    from wit_world.imports import view

    vars(host).update({name: each for name, each in vars(view).items() if name[0].islower()})

_plugin_class = snapshot.prepare()
