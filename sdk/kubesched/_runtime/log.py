"""Gets every log line to the scheduler's log, around the host's quirks.

The host prints only info and error lines. `logs` drops a line below `logSeverity`, as it should,
but with no pairs it falls back to `log`, which drops a line above it. It skips an empty key or
value, which shifts the pairs after it.
"""

from collections.abc import Callable, Mapping
from contextvars import ContextVar

from kubesched._objects.accelerate import extension
from kubesched._objects.types import Node, Pod
from kubesched._runtime.host import Host, encodable
from kubesched._runtime.nodes import NodeInfo

INFO, WARNING, ERROR, FATAL = range(4)
RAW_SCORES = "kubesched raw scores"
"""The message of the line that `kubesched run --explain` asks for, by a severity of `~severity`."""
NEEDS_SERVE = "kubesched needs serve"
"""The message of the line, asked for in the same way, about what upstream's host would refuse."""
FAILURE = "plugin failed"
"""The message of the line about an exception, by which the shim knows one from `Status.error`."""

_LONGEST_LINE = 2**16


class Log:
    def __init__(self, host: Host) -> None:
        self.send_info: Callable[[int, str, str], None] | None = None
        """For the C twin of `klog.info`: the host's `logs`, once info is known to be wanted."""
        self._host = host
        self._threshold: int | None = None
        self._explain = False
        self._unfinished = {"stdout": "", "stderr": ""}

    def _ask(self) -> int:
        severity = self._host.severity()
        self._explain = severity < 0
        self._threshold = ~severity if self._explain else severity
        if self._threshold == INFO:
            self.send_info = self._host.logs
        return self._threshold

    def explains(self) -> bool:
        """Return whether the host asks for the lines that only our own host understands."""
        if self._threshold is None:
            self._ask()
        return self._explain

    def raw_scores(self, scores: Mapping[str, int]) -> None:
        if self.explains():
            self._host.logs(INFO, RAW_SCORES, _pack(scores))

    def needs_serve(self, place: str, problem: str) -> None:
        self._host.logs(INFO, NEEDS_SERVE, _pack({place: problem}))

    def write(self, level: int, message: object, pairs: Mapping[str, object]) -> None:
        threshold = self._threshold
        if threshold is None:
            threshold = self._ask()
        if level < threshold:
            return
        text = encodable(str(message))
        severity = level
        if level in (WARNING, FATAL):
            pairs = {**pairs, "level": "warning" if level == WARNING else "fatal"}
            severity = INFO if level == WARNING and threshold <= INFO else ERROR
        if severity < threshold:
            line = " ".join([repr(text), *(f"{key}={str(pairs[key])!r}" for key in pairs)])
            self._host.log(severity, encodable(line))
        elif pairs or severity != INFO or not text.isprintable():
            # A lone NUL is no pair, but it keeps the host from falling back to `log`.
            self._host.logs(severity, text, _pack(pairs) or "\0")
        else:
            self._host.log(severity, text)

    def print(self, stream: str, text: str) -> None:
        """Log each whole line of what was printed, and keep the rest for next time."""
        *lines, rest = (self._unfinished[stream] + text).split("\n")
        if len(rest) > _LONGEST_LINE:
            lines.append(rest)
            rest = ""
        self._unfinished[stream] = rest
        for line in lines:
            self.write(INFO if stream == "stdout" else WARNING, line, {})


current: ContextVar[Log | None] = ContextVar("kubesched.log", default=None)
"""The log of the plugin whose hook is running."""

if extension is not None:
    extension.link(Pod, Node, current)


def _pack(pairs: Mapping[str, object]) -> str:
    packed = ""
    for key, value in pairs.items():
        if type(value) is Pod or type(value) is Node:
            metadata = value.metadata
            text = f"{metadata.namespace}/{metadata.name}" if metadata.namespace else metadata.name
        else:
            text = value.name if type(value) is NodeInfo else str(value)
        if not key or not text or "\0" in key or "\0" in text:
            key, text = (part.replace("\0", r"\x00") or '""' for part in (key, text))
        packed += f"{key}\0{text}\0"
    return encodable(packed)
