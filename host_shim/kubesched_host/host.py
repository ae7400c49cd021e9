"""The one host object: answers every import as the real host does, and records what it saw."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, Protocol

from kubesched_host import golang
from kubesched_host.records import INFO, LOG_ERROR, Call, Encoded, Event, LogLine, Reference

MAX_RECORDS = 200_000
"""Host calls, log lines and events kept for one call, so that a runaway loop stays small."""

_ALWAYS_FRESH = "kubesched/always-fresh"
"""Unlike the real host, this one has a node of that name, which switches `keep_nodes` off."""
_EVENT_TYPES = ("Normal", "Warning")
_REFERENCE_KEYS = ("kind", "apiversion", "name", "namespace", "uid", "resourceversion")


class HostPanic(Exception):
    """The guest did something at which the real host panics. That ends the call, like a trap."""


class ObjectSource(Protocol):
    @property
    def nodes(self) -> Mapping[str, Encoded]: ...
    @property
    def waiting(self) -> Mapping[str, Encoded]: ...
    def node_list(self) -> bytes: ...
    def image_states(self, name: str) -> bytes: ...
    def reject_waiting(self, uid: str) -> bool: ...


class Host:
    """Serves all instances of one plugin, one call at a time.

    Set `call` before entering a guest.
    """

    def __init__(self, cluster: ObjectSource, config: str = "", severity: int = INFO) -> None:
        self.call = Call("", "start")
        self.cluster = cluster
        self._config = config.encode(errors="replace")
        self._severity = severity

    def node(self, name: str, /) -> bytes:
        if name == _ALWAYS_FRESH:
            return b"yes"
        self._record("node", name)
        node = self.cluster.nodes.get(name)
        return node.data if node else b""

    def node_list(self) -> bytes:
        self._record("node_list")
        return self.cluster.node_list()

    def node_image_states(self, name: str, /) -> bytes:
        self._record("node_image_states", name)
        return self.cluster.image_states(name)

    def config(self) -> bytes:
        self._record("config")
        return self._config

    def current_pod(self) -> bytes:
        pod = self._in_hook("current_pod").pod
        return pod.data if pod else b""

    def target_pod(self) -> bytes:
        pod = self._in_hook("target_pod").target
        return pod.data if pod else b""

    def current_node_name(self) -> bytes:
        return self._in_hook("current_node_name").node.encode()

    def filtered_node_list(self) -> bytes:
        return golang.marshal(list(self._in_hook("filtered_node_list").nodes))

    def node_to_status_map(self) -> bytes:
        return self._values("node_to_status_map", "postfilter")

    def node_score_list(self) -> bytes:
        return self._values("node_score_list", "normalizescore")

    def set_status_reason(self, reason: str, /) -> None:
        self._in_hook("set_status_reason", reason).reason = reason

    def set_nominated_node_name(self, name: str, /) -> None:
        self._in_hook("set_nominated_node_name", name).nominated_node = name

    def set_node_names(self, names: str, /) -> None:
        self._in_hook("set_node_names", names).node_names = _nul_terminated(names) or None

    def set_cluster_events(self, events: list[tuple[int, int]], /) -> None:
        self._in_hook("set_cluster_events", events).cluster_events = events or None

    def set_normalized_score_list(self, scores: str, /) -> None:
        call = self._in_hook("set_normalized_score_list", scores)
        try:
            parsed = _typed(json.loads(scores), dict)
            call.normalized = {name: _typed(score, int) for name, score in parsed.items()} or None
        except (ValueError, RecursionError) as error:
            self._panic(f"the normalized scores are not a JSON object of integers: {error}")

    def eventf(self, event: str, /) -> None:
        call = self._record("eventf", event)
        try:
            parsed = _parse_event(event)
        except (ValueError, RecursionError) as error:
            self._panic(f"the event is malformed: {error}")
        if parsed.type not in _EVENT_TYPES:
            if all(parsed.type != earlier.type for earlier in call.dropped_events):
                call.dropped_events += (parsed,)
        elif len(call.events) < MAX_RECORDS:
            call.events.append(parsed)

    def reject_waiting_pod(self, uid: str, /) -> bool:
        self._record("reject_waiting_pod", uid)
        return self.cluster.reject_waiting(uid)

    def get_waiting_pod(self, uid: str, /) -> bytes:
        self._record("get_waiting_pod", uid)
        pod = self.cluster.waiting.get(uid)
        return pod.data if pod else b""

    def severity(self) -> int:
        self._record("severity")
        return self._severity

    def log(self, severity: int, message: str, /) -> None:
        self._record("log", severity, message)
        self._log_plain(severity, message)

    def logs(self, severity: int, message: str, pairs: str, /) -> None:
        self._record("logs", severity, message, pairs)
        if not pairs:
            self._log_plain(severity, message)
        elif severity >= self._severity:
            self._write(LogLine(severity, message, tuple(log_pairs(pairs))))

    def _log_plain(self, severity: int, message: str) -> None:
        # The real host compares the wrong way round here, so errors vanish by default.
        if severity <= self._severity:
            self._write(LogLine(severity, message))

    def _write(self, line: LogLine) -> None:
        if line.severity in (INFO, LOG_ERROR) and len(self.call.logs) < MAX_RECORDS:
            self.call.logs.append(line)

    def _values(self, name: str, export: str) -> bytes:
        call = self._in_hook(name)
        values = call.values if call.export == export else None
        return golang.marshal(dict(values or {}), sort_keys=True)

    def _record(self, *entry: object) -> Call:
        call = self.call
        if len(call.host_calls) < MAX_RECORDS:
            call.host_calls.append(entry)
        return call

    def _in_hook(self, *entry: object) -> Call:
        if self.call.export == "start":
            self._panic(f"{entry[0]} is only available inside a hook")
        return self._record(*entry)

    def _panic(self, message: str) -> NoReturn:
        # A native guest can catch the exception, so the call keeps the fault too.
        self.call.fault = message
        raise HostPanic(message)


def _nul_terminated(text: str) -> list[str]:
    """Split as the real host does: it skips empty strings and an unterminated last one."""
    return [entry for entry in text.split("\0")[:-1] if entry]


def log_pairs(text: str) -> Iterable[tuple[str, str]]:
    entries = _nul_terminated(text)
    return zip(entries[::2], [*entries[1::2], "(MISSING)"], strict=False)


def _typed(value: object, kind: type) -> Any:
    """Check a JSON value as Go does, for which null is the zero value."""
    if value is None:
        return kind()
    if type(value) is not kind:
        raise ValueError(f"expected {kind.__name__}, got {value!r}")
    return value


def _struct(value: object) -> dict[str, object]:
    return {key.lower(): item for key, item in _typed(value, dict).items()}


def _parse_event(text: str) -> Event:
    event = _struct(json.loads(text))
    kind, reason, action, note = (
        _typed(event.get(key), str) for key in ("eventtype", "reason", "action", "note")
    )
    regarding, related = (
        Reference(*(_typed(fields.get(key), str) for key in _REFERENCE_KEYS))
        for fields in map(_struct, (event.get("regardingreference"), event.get("relatedreference")))
    )
    return Event(kind, reason, action, golang.sprintf_nil(note), regarding, related)
