"""The lines that Helm and kubectl print around manifests."""

import re

_Span = tuple[re.Pattern[str], re.Pattern[str]]


def _span(first: str, last: str = "") -> _Span:
    """Patterns for the first and the last of some lines. Without `last`, it is one line."""
    return re.compile(first), re.compile(last)


_START_OF_LOGS = "==== START logs for container "
# From kubectl cluster-info dump. A log need not end its last line.
_LOGS = _span(_START_OF_LOGS, "==== END logs for container .* ==== *$")
_REMARK = (
    r'Pulled: |Digest: |Release ".*" |WARNING: |Warning: '
    # The logs of Helm 3, Helm 4 and kubectl.
    r"|\w+\.go:\d+: |level=[A-Z]+ msg=|[IWE]\d{4} \d\d:"
)
_HELM_OPENS = re.compile(f"^({_REMARK}|LAST DEPLOYED: )", re.MULTILINE)
# A release's notes last until the next release or chart, and so does its head.
_NEXT = "^((HOOKS|MANIFEST): *$|# Source: )"
_HELM = (
    _span(f"{_REMARK}|MANIFEST: *$"),
    _span("NAME: |NOTES: *$", _NEXT),
)
# The kind of a manifest in block YAML, flow YAML or JSON.
_KIND = re.compile(r"""(?:^|[{,] ?|^ {1,4}(?="))["']?kind["']?: *["']?([A-Z]\w{0,62})""")


class Chatter:
    """Empties those lines, so that the others keep their numbers."""

    def __init__(self, head: str) -> None:
        self._helm = _HELM if _HELM_OPENS.search(head[:2000]) else ()
        self._until: re.Pattern[str] | None = None
        self._in_notes = False
        self.skipped: list[tuple[int, str]] = []
        """The line and kind of each manifest within Helm's notes, where it may be only advice."""

    def strip(self, text: str, first_line: int) -> str:
        if not (self._helm or self._until or _START_OF_LOGS in text):
            return text
        spans, lines = (_LOGS, *self._helm), text.split("\n")
        for index, line in enumerate(lines):
            if not self._until:
                self._until = next((last for first, last in spans if first.match(line)), None)
            if self._until:
                lines[index] = ""
                self._in_notes |= self._until.pattern == _NEXT and line.rstrip() == "NOTES:"
                if self._in_notes and (kind := _KIND.search(line)):
                    self.skipped.append((first_line + index, kind[1]))
                if self._until.search(line):
                    self._until, self._in_notes = None, False
                    # The line of --- above it was taken for part of the notes.
                    lines[index] = "---" if line.startswith("# Source: ") else ""
        return "\n".join(lines)
