"""An API server in a thread, on loopback, for what a real one cannot be made to do on demand."""

import json
import threading
import time
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from urllib.parse import parse_qsl, urlsplit

from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cluster.wire import spliced
from kubesched_scheduler.manifests.checking import Checker
from kubesched_scheduler.manifests.objects import check_object, encoded
from kubesched_scheduler.stock import NEWEST

KINDS = {"nodes": "Node", "pods": "Pod", "configmaps": "ConfigMap", "elasticquotas": "ElasticQuota"}
_PROTOBUF = ("Node", "Pod")


def encode(kind, manifest):
    return encoded(check_object(Checker(defaults=False), manifest, kind, ())).data


def _message(**fields):
    """Each keyword is `f` and a field's number."""
    return b"".join(spliced(b"", int(key[1:]), value) for key, value in fields.items())


def _wrapped(data):
    return b"k8s\0" + _message(f2=data)


def frame(kind, change, data):
    if kind not in _PROTOBUF:
        return b'{"type":"%b","object":%b}\n' % (change.encode(), data)
    event = _message(f1=change.encode(), f2=_message(f1=_wrapped(data)))
    return len(event).to_bytes(4) + event


class MockApi(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.token = "first"
        self.objects = defaultdict(dict)
        """By kind and name, the bytes of each."""
        self.pods = {}
        self.writes = []
        """The last part of the path, and the body, of each POST, PATCH and DELETE."""
        self.answers = {}
        """By the last part of a path, a status and message to give instead."""
        self.hiccups = defaultdict(list)
        """By the last part of a path, the status and Retry-After of its next few answers."""
        self.claims = {}
        """By name, the annotations of each PersistentVolumeClaim."""
        self.leases = {}
        """By name, the spec of each Lease."""
        self.own_pod = None
        """The name of the pod that the token is bound to."""
        self.version_of_kubernetes = f"v{NEWEST}.0"
        self.unwatchable = set()
        self.lose_bind_answers = False
        self.changed = threading.Condition()
        self.version = self.oldest = 1
        self.history = []
        self.epoch = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.disconnect()
        self.shutdown()
        self.server_close()

    def kubeconfig(self, folder):
        (folder / "token").write_text(self.token)
        config = {
            "clusters": [
                {"name": "m", "cluster": {"server": f"http://127.0.0.1:{self.server_port}"}}
            ],
            "users": [{"name": "m", "user": {"tokenFile": str(folder / "token")}}],
            "contexts": [{"name": "m", "context": {"cluster": "m", "user": "m"}}],
            "current-context": "m",
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        return f"--kubeconfig={folder / 'kubeconfig'}"

    def put(self, kind, manifest, change="MODIFIED"):
        with self.changed:
            manifest["metadata"]["resourceVersion"] = str(self.version + 1)
            name = manifest["metadata"]["name"]
            if kind == "Pod":
                self.pods[name] = manifest
            if kind not in _PROTOBUF:
                data = ApiObject.plain({"apiVersion": "v1", "kind": kind} | manifest).data
            else:
                data = encode(kind, manifest)
            self.objects[kind][name] = data
            if change == "DELETED":
                del self.objects[kind][name]
            self.send(kind, change, data)

    def page(self, kind, start, end):
        """Return some of a list, and whether there is more."""
        return list(islice(self.objects[kind].values(), start, end)), end < len(self.objects[kind])

    def send(self, kind, change, data):
        with self.changed:
            self.version += 1
            self.history.append((kind, frame(kind, change, data)))
            self.changed.notify_all()

    def delete(self, kind, manifest):
        self.put(kind, manifest, "DELETED")

    def compact(self):
        """Forget the history, so that a watch which lacks some of it gets 410."""
        with self.changed:
            self.oldest, self.history = self.version, []

    def disconnect(self):
        with self.changed:
            self.epoch += 1
            self.changed.notify_all()

    def written(self, resource):
        return [body for last, body in self.writes if last == resource]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _answer(self, status, body=b"{}", retry_after=None):
        self.send_response(status)
        if retry_after is not None:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def _handle(self):
        api, url = self.server, urlsplit(self.path)
        *_, before, last = url.path.split("/")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Authorization"] != f"Bearer {api.token}":
            self._answer(401, {"message": "Unauthorized"})
        elif refusal := api.answers.get(last):
            self._answer(refusal[0], {"message": refusal[1]})
        elif api.hiccups[last]:
            status, retry_after = api.hiccups[last].pop(0)
            self._answer(status, {"message": "not now"}, retry_after)
        elif last == "selfsubjectaccessreviews":
            self._answer(201, {"status": {"allowed": False}})
        elif last == "selfsubjectreviews":
            extra = {"authentication.kubernetes.io/pod-name": [api.own_pod]} if api.own_pod else {}
            self._answer(201, {"status": {"userInfo": {"extra": extra}}})
        elif self.command != "GET":
            self._write(before, last, json.loads(body))
        elif last in ("v1", "v1alpha1"):
            served = [{"name": n, "kind": k, "namespaced": k != "Node"} for n, k in KINDS.items()]
            for each in served:
                each["verbs"] = ["get"] if each["kind"] in api.unwatchable else ["list", "watch"]
            self._answer(200, {"resources": served})
        elif last == "pods" and "Pending" in url.query:
            pending = [pod for pod in api.pods.values() if not pod.get("spec", {}).get("nodeName")]
            self._answer(200, {"metadata": {}, "items": pending})
        elif last in api.leases:
            self._answer(200, {"spec": api.leases[last]})
        elif last == "version":
            self._answer(200, {"gitVersion": api.version_of_kubernetes})
        elif last in api.claims:
            self._answer(200, {"metadata": {"annotations": api.claims[last]}})
        elif last in KINDS:
            query = dict(parse_qsl(url.query))
            with suppress(ConnectionError):
                (self._watch if "watch" in query else self._list)(KINDS[last], query)
        else:
            self._answer(*((200, api.pods[last]) if last in api.pods else (404,)))

    do_GET = do_POST = do_PATCH = do_DELETE = _handle

    def _write(self, name, resource, body):
        api = self.server
        api.writes.append((resource, body))
        if resource == "binding":
            api.put("Pod", api.pods[name] | {"spec": {"nodeName": body["target"]["name"]}})
        if not (resource == "binding" and api.lose_bind_answers):
            self._answer(201)

    def _list(self, kind, query):
        api, start = self.server, int(query.get("continue", 0))
        end = start + int(query["limit"])
        with api.changed:
            items, more = api.page(kind, start, end)
            version, rest = str(api.version), str(end) if more else ""
        if kind not in _PROTOBUF:
            metadata = {"resourceVersion": version, "continue": rest}
            self._answer(200, {"metadata": metadata, "items": [*map(json.loads, items)]})
        else:
            metadata = _message(f1=_message(f2=version.encode(), f3=rest.encode()))
            self._answer(200, _wrapped(spliced(metadata, 2, *items)))

    def _watch(self, kind, query):
        api, version = self.server, int(query["resourceVersion"])
        epoch, end = api.epoch, time.monotonic() + float(query["timeoutSeconds"])
        self._answer(200, b"")
        while True:
            with api.changed:
                while version == api.version and epoch == api.epoch:
                    if not api.changed.wait(end - time.monotonic()):
                        return
                if epoch != api.epoch:
                    return
                if version < api.oldest:
                    break
                new, version = api.history[version - api.oldest :], api.version
            self.wfile.write(b"".join(each for its, each in new if its == kind))
        gone = b'{"message":"too old"}' if kind not in _PROTOBUF else _message(f3=b"too old")
        self.wfile.write(frame(kind, "ERROR", gone))
