"""Leaves out the containers' logs that `kubectl cluster-info dump` prints between its lists."""

import re
from collections.abc import Iterable, Iterator

from kubesched_scheduler.manifests.problems import TextError

_START = "==== START logs for container "
# A log need not end its last line.
_END = re.compile("==== END logs for container .* ==== *$")


def without_logs(pieces: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield each piece with the number of its first line, and with the lines of logs emptied."""
    first_line, log_start = 1, 0
    for piece in pieces:
        if log_start or _START in piece:
            lines = piece.split("\n")
            for index, line in enumerate(lines):
                if line.startswith(_START):
                    if log_start:
                        raise _endless(log_start)
                    log_start = first_line + index
                if log_start:
                    lines[index] = ""
                    if _END.search(line):
                        log_start = 0
            piece = "\n".join(lines)
        if piece:
            yield first_line, piece
        first_line += piece.count("\n")
    if log_start:
        raise _endless(log_start)


def _endless(line: int) -> TextError:
    return TextError(
        line,
        "this container's log has no END line, so the dump was cut short or edited: "
        "dump the cluster again, or remove the log",
    )
