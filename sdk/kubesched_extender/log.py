"""The server's log, on standard error: one line an entry, whatever its text holds."""

import json
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from kubesched_host.records import INFO, Call

Level = Literal["info", "warning", "error"]

MAX_WARNINGS = 100
_BARE = re.compile(r"[\w./:-]+", re.ASCII)
_warned: set[str] = set()


def write(level: Level, message: str, /, **pairs: object) -> None:
    _write(level, message, pairs.items())


def warn_once(message: str) -> None:
    """Write each of a process's first `MAX_WARNINGS` distinct warnings, and no others."""
    if message not in _warned and len(_warned) < MAX_WARNINGS:
        _warned.add(message)
        write("warning", message)


def relay(call: Call) -> None:
    """Write what the plugin logged, and its events, which have no API server to go to."""
    for line in call.logs:
        _write("info" if line.severity == INFO else "error", line.message.rstrip(), line.pairs)
    for event in call.events:
        about = "/".join(filter(None, (event.regarding.namespace, event.regarding.name)))
        details = {"reason": event.reason, "action": event.action, "note": event.note}
        write("info", "event", regarding=about, type=event.type, **details)


def _write(level: Level, message: str, pairs: Iterable[tuple[str, object]]) -> None:
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    fields = "".join(f" {_text(key)}={_text(str(value))}" for key, value in pairs)
    # A full disk, or a reader that has gone, is no reason to stop scheduling.
    with suppress(OSError):
        sys.stderr.write(f"{now} {level} {_quoted(message)}{fields}\n")
        sys.stderr.flush()


def _text(text: str) -> str:
    return text if _BARE.fullmatch(text) else _quoted(text)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())
