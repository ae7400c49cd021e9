"""What the unit tests need in place of pytest and the shim, since they also run inside wasm."""

import contextvars
import json
from collections import Counter
from contextlib import contextmanager

from kubesched._runtime import log as _log
from kubesched._runtime.runtime import Runtime


@contextmanager
def raises(kind, text=""):
    try:
        yield
    except kind as error:
        message = str(error)
    else:
        raise AssertionError(f"{kind.__name__} was not raised")
    assert text in message, message


def varint(value):
    value &= 2**64 - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def entries(number, mapping):
    return b"".join(field(number, field(1, key) + field(2, mapping[key])) for key in mapping)


def api_object(name, namespace="", labels=None, spec=b"", status=b""):
    """Encode a Pod or a Node, whose UID is `uid-` and its name."""
    metadata = field(1, name) + field(3, namespace) + field(5, f"uid-{name}")
    return field(1, metadata + entries(11, labels or {})) + field(2, spec) + field(3, status)


class FakeHost:
    """Answers getters from its attributes, counts them, and records everything it is sent."""

    def __init__(self, config="", severity=0):
        self.text, self.threshold = config, severity
        self.pod = api_object("web-1", "default")
        self.target = api_object("victim", "default")
        self.node_name = "n1"
        self.nodes = {name: api_object(name, labels={"is": name}) for name in ("n1", "n2")}
        self.feasible, self.codes, self.scores, self.images = ["n1", "n2"], None, None, None
        self.waiting = {}
        self.fetched = Counter()
        self.sent = []

    def __getattr__(self, name):
        def call(*args):
            for value in args:  # What the bindings accept.
                assert type(value) in (str, int, list), value
                str(value).encode()
            if getter := _GETTERS.get(name):
                self.fetched[name] += 1
                return getter(self, *args)
            self.sent.append((name, *args))
            return None

        return call

    def got(self, name):
        return [call[1] if len(call) == 2 else call[1:] for call in self.sent if call[0] == name]


_GETTERS = {
    "config": lambda host: host.text.encode(),
    "severity": lambda host: host.threshold,
    "current_pod": lambda host: host.pod,
    "target_pod": lambda host: host.target,
    "current_node_name": lambda host: host.node_name.encode(),
    "node": lambda host, name: host.nodes.get(name, b""),
    "node_list": lambda host: b"".join(field(2, node) for node in host.nodes.values()),
    "filtered_node_list": lambda host: _json(host.feasible),
    "node_to_status_map": lambda host: _json(host.codes),
    "node_score_list": lambda host: _json(host.scores),
    "node_image_states": lambda host, name: _json(host.images),
    "get_waiting_pod": lambda host, uid: host.waiting.get(uid, b""),
    "reject_waiting_pod": lambda host, uid: host.waiting.pop(uid, None) is not None,
}


def _json(value):
    return json.dumps(value, separators=(",", ":")).encode()


class Started:
    """A started plugin. Calling an export on it returns the export's result."""

    def __init__(self, plugin_class, **settings):
        self.host = FakeHost(**settings)
        self._runtime = Runtime(plugin_class, self.host)
        self._context = contextvars.Context()
        self._context.run(_log.current.set, self._runtime.log)
        self.failure = self.start()
        self.host.fetched.clear()

    def __getattr__(self, export):
        return lambda: self._context.run(getattr(self._runtime, export))

    @property
    def reason(self):
        return self.host.got("set_status_reason")[-1]
