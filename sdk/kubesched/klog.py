"""Structured lines in the scheduler's log.

    klog.info("scored", pod=pod, node=node_info, score=10)

A pod is written as `namespace/name`, a node as its name, and any other value with `str`. Lines
below the plugin's `logSeverity` are dropped before their values are read. Outside a hook or the
constructor, lines go to standard error.
"""

import sys
from collections.abc import Mapping

from kubesched._objects.accelerate import accelerated
from kubesched._runtime import log as _log

__all__ = ["error", "info", "warning"]


@accelerated
def info(message: str, /, **pairs: object) -> None:
    (log.write if (log := _log.current.get()) else _print)(_log.INFO, message, pairs)


def warning(message: str, /, **pairs: object) -> None:
    """The host has no warning lines, so this adds the pair `level="warning"`."""
    (log.write if (log := _log.current.get()) else _print)(_log.WARNING, message, pairs)


def error(message: str, /, **pairs: object) -> None:
    (log.write if (log := _log.current.get()) else _print)(_log.ERROR, message, pairs)


def _print(level: int, message: object, pairs: Mapping[str, object]) -> None:
    print(message, *(f"{key}={value!r}" for key, value in pairs.items()), file=sys.stderr)
