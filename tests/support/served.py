"""`kubesched serve` beside a real scheduler, with only the permissions that it says it needs."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from kubesched_extender.needs import Needs
from kubesched_extender.server.kube import canary
from kubesched_extender.usage import KEEP_USAGE
from kubesched_scheduler.plugins import open_guest
from support.cluster import failure_of, node_of, reserve_port
from support.command import kubesched
from support.extender import Server, until

LIMITED = Path(__file__).parents[1] / "plugins" / "limited.py"
PLUGINS = Path(__file__).parents[1] / "cluster" / "plugins"
GANG = PLUGINS / "gang"
"""The members of its gangs wait at Permit."""
PODS = "/api/v1/namespaces/default/pods"
RBAC = "rbac.authorization.k8s.io"
_numbers = itertools.count()


def node(name, cpu=64, **labels):
    room = {"cpu": str(cpu), "memory": "256Gi", "pods": "110"}
    status = {"capacity": room, "allocatable": room}
    return {"metadata": {"name": name, "labels": labels}, "status": status}


def pod(name, cpu="100m", wishes=None, labels=None, **spec):
    container = {"name": "main", "image": "pause", "resources": {"requests": {"cpu": str(cpu)}}}
    metadata = {"name": name, "annotations": wishes or {}, "labels": labels or {}}
    return {"metadata": metadata, "spec": {"containers": [container], **spec}}


def create(cluster, manifests, path=PODS):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda each: cluster.request("POST", path, each), manifests))


def create_nodes(cluster, nodes):
    create(cluster, nodes, "/api/v1/nodes")


def grant(cluster, account, rules):
    for rule in rules:
        kind = "Role" if rule.namespace else "ClusterRole"
        metadata = {"name": f"{account}-{next(_numbers)}", "namespace": rule.namespace}
        made = {"apiVersion": f"{RBAC}/v1", "metadata": metadata}
        cluster.create(made | {"kind": kind, "rules": [rule.manifest]})
        subject = {"kind": "ServiceAccount", "name": account, "namespace": "default"}
        role = {"apiGroup": RBAC, "kind": kind, "name": metadata["name"]}
        cluster.create(made | {"kind": f"{kind}Binding", "subjects": [subject], "roleRef": role})


class Rig:
    def __init__(self, cluster, folder, stack):
        self.cluster, self._folder, self._stack = cluster, folder, stack
        self.port = reserve_port(self)
        self.rules = []
        """What each server may do beyond its plugin's own needs."""
        self.canary = True
        """Whether a server whose scheduler is named may create its canary pod."""
        self.flags = []
        """For each server."""

    def serve(self, plugin, *flags, rules=(), pod=None, **options):
        """With `pod`, the server's token belongs to the pod of that name."""
        self.account = account = f"served-{next(_numbers)}"
        token = self.cluster.token_for("default", account, pod)
        if self.canary and any(str(x).startswith("--scheduler-n") for x in (*self.flags, *flags)):
            rules = *rules, canary.RIGHT
        needs = Needs.of(open_guest(plugin))
        if needs.keeps_usage:
            rules = *rules, KEEP_USAGE._replace(namespace="kube-system")
        grant(self.cluster, account, [*needs.rules, *self.rules, *rules])
        watch = f"--kubeconfig={self.cluster.kubeconfig(token)}"
        given = plugin, watch, f"--port={self.port}", "--timeout=60", *self.flags, *flags
        self.server = self._stack.enter_context(
            Server(self._folder / f"{account}.log", *given, **options)
        )
        self.server.wait_until_ready()
        return self.server

    def config(self, plugin, *flags):
        done = kubesched("config", plugin, f"--extender=http://127.0.0.1:{self.port}", *flags)
        assert done.status == 0, done.err
        return yaml.safe_load(done.out)

    def schedule_with(self, config, **options):
        config = config | {"podMaxBackoffSeconds": 2}
        running = self.cluster.scheduler(config, **{"verbosity": 2} | options)
        self.scheduler = self._stack.enter_context(running)
        return self.scheduler

    def start(self, plugin, *flags):
        self.serve(plugin, *flags)
        return self.schedule_with(self.config(plugin))

    def placed(self):
        return {name: node_of(it) for name, it in self.cluster.pods().items() if node_of(it)}

    def wait_for_placed(self, count):
        return until(lambda: len(found := self.placed()) >= count and found, pause=0.5)

    def failure(self, name, words):
        def found():
            return words in (failure_of(self.cluster.request("GET", f"{PODS}/{name}")) or "")

        self.scheduler.wait_for(found, f"{name} to fail with {words!r}")
