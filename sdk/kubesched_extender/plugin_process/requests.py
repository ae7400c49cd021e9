"""Turns a request's pod and nodes into what a guest receives, and each node only once."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import msgspec
from msgspec import Raw

from kubesched_extender.shared import log
from kubesched_extender.shared.protocol import Args, Outcome, RequestFailed
from kubesched_extender.shared.recent import Recent
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests.checking import Checker
from kubesched_scheduler.manifests.limits import MAX_DEPTH, TOO_DEEP, too_deep
from kubesched_scheduler.manifests.objects import Kind, check_object, encoded
from kubesched_scheduler.manifests.problems import FieldError, FieldPath, format_path, quote

CACHED_NODES = 10_000
"""Twice the largest cluster that Kubernetes supports."""
CACHED_BYTES = 128 * 2**20


class _Metadata(msgspec.Struct, frozen=True, rename="camel"):
    name: str | None = None
    uid: str | None = None
    resource_version: str | None = None


class _Header(msgspec.Struct):
    metadata: _Metadata = _Metadata()


_read_header = msgspec.json.Decoder(_Header).decode


class Request(NamedTuple):
    pod: ApiObject
    nodes: dict[str, ApiObject]
    raw_nodes: dict[str, Raw]
    cached: int
    """How many of the nodes needed no encoding."""


class Reader:
    """Keeps the last version of each node, within the bounds above, for the process's life."""

    def __init__(self, max_nodes: int = CACHED_NODES, max_bytes: int = CACHED_BYTES) -> None:
        self._cache: Recent[tuple[str, str], tuple[str, ApiObject]] = Recent(max_nodes, max_bytes)

    def read(self, args: Args) -> Request:
        nodes: dict[str, ApiObject] = {}
        raw_nodes: dict[str, Raw] = {}
        cached = 0
        with _blaming_the_request():
            pod = _encode(args.pod, "Pod", ("Pod",))
            for index, raw in enumerate(args.nodes):
                path = ("Nodes", "items", index)
                node, found = self._node(raw, path)
                if not node.name or node.name in nodes:
                    problem = f"{quote(node.name)} is used twice" if node.name else "missing"
                    raise FieldError(
                        (*path, "metadata", "name"), f"{problem}: give each node its own name"
                    )
                nodes[node.name], raw_nodes[node.name] = node, raw
                cached += found
        return Request(pod, nodes, raw_nodes, cached)

    def _node(self, raw: Raw, path: FieldPath) -> tuple[ApiObject, bool]:
        try:
            metadata = _read_header(raw).metadata
        except (msgspec.DecodeError, UnicodeDecodeError):
            metadata = _Metadata()  # Encoding it says what is wrong, and where.
        if not (metadata.name and metadata.uid and metadata.resource_version):
            return _encode(raw, "Node", path), False
        # The name is in the key because renamed copies of one saved node keep its uid.
        key = metadata.name, metadata.uid
        entry = self._cache.get(key)
        if entry and entry[0] == metadata.resource_version:
            return entry[1], True
        node = _encode(raw, "Node", path)
        self._cache.put(key, (metadata.resource_version, node), len(node.data))
        return node, False


def read_pod(raw: bytes) -> ApiObject:
    with _blaming_the_request():
        return _encode(Raw(raw), "Pod", ("Pod",))


@contextmanager
def _blaming_the_request() -> Iterator[None]:
    try:
        yield
    except FieldError as error:
        raise RequestFailed(Outcome.UNUSABLE, f"{format_path(error.path)}: {error}") from error
    except RecursionError:
        raise RequestFailed(Outcome.MALFORMED, TOO_DEEP) from None


def _encode(raw: Raw, kind: Kind, path: FieldPath) -> ApiObject:
    try:
        value = msgspec.json.decode(raw)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RequestFailed(Outcome.MALFORMED, f"{format_path(path)}: {error}") from error
    if too_deep(value, MAX_DEPTH - len(path)):
        raise RequestFailed(Outcome.MALFORMED, f"{format_path(path)}: {TOO_DEEP}")
    # The API server has already filled in the defaults.
    checker = Checker(defaults=False)
    checked = check_object(checker, value, kind, path)
    for message, key in {(field.message, str(field.path[-1])) for field in checker.unknown}:
        log.warn_once(
            f"this kubesched has no field {quote(key)} in {message}: plugins cannot see it"
        )
    return encoded(checked)
