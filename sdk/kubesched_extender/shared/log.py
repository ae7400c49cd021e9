"""The server's log, on standard error: one line an entry, whatever its text holds."""

import json
import logging
import re
import sys
from datetime import UTC, datetime

from kubesched_host.records import INFO, Call, LogLine

MAX_WARNINGS = 100
_BARE = re.compile(r"[\w./:-]+", re.ASCII)
_warned: set[str] = set()


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        pairs = [*getattr(record, "pairs", ())]
        if record.exc_info:
            pairs.append(("error", repr(record.exc_info[1])))
        fields = "".join(f" {_text(key)}={_text(str(value))}" for key, value in pairs)
        return f"{when[:-6]}Z {record.levelname.lower()} {_quoted(record.getMessage())}{fields}"


handler = logging.StreamHandler(sys.__stderr__)
handler.setFormatter(_OneLine())
# Outside the tree of loggers, which a plugin may configure as it likes.
logger = logging.Logger("kubesched", logging.INFO)
logger.addHandler(handler)


def write(level: str, message: str, /, **pairs: object) -> None:
    getattr(logger, level)(message, extra={"pairs": pairs.items()})


def warn_once(message: str) -> None:
    """Write each of a process's first `MAX_WARNINGS` distinct warnings, then say that they stop."""
    if message not in _warned and len(_warned) < MAX_WARNINGS:
        _warned.add(message)
        logger.warning(message)
    elif message not in _warned and len(_warned) == MAX_WARNINGS:
        _warned.add(message)
        logger.warning(
            f"this process has logged {MAX_WARNINGS} different warnings, and will log no more of"
            " them until it restarts; errors are still logged"
        )


def relay(call: Call) -> None:
    """Write what the plugin logged, and its events."""
    for line in call.logs:
        relay_line(line)
    for event in call.events:
        about = "/".join(filter(None, (event.regarding.namespace, event.regarding.name)))
        details = {"reason": event.reason, "action": event.action, "note": event.note}
        write("info", "event", regarding=about, type=event.type, **details)


def relay_line(line: LogLine) -> None:
    emit = logger.info if line.severity == INFO else logger.error
    emit(line.message.rstrip(), extra={"pairs": line.pairs})


def _text(text: str) -> str:
    return text if _BARE.fullmatch(text) else _quoted(text)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())
