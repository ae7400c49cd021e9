"""Watches every pod of a control plane, and finishes deletions as a kubelet would."""

import contextlib
import threading
import time

from support.cluster import ApiError, node_of
from support.extender import until


class Witness:
    """A terminating pod leaves after `linger` seconds, or if that is None, at `let_leave`."""

    def __init__(self, cluster, linger=0.0):
        self.linger = linger
        self.pods = {}
        """The pods that exist, by name."""
        self.bound, self.evicted, self.left = {}, {}, {}
        """When each of those things happened to a pod, by name, in order."""
        self._cluster, self._over = cluster, threading.Event()
        self._first_version = cluster.request("GET", "/api/v1/pods")["metadata"]["resourceVersion"]
        self._threads = [threading.Thread(target=each) for each in (self._watch, self._reap)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        for thread in self._threads:
            thread.join()

    def running(self, prefix=""):
        return sorted(
            name
            for name, pod in list(self.pods.items())
            if name.startswith(prefix) and node_of(pod) and name not in self.evicted
        )

    def wait_for(self, prefix, count):
        until(lambda: len(self.running(prefix)) >= count)

    def let_leave(self):
        self.linger = 0.0

    def _watch(self):
        version = self._first_version
        while not self._over.is_set():
            path = f"/api/v1/pods?watch=1&timeoutSeconds=1&resourceVersion={version}"
            for event in self._cluster.watch(path):
                metadata, now = event["object"]["metadata"], time.monotonic()
                name, version = metadata["name"], metadata["resourceVersion"]
                if node_of(event["object"]):
                    self.bound.setdefault(name, now)
                if event["type"] == "DELETED":
                    self.pods.pop(name, None)
                    self.left[name] = now
                else:
                    self.pods[name] = event["object"]
                conditions = event["object"]["status"].get("conditions", ())
                marked = any(each["type"] == "DisruptionTarget" for each in conditions)
                if marked and "deletionTimestamp" in metadata:
                    self.evicted.setdefault(name, now)

    def _reap(self):
        while not self._over.wait(0.05):
            for name, since in list(self.evicted.items()):
                due = self.linger is not None and time.monotonic() >= since + self.linger
                if due and (pod := self.pods.get(name)):
                    path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{name}"
                    with contextlib.suppress(ApiError):
                        self._cluster.request("DELETE", f"{path}?gracePeriodSeconds=0")
