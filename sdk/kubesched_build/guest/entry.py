"""The module that componentize-py imports. What it leaves in memory is the snapshot."""

import random
import sys
from contextlib import suppress
from functools import cache

from wit_world.imports import host  # type: ignore[import-not-found]

from kubesched._runtime import log, scoring
from kubesched._runtime import output as _output
from kubesched._runtime.runtime import Runtime
from kubesched_build.guest import budget, snapshot


class _Guest(Runtime):
    def __init__(self) -> None:
        super().__init__(_plugin_class, host)

    def start(self) -> str | None:
        _output.install(self)
        return super().start()


class _GuardedGuest(_Guest):
    """The core module's runtime, whose calls have a budget, and which is healed when spoilt."""

    def __init__(self, adapter: budget.Adapter) -> None:
        super().__init__()
        self._adapter = adapter
        self._guard = budget.Guard(adapter, host, self._folder)
        self.admit = self._guard.admit
        scoring.renew = adapter.renew

    def start(self) -> str | None:
        cause = self._adapter.reason().decode("utf-8", "replace")
        problem = super().start()
        if cause and problem is None:
            self.log.write(log.ERROR, "plugin restarted from its snapshot", {"cause": cause})
        return problem

    def _reason(self, error: BaseException) -> str:
        if not isinstance(error, MemoryError):
            return super()._reason(error)
        self._adapter.spoil()
        return self._guard.stop(super()._reason(error))


# The component calls this once for each export of `hooks`, and they must share one runtime.
Hooks = cache(_Guest)


def connect(arguments: bytes) -> Runtime:
    """Return the core module's runtime. `_start` calls this, in place of componentize-py's code."""
    sys.argv[:] = arguments.decode("utf-8", "replace").split("\0")[:-1]
    random.seed()
    return _GuardedGuest(sys.modules["_kubesched_budget"])


# Only the world of a plugin with `watches` has this interface. The runtime takes one host.
with suppress(ImportError):
    from wit_world.imports import view

    vars(host).update({name: each for name, each in vars(view).items() if name[0].islower()})

_plugin_class = snapshot.prepare()
