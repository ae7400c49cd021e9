"""Write structured lines to the scheduler's log.

    klog.info("scored", pod=pod, node=node_info, score=10)

A pod is written as `namespace/name`, a node as its name, and any other value with `str`. A line
below the plugin's `logSeverity` setting is dropped before its values are read. Outside a hook or
the constructor, lines go to standard error.
"""

import sys
from collections.abc import Mapping

from kubesched._objects.accelerate import accelerated
from kubesched._runtime import log as _log

__all__ = ["error", "info", "warning"]


@accelerated
def info(message: str, /, **pairs: object) -> None:
    """Log a message and its key-value pairs at the info level."""
    (log.write if (log := _log.current.get()) else _print)(_log.INFO, message, pairs)


def warning(message: str, /, **pairs: object) -> None:
    """Log a message and its key-value pairs as a warning.

    The wasm host prints only info and error lines, so a warning appears as one of those, with the
    extra pair `level="warning"`.
    """
    (log.write if (log := _log.current.get()) else _print)(_log.WARNING, message, pairs)


def error(message: str, /, **pairs: object) -> None:
    """Log a message and its key-value pairs at the error level. The hook carries on."""
    (log.write if (log := _log.current.get()) else _print)(_log.ERROR, message, pairs)


def _print(level: int, message: object, pairs: Mapping[str, object]) -> None:
    print(message, *(f"{key}={value!r}" for key, value in pairs.items()), file=sys.stderr)
