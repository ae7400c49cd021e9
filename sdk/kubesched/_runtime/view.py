"""The cluster as a plugin with `watches` sees it: the `view` interface of wit/world.wit.

The host numbers each state of a node with its pods, and of each kind. What is decoded from one is
kept until the number changes.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from types import MappingProxyType
from typing import Any, Protocol, TypeVar

from kubesched._objects.frozen import frozen_json
from kubesched._objects.message import BYTES, Message, message, repeated
from kubesched._objects.quantity import Quantity
from kubesched._objects.types import Node, ObjectMeta, Pod
from kubesched._runtime.host import encodable
from kubesched._runtime.watches import NODES, PODS, Watch, declaration

T = TypeVar("T")

_NAME = "[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_LABEL = "[A-Za-z0-9](?:[-A-Za-z0-9]*[A-Za-z0-9])?"
_ANNOTATION_KEY = rf"(?:(?=[^/]{{1,253}}/){_LABEL}(?:\.{_LABEL})*/)?{_NAME}"
_ANNOTATION_BYTES = 256 * 2**10
_MOST_NODES = 10_000
"""Twice the largest cluster that Kubernetes supports."""
_POD_CACHE_BYTES = 32 * 2**20
"""Room for 4,000 typical pods. When it is full, all are dropped."""
_DECODED_BYTES = 4096
"""About what the fields that a policy reads add to a pod's own bytes."""
_NONE = Quantity(0)
_NEEDS_HALF_LIFE = (
    "handle.usage needs a history; give the plugin's class a line such as"
    " `usage_half_life = timedelta(days=7)`"
)


class ViewHost(Protocol):
    def node_version(self, name: str, /) -> bytes: ...
    def node_pods(self, name: str, /) -> bytes: ...
    def node_requested(self, name: str, /) -> bytes: ...
    def node_nominated(self, name: str, /) -> bytes: ...
    def pending_pods(self, unused: str, /) -> bytes: ...
    def group_members(self, uid: str, /) -> bytes: ...
    def devices(self, uid_and_key: str, /) -> bytes: ...
    def usage(self, account: str, /) -> bytes: ...
    def retry_at(self, seconds: str, /) -> bytes: ...
    def answer(self, value: str, /) -> bytes: ...
    def kind_version(self, kind: str, /) -> bytes: ...
    def object_keys(self, kind: str, /) -> bytes: ...
    def get_object(self, kind_and_key: str, /) -> bytes: ...
    def waiting_pods(self, unused: str, /) -> bytes: ...
    def allow_waiting_pod(self, uid: str, /) -> bytes: ...
    def annotate(self, request: str, /) -> bytes: ...
    def reuse_scores(self, key: str, /) -> bytes: ...


@message
class ItemList(Message):
    """A NodeList or a PodList."""

    items: tuple[bytes, ...] = repeated(2, BYTES)


class _Amounts(dict[str, Quantity]):
    def __missing__(self, name: str) -> Quantity:
        return _NONE


class _Numbers(dict[str, Any]):
    def __missing__(self, name: str) -> int:
        return 0


class Objects(Mapping[str, Any]):
    """The watched objects of one kind. It follows the cluster, so a plugin may keep it."""

    def __init__(self, host: ViewHost, kind: str, check: Callable[[], None]) -> None:
        self._host, self._kind, self._check = host, kind, check
        self._version: bytes | None = None
        self._keys: dict[str, None] | None = None
        self._read: dict[str, Any] = {}

    def __getitem__(self, key: str) -> Any:
        self._follow()
        if key not in self._read:
            data = isinstance(key, str) and self._host.get_object(f"{self._kind}/{encodable(key)}")
            if not data:
                raise KeyError(key)
            self._read[key] = frozen_json(data)
        return self._read[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.listed())

    def __len__(self) -> int:
        return len(self.listed())

    def __repr__(self) -> str:
        return f"handle.objects({self._kind!r})"

    def listed(self) -> Mapping[str, None]:
        self._follow()
        if self._keys is None:
            self._keys = dict.fromkeys(json.loads(self._host.object_keys(self._kind)))
        return self._keys

    def _follow(self) -> None:
        self._check()
        if (version := self._host.kind_version(self._kind)) != self._version:
            self._version, self._keys, self._read = version, None, {}


