"""The module that componentize-py imports. What it leaves in memory is the snapshot."""

import random
import sys
from functools import cache

from wit_world.imports import host  # type: ignore[import-not-found]

from kubesched._runtime import output as _output
from kubesched._runtime.runtime import Runtime
from kubesched_build.guest import snapshot


class _Guest(Runtime):
    def __init__(self) -> None:
        super().__init__(_plugin_class, host)

    def start(self) -> str | None:
        _output.install(self)
        return super().start()


# The component calls this once for each export of `hooks`, and they must share one runtime.
Hooks = cache(_Guest)


def connect(arguments: bytes) -> Runtime:
    """Return the core module's runtime. `_start` calls this, in place of componentize-py's code."""
    sys.argv[:] = arguments.decode("utf-8", "replace").split("\0")[:-1]
    random.seed()
    return _Guest()


_plugin_class = snapshot.prepare()
