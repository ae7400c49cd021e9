"""The `view` interface of wit/world.wit, answered from the cluster store."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping

from kubesched._internal import ALL_HOOKS, NODES, Watch
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.cluster.wire import listed
from kubesched_scheduler.manifests import claimed_devices, to_manifest
from kubesched_scheduler.manifests.device_claims import claims_of
from kubesched_scheduler.manifests.device_objects import CLAIM, CLASS, TEMPLATE
from kubesched_scheduler.plugins._calls import Call, SdkHost
from kubesched_scheduler.plugins._kept import Kept

MEMBERS = "(the members of its group)"
"""Stands among the kinds that a hook has read, if it has called `handle.group_members`."""
USAGE = "(the usage of an account)"
"""Likewise for `handle.usage`."""
_RETRYING = {
    *(name for name, hook in ALL_HOOKS.items() if hook.phase in ("queue", "filter")),
    "evictable",
}
_ANNOTATING = ("reserve", "permit", "prebind")
_encode_amounts = json.JSONEncoder(default=str, sort_keys=True).encode


class ViewHost(SdkHost):
    """Shows a plugin only what it watches, though the store may hold more."""

    cluster: Store
    call: Call
    ledger: Callable[[str], Mapping[str, float]] | None = None
    """None unless the plugin has a `usage_half_life`."""
    earliest_retry: float | None = None

    def watch(self, watches: Iterable[Watch], kept: Kept) -> None:
        self._kept = kept
        self.kinds_read: set[str] = set()
        self._watches: dict[str, list[Watch]] = {}
        for watch in (*watches, NODES):
            self._watches.setdefault(watch.kind, []).append(watch)

    def node_version(self, name: str, /) -> bytes:
        return self.cluster.version(name)

    def node_pods(self, name: str, /) -> bytes:
        self._record("node_pods", name)
        return listed(pod.data for pod in self.cluster.pods_on(name))

    def node_requested(self, name: str, /) -> bytes:
        self._record("node_requested", name)
        return _encode_amounts(self.cluster.requested(name)).encode()

    def node_nominated(self, name: str, /) -> bytes:
        self._record("node_nominated", name)
        return listed(pod.data for pod in self.cluster.nominated(name))

    def pending_pods(self, unused: str, /) -> bytes:
        self._record("pending_pods")
        return listed(pod.data for pod in self.cluster.pending())

    def group_members(self, uid: str, /) -> bytes:
        self._record("group_members", uid)
        self._read(MEMBERS)
        return listed(pod.data for pod in self.cluster.fellow_members(uid))

    def devices(self, uid_and_key: str, /) -> bytes:
        self._record("devices", uid_and_key)
        uid, _, key = uid_and_key.partition(" ")
        call, cluster = self.call, self.cluster
        room = cluster.nominations.get(uid)  # Room may be kept for a pod that does not exist yet.
        known = cluster.pods.get(uid), cluster.objects("v1", "Pod").get(key), room and room.pod
        places = call.pod, call.target, *known
        pod = next((each for each in places if each and each.uid == uid), None)
        if pod is None:
            return b""
        self._read(CLASS)
        # A claim's spec never changes, so only a claim that is missing can change the answer.
        for claim in claims_of(cluster, pod.view, pod.namespace):
            self._read(TEMPLATE, *(() if claim.spec else (CLAIM,)))
        return json.dumps(claimed_devices(cluster, pod)).encode()

    def usage(self, account: str, /) -> bytes:
        self._record("usage", account)
        if self.ledger is None:
            return b""
        self._read(USAGE)
        if self.call.export in ("filter", "score"):
            self._kept.refreshes += 1  # Usage changes all the time, so no result may be kept.
        self.call.accounts_read |= {account}
        return json.dumps(dict(self.ledger(account))).encode()

    def retry_at(self, seconds: str, /) -> bytes:
        self._record("retry_at", seconds)
        call, moment = self.call, float(seconds)
        if call.export not in _RETRYING:
            return (
                b"handle.retry_at works only in the queue's hooks, pre_filter, filter and evictable"
            )
        if call.export == "filter":
            self._kept.refreshes += 1  # No verdict may outlast its moment.
        if call.retry_at is None or moment < call.retry_at:
            call.retry_at = moment
        if self.earliest_retry is None or moment < self.earliest_retry:
            self.earliest_retry = moment
        return b""

    def answer(self, value: str, /) -> bytes:
        self.call.answer = json.loads(value)
        return b""

    def kind_version(self, kind: str, /) -> bytes:
        if kind not in self.call.kinds_read:
            self._read(kind)
        return self.cluster.kind_version(self._api_version(kind), kind)

    def object_keys(self, kind: str, /) -> bytes:
        self._record("object_keys", kind)
        objects = self.cluster.objects(self._api_version(kind), kind).items()
        return json.dumps([key for key, each in objects if self._is_watched(each)]).encode()

    def get_object(self, kind_and_key: str, /) -> bytes:
        self._record("get_object", kind_and_key)
        kind, _, key = kind_and_key.partition("/")
        found = self.cluster.objects(self._api_version(kind), kind).get(key)
        if found is None or not self._is_watched(found):
            return b""
        if found.api_version == "v1" and kind in ("Pod", "Node"):
            return json.dumps(to_manifest(self.cluster.pods.get(found.uid, found))).encode()
        return found.data

    def waiting_pods(self, unused: str, /) -> bytes:
        self._record("waiting_pods")
        return listed(pod.data for pod in self.cluster.waiting.values())

    def allow_waiting_pod(self, uid: str, /) -> bytes:
        call = self._record("allow_waiting_pod", uid)
        return b"1" if self.cluster.allow_waiting(uid, call.plugin) else b""

    def annotate(self, request: str, /) -> bytes:
        self._record("annotate", request)
        call, (uid, annotations) = self.call, json.loads(request)
        if call.export not in _ANNOTATING:
            return b"handle.annotate works only in reserve, permit and pre_bind"
        if call.pod is None or call.pod.uid != uid:
            return b"handle.annotate takes only the pod that the hook was given"
        call.annotations = {**(call.annotations or {}), **annotations}
        return b""

    def reuse_scores(self, key: str, /) -> bytes:
        self._record("reuse_scores", key)
        digest = hashlib.sha256(f"{self.call.export} {key}".encode()).digest()
        if self.call.export == "prefilter":
            self._kept.key = digest
        elif self.call.export == "prescore":
            self.call.score_key = digest
        else:
            return b"handle.reuse_scores works only in pre_score, and reuse_results in pre_filter"
        return b""

    def node_image_states(self, name: str, /) -> bytes:
        self._kept.reads_images = True
        return super().node_image_states(name)

    def _read(self, *kinds: str) -> None:
        self.call.kinds_read = self.call.kinds_read.union(kinds)
        self.kinds_read.update(kinds)

    def _api_version(self, kind: str) -> str:
        return self._watches[kind][0].api_version

    def _is_watched(self, found: ApiObject) -> bool:
        return any(each.namespace in (None, found.namespace) for each in self._watches[found.kind])