class View:
    """Without `watches`, each use raises an error that shows the line to add."""

    def __init__(
        self, host: Any, watches: tuple[Watch, ...] = (), in_hook: Callable[[], bool] = bool
    ) -> None:
        self.watches = watches
        self.normalizes = False
        """Whether the plugin has `normalize_score`."""
        self._host: ViewHost = host
        self._in_hook = in_hook
        kinds = {watch.kind for watch in (*watches, NODES)} if watches else ()
        self._objects = {kind: Objects(host, kind, self._require_hook) for kind in kinds}
        self._memos: dict[str, tuple[bytes, dict[object, Any]]] = {}
        self._most_memos = 0
        self._nodes: dict[str, Node] = {}
        self._on_node: dict[str, tuple[bytes, tuple[Pod, ...]]] = {}
        self._decoded: dict[bytes, Pod] = {}
        self._room = _POD_CACHE_BYTES
        self._pending: tuple[bytes | None, Mapping[str, Pod]] = None, {}
        self.image_reads = 0
        """Grows each time that a node's `image_states` are fetched."""

    def memo(self, name: str) -> dict[object, Any]:
        """Return a dict that lasts until the node or its pods change."""
        found = self._memos.get(name)
        if found is not None and found[0] == self._host.node_version(name):
            return found[1]
        self._require("node_info.cached", None if self.watches else NODES)
        if len(self._memos) > self._most_memos:
            present = self.node_names()
            self._memos = {key: each for key, each in self._memos.items() if key in present}
            self._most_memos = 2 * len(present)
        found = self._memos[name] = self._host.node_version(name), {}
        return found[1]

    def node(self, name: str, data: bytes) -> Node:
        """Return a view of a node's bytes, with the fields that earlier cycles have decoded.

        Only a native host gives the same bytes object again for a node that has not changed.
        """
        node = self._nodes.get(name)
        if node is None or node._data is not data:
            if len(self._nodes) >= _MOST_NODES:
                self._nodes.clear()
            node = self._nodes[name] = Node(data)
        return node

    def compute(self, memo: dict[object, Any], function: Callable[[Any], T], info: object) -> T:
        """Return `function(info)` for a node's memo that lacks the value, and keep it there.

        Image states count the nodes that have each image. A value computed from them is therefore
        kept under another key, and only until any node changes.
        """
        nodes, reads = self._host.kind_version(NODES.kind), self.image_reads
        value: T
        kept_for, value = memo.get((function,), (None, None))
        if kept_for == nodes:
            self.image_reads += 1  # A cached function that calls this one depends on them too.
            return value
        value = function(info)
        if self.image_reads == reads:
            memo[function] = value
        else:
            memo[function,] = nodes, value
        return value

    def node_names(self) -> Mapping[str, None]:
        return self._objects[NODES.kind].listed()

    def pods(self, name: str) -> tuple[Pod, ...]:
        found = self._on_node.get(name)
        if found is None or found[0] != self._host.node_version(name):
            self._require("node_info.pods", PODS)
            pods = self._pods_in(self._host.node_pods(name))
            self._room -= 0 if found else _DECODED_BYTES
            found = self._on_node[name] = self._host.node_version(name), pods
        return found[1]

    def _pods_in(self, pod_list: bytes) -> tuple[Pod, ...]:
        """Give each version of a pod as one object, which keeps what has been decoded from it."""
        if self._room < 0:
            self._on_node, self._decoded, self._room = {}, {}, _POD_CACHE_BYTES
        decoded, items = self._decoded, ItemList(pod_list).items
        for data in items:
            if data not in decoded:
                decoded[data] = Pod(data)
                self._room -= len(data) + _DECODED_BYTES
        return tuple(map(decoded.__getitem__, items))

    def _by_uid(self, pod_list: bytes) -> Mapping[str, Pod]:
        return MappingProxyType({pod.metadata.uid: pod for pod in self._pods_in(pod_list)})

    def nominated(self, name: str) -> tuple[Pod, ...]:
        self._require("node_info.nominated_pods", PODS)
        return self._pods_in(self._host.node_nominated(name))

    def pending_pods(self) -> Mapping[str, Pod]:
        self._require("handle.pending_pods", PODS)
        self._require_hook()
        if (version := self._host.kind_version(PODS.kind)) != self._pending[0]:
            self._pending = version, self._by_uid(self._host.pending_pods(""))
        return self._pending[1]

    def group_members(self, pod: Pod) -> tuple[Pod, ...]:
        uid = self._identity("handle.group_members", pod).uid
        return pod, *self._pods_in(self._host.group_members(uid))

    def devices(self, pod: Pod) -> Mapping[str, int]:
        who = self._identity("handle.devices", pod)
        if pod.spec.resource_claims:
            pod.metadata.namespace  # noqa: B018 - The answer follows from these two fields.
        if not (found := self._host.devices(f"{who.uid} {who.namespace}/{who.name}")):
            raise LookupError(f"handle.devices got the pod {who.name}, which has left the cluster")
        return MappingProxyType(_Numbers(json.loads(found)))

    def usage(self, account: str) -> Mapping[str, float]:
        self._require("handle.usage", PODS)
        self._require_hook()
        if not (found := self._host.usage(account)):
            raise RuntimeError(_NEEDS_HALF_LIFE)
        return MappingProxyType(_Numbers(json.loads(found)))

    def retry_at(self, moment: datetime) -> None:
        self._require_any("handle.retry_at")
        if not isinstance(moment, datetime):
            raise TypeError(
                f"handle.retry_at takes a datetime, not {type(moment).__name__}; write it as in"
                " datetime.now(UTC) + timedelta(minutes=5)"
            )
        if moment.utcoffset() is None:
            raise ValueError(
                f"handle.retry_at got {moment}, which has no time zone; start from"
                " datetime.now(UTC), or from a time in an object"
            )
        if refusal := self._host.retry_at(repr(moment.timestamp())):
            raise RuntimeError(refusal.decode())

    def requested(self, name: str) -> Mapping[str, Quantity]:
        self._require("node_info.requested", PODS)
        memo = self.memo(name)
        if _Amounts not in memo:
            amounts = json.loads(self._host.node_requested(name)).items()
            memo[_Amounts] = MappingProxyType(_Amounts({k: Quantity(v) for k, v in amounts}))
        requested: Mapping[str, Quantity] = memo[_Amounts]
        return requested

    def objects(self, kind: str) -> Objects:
        if kind not in self._objects:
            for meant in self._objects:
                if kind.lower().startswith(meant.lower()[:-1]) and not kind[0].isupper():
                    raise ValueError(
                        f'handle.objects takes a kind, as a manifest has it: "{meant}"'
                    )
            version = "v1" if kind in _CORE_KINDS.split() else "GROUP/VERSION"
            self._require(f'handle.objects("{kind}")', Watch(version, kind))
        return self._objects[kind]

    def waiting_pods(self) -> Mapping[str, Pod]:
        self._require_any("handle.waiting_pods")
        return self._by_uid(self._host.waiting_pods(""))

    def allow_waiting_pod(self, uid: str) -> bool:
        self._require_any("handle.allow_waiting_pod")
        return bool(self._host.allow_waiting_pod(uid))

    def annotate(self, pod: Pod, annotations: Mapping[str, str]) -> None:
        self._require_any("handle.annotate")
        if not isinstance(pod, Pod) or not isinstance(annotations, Mapping):
            raise TypeError('write handle.annotate(pod, {"example.com/name": "value"})')
        for key, value in annotations.items():
            if not isinstance(key, str) or not re.fullmatch(_ANNOTATION_KEY, key):
                raise ValueError(f"{key!r:.100} is not an annotation's key, as example.com/name is")
            if not isinstance(value, str):
                raise TypeError(f"the annotation {key} is a str, not {type(value).__name__}")
        merged = {**pod.metadata.annotations, **annotations}
        if sum(len(f"{key}{value}".encode()) for key, value in merged.items()) > _ANNOTATION_BYTES:
            raise ValueError("a pod's annotations hold at most 256 KiB in all")
        if refusal := self._host.annotate(json.dumps([pod.metadata.uid, dict(annotations)])):
            raise RuntimeError(refusal.decode())

    def reuse_scores(self, key: str, use: str = "handle.reuse_scores") -> None:
        """Send the key of either method. The host tells them apart by the hook that is running."""
        self._require_any(use)
        if self.normalizes:
            raise RuntimeError(
                f"{use} does not go with normalize_score, which makes each score depend on the"
                " others; remove one of them"
            )
        if refusal := self._host.reuse_scores(key):
            raise RuntimeError(refusal.decode())

    def _identity(self, use: str, pod: Pod) -> ObjectMeta:
        self._require(use, PODS)
        self._require_hook()
        if not isinstance(pod, Pod):
            raise TypeError(f"{use} takes a pod, not {type(pod).__name__}")
        # By way of a copy, so that the plugin does not count as having read the pod's UID.
        return Pod(pod._data).metadata

    def _require(self, use: str, watch: Watch | None) -> None:
        if watch and watch not in self.watches:
            line = declaration((*self.watches, watch))
            serve = "" if self.watches else ", and in a cluster `kubesched serve`"
            raise RuntimeError(
                f"{use} needs a watch{serve}; give the plugin's class the line `{line}`"
            )

    def _require_any(self, use: str) -> None:
        self._require(use, None if self.watches else PODS)
        self._require_hook()

    def _require_hook(self) -> None:
        if not self._in_hook():
            raise RuntimeError(
                "the cluster can be read only in a hook, and not in the constructor, in refresh or"
                " on another thread"
            )


_CORE_KINDS = (
    "ConfigMap Endpoints LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod"
    " ResourceQuota Secret Service ServiceAccount"
)
