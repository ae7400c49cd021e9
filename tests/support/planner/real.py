"""`kubesched serve` and the real scheduler acting on a world, which mirrors a control plane.

A plan cannot be seen from outside, so of rules 2, 5 and 7 this checks only who may evict whom.
"""

import queue
import re
import threading
import time
from contextlib import ExitStack, suppress
from datetime import datetime

import psutil
import yaml

from support import served
from support.cluster import ApiError
from support.extender import until
from support.planner import policies
from support.planner.executor import Executor
from support.planner.rules import Violation
from support.planner.served import AVOIDED
from support.planner.world import Budget, Node, Pod, Quota

_LONGEST_GRACE, _LONGEST_WAIT, _TICK = 2, 1, 0.1
_PATHS = {
    Pod: "/api/v1/namespaces/{namespace}/pods",
    Node: "/api/v1/nodes",
    Budget: "/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets",
    Quota: "/apis/scheduling.x-k8s.io/v1alpha1/namespaces/{namespace}/elasticquotas",
}
_PLUGIN = """
import runpy

class Plugin(runpy.run_path({file!r})[{name!r}]):
    pass
"""


class Real(Executor):
    CALM, LONGEST_REST = 1.5, 600
    patience = 90
    """For how many seconds a violation at rest must last, since the machine may only be slow."""

    def __init__(self, world, policy, cluster, folder):
        super().__init__(world, policy)
        self.cluster, self._stack = cluster, ExitStack()
        self.longest_recovery = 0
        """The most seconds for which a violation at rest has lasted, and then ended."""
        self._rig = served.Rig(cluster, folder, self._stack)
        self._source = folder / f"{policy.__name__.lower()}.py"
        self._source.write_text(_PLUGIN.format(file=policies.__file__, name=policy.__name__))
        self._sent, self._known, self._events = {}, {}, queue.SimpleQueue()
        self._missed = self._patient_until = self._log_read = 0
        world.now = world.acted = time.time()

    def __enter__(self):
        with self._stack:
            _prepare(self.cluster)
            self._stack.callback(self._clear)
            self._follow_pods()
            self._rig.serve(self._source)
            self._config = self._rig.config(self._source)
            self._rig.schedule_with(self._config, verbosity=0)
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        with self._stack:
            self._rig.server.kill()
            self._rig.scheduler.kill()

    @property
    def missed_wakeups(self):
        samples = self._rig.server.samples()
        found = (x.value for x in samples if re.search("missed_wakeups(_total)?$", x.name))
        return self._missed + sum(found)

    def reason(self, pod):
        return pod.message

    # Faults

    def kill(self, down_for=0, after_writes=0):
        """The server is killed wherever it is, a moment after the last change."""
        self._missed = self.missed_wakeups
        time.sleep(after_writes * 0.02)
        self._interrupt(self._rig.server.kill)
        self._log_read = 0
        self.wait(down_for)
        self._rig.serve(self._source)

    def replace_plugins_process(self):
        with suppress(ValueError, psutil.NoSuchProcess):  # It is being replaced already.
            self._interrupt(self._rig.server.kill_plugin)

    def restart_scheduler(self):
        self._interrupt(self._rig.scheduler.kill)
        self._rig.schedule_with(self._config, verbosity=0)

    def _interrupt(self, end):
        """A group may be left partly bound, and a promise may be lost."""
        self.world.damaged.update(pod.group for pod in self.world.pods.values() if pod.pending)
        self._patient_until = time.time() + AVOIDED
        end()

    # Time

    def settle(self):
        """Exchange changes with the API server. The planner acts in its own time."""
        world = self.world
        world.now = time.time()
        self._push()
        while not self._events.empty():
            self._hear(self._events.get())
        for pod in [x for x in world.pods.values() if x.leaves and x.leaves <= world.now]:
            world.depart(pod)
        self._push()

    def wait(self, seconds):
        end = time.time() + min(seconds, _LONGEST_WAIT)
        while time.time() < end:
            time.sleep(_TICK)
            self.settle()

    def rest(self, most_evictions=None):
        self.world.acted = time.time()
        super().rest(most_evictions or 60 + 3 * len(self.world.pods))

    def confirmed(self, check):
        began, log = time.time(), self._rig.server.log()
        unread, self._log_read = log[self._log_read :], len(log)
        if (at := unread.find("Traceback (most recent")) >= 0:
            return [Violation(0, unread[at : at + 6000])]
        since = {}
        while found := check():
            # Each finding gets its own time: a long chain of evictions shows one after another.
            since = {each: since.get(each, time.time()) for each in found}
            oldest = min(*since.values(), began + 3 * self.patience)
            if time.time() > max(oldest, self._patient_until) + self.patience:
                return found
            self.rest()
        self.longest_recovery = max(self.longest_recovery, time.time() - began)
        return []

    # From the API server

    def _follow_pods(self):
        over = threading.Event()
        version = self.cluster.request("GET", "/api/v1/pods")["metadata"]["resourceVersion"]

        def follow(version):
            query = "watch=1&timeoutSeconds=2&allowWatchBookmarks=true&resourceVersion="
            try:
                while not over.is_set():
                    for event in self.cluster.watch(f"/api/v1/pods?{query}{version}"):
                        version = event["object"]["metadata"]["resourceVersion"]
                        self._events.put(event)
            except Exception as error:
                self._events.put(error)

        thread = threading.Thread(target=follow, args=[version])
        thread.start()
        self._stack.callback(thread.join)
        self._stack.callback(over.set)

    def _hear(self, event):
        if isinstance(event, Exception):
            raise event
        world, seen = self.world, event["object"]
        pod = world.pods.get(seen["metadata"].get("name"))
        if pod is None:
            return
        pod.conditions = {each["type"]: each for each in seen["status"].get("conditions", ())}
        if (node := seen["spec"].get("nodeName")) and pod.pending:
            world.bind(pod, node)
            pod.started = 0  # No kubelet reports it.
            if node not in world.nodes:  # As the garbage collector does.
                world.damaged.add(pod.group)
                world.remove(pod)
                return
        if "deletionTimestamp" in seen["metadata"] and not pod.leaves:
            message = pod.conditions.get("DisruptionTarget", {}).get("message", "")
            named = re.search(r"preempted by \w+/([\w.-]+\w)", message)
            world.evict(pod, named and self._known.get(named[1]))

    # To the API server

    def _push(self):
        changes, self.world.changes = self.world.changes, {}
        for thing, exists in changes.items():
            if isinstance(thing, Pod):
                thing.grace = min(thing.grace, _LONGEST_GRACE)
            new, old = thing.manifest(), self._sent.pop(thing, None)
            folder = _PATHS[type(thing)].format(**new["metadata"])
            path = f"{folder}/{new['metadata']['name']}"
            if exists:
                self._sent[thing] = new
            try:
                if old is None and exists:
                    self._create(thing, folder, new)
                elif old and not exists:
                    self.cluster.request("DELETE", f"{path}?gracePeriodSeconds=0")
                elif old:
                    (self._update_pod if isinstance(thing, Pod) else self._update)(path, old, new)
            except ApiError as error:
                # The API server removes at once a victim that has finished, or has no node.
                if error.code != 404 or old is None:
                    raise

    def _create(self, thing, folder, manifest):
        if not isinstance(thing, Pod):
            self.cluster.request("POST", folder, manifest)
            return
        metadata = {key: manifest["metadata"][key] for key in ("name", "labels")}
        spec = manifest["spec"] | {"priorityClassName": _class_of(thing.priority, thing.never)}
        made = self.cluster.request("POST", folder, {"metadata": metadata, "spec": spec})
        thing.created = datetime.fromisoformat(made["metadata"]["creationTimestamp"]).timestamp()
        self._known[thing.name] = thing

    def _update(self, path, old, new):
        for part, suffix in ("metadata", ""), ("spec", ""), ("status", "/status"):
            if new.get(part) != old.get(part):
                self.cluster.request("PATCH", path + suffix, {part: new[part]})

    def _update_pod(self, path, old, new):
        def changed(part, key):
            return new[part].get(key) != old[part].get(key)

        if changed("metadata", "labels"):
            labels = dict.fromkeys(old["metadata"]["labels"]) | new["metadata"]["labels"]
            self.cluster.request("PATCH", path, {"metadata": {"labels": labels}})
        if changed("status", "containerStatuses") or new["status"]["phase"] == "Succeeded":
            status = {key: new["status"].get(key) for key in ("phase", "containerStatuses")}
            self.cluster.request("PATCH", f"{path}/status", {"status": status})
        if changed("spec", "containers"):
            spec = {"containers": new["spec"]["containers"]}
            self.cluster.request("PATCH", f"{path}/resize", {"spec": spec})
        if changed("metadata", "deletionTimestamp"):
            self.cluster.request("DELETE", path)

    def _clear(self):
        for team in policies.TIERS:
            for kind in Pod, Budget, Quota:
                self.cluster.delete_all(_PATHS[kind].format(namespace=team))
        self.cluster.delete_all(_PATHS[Node])


def _class_of(priority, never):
    return f"planner-{priority}{'-never' * never}"


def _prepare(cluster):
    crd = (policies.EXAMPLES / "elastic_quota" / "crd.yaml").read_text(encoding="utf-8")
    manifests = [yaml.safe_load(crd)]
    for team in policies.TIERS:
        manifests.append({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": team}})
    for priority in range(6):
        for never in False, True:
            manifests.append(
                {
                    "apiVersion": "scheduling.k8s.io/v1",
                    "kind": "PriorityClass",
                    "metadata": {"name": _class_of(priority, never)},
                    "value": priority,
                    "preemptionPolicy": "Never" if never else "PreemptLowerPriority",
                }
            )
    for manifest in manifests:
        try:
            cluster.create(manifest)
        except ApiError as error:
            if error.code != 409:
                raise
    until(lambda: cluster.answers(_PATHS[Quota].format(namespace="default")))
