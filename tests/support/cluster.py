"""A control plane on loopback: etcd and kube-apiserver from PATH, and schedulers to run on it.

There is no kubelet and no controller, so objects stay as a test writes them.
"""

import contextlib
import http.client
import json
import secrets
import shutil
import socket
import ssl
import subprocess
import time
from collections import defaultdict

import pytest

LOOPBACK = "127.0.0.1"
PATIENCE = 180
"""Seconds to wait for anything. A scheduler compiles each guest before it starts."""


class Exited(Exception):
    """A process ended while a test waited for it. The message is the end of its log."""


class ApiError(Exception):
    pass


def program(name):
    found = shutil.which(name)
    if found is None:
        pytest.skip(f"needs {name} on PATH (conda-forge: etcd, kubernetes-server)")
    return found


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]


class Process:
    """A child whose output goes to a file, killed when its `with` block ends."""

    def __init__(self, command, log):
        self._log = log
        with log.open("wb") as output:
            self._child = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._child.kill()
        self._child.wait()

    def output(self):
        return self._log.read_text(encoding="utf-8", errors="replace")

    def wait_for(self, condition, what):
        """Return the first true value of `condition()`, provided the process stays up."""
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            if self._child.poll() is not None:
                raise Exited(self.output()[-6000:])
            if time.monotonic() > deadline:
                raise TimeoutError(f"gave up waiting for {what}:\n{self.output()[-6000:]}")
            time.sleep(0.1)
        return value


class Scheduler(Process):
    """A running scheduler, logging JSON."""

    def __init__(self, cluster, command, log):
        super().__init__(command, log)
        self._cluster = cluster

    def entries(self, message):
        """Return the log entries whose message starts with `message`."""
        complete = self.output().split("\n")[:-1]
        found = (json.loads(line) for line in complete if line[:1] == "{" and message in line)
        return [entry for entry in found if entry["msg"].startswith(message)]

    def scores(self):
        """Return each weighted score by pod, node and plugin. An extender's score is raw."""
        scores = defaultdict(lambda: defaultdict(dict))
        for kind in ("Plugin", "Extender"):
            for entry in self.entries(f"{kind} scored node for pod"):
                scores[entry["pod"]["name"]][entry["node"]][entry[kind.lower()]] = entry["score"]
        return {pod: dict(nodes) for pod, nodes in scores.items()}

    def totals(self):
        """Return each final score by pod and node."""
        totals = defaultdict(dict)
        for entry in self.entries("Calculated node's final score for pod"):
            totals[entry["pod"]["name"]][entry["node"]] = entry["score"]
        return dict(totals)

    def schedule(self, pods):
        """Create the pods, and return them by name once each is bound or has failed an attempt."""
        names = [pod["metadata"]["name"] for pod in self._cluster.create_pods(pods)]

        def settled():
            current = self._cluster.pods()
            if all(node_of(current[name]) or failure_of(current[name]) for name in names):
                return {name: current[name] for name in names}
            return None

        return self.wait_for(settled, "the pods to be scheduled")


def node_of(pod):
    return pod["spec"].get("nodeName")


def failure_of(pod):
    """Return the scheduler's message about a pod that it could not place."""
    for condition in pod["status"].get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return condition["message"]
    return None


class Cluster:
    """A client of the API server."""

    def __init__(self, directory, port, token):
        self._directory, self._port, self._token = directory, port, token
        self._certificate = directory / "apiserver.crt"
        self._schedulers = 0

    def request(self, method, path, body=None):
        context = ssl.create_default_context(cafile=self._certificate)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # the server signs its own certificate
        connection = http.client.HTTPSConnection(LOOPBACK, self._port, context=context, timeout=60)
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        with contextlib.closing(connection):
            connection.request(method, path, body and json.dumps(body, default=_rfc3339), headers)
            response = connection.getresponse()
            text = response.read().decode()
        if response.status >= 300:
            raise ApiError(f"{method} {path}: {text}")
        return json.loads(text)

    def ready(self):
        with contextlib.suppress(OSError, ApiError):
            # The server creates these some time after it starts to answer.
            for name in ("system-node-critical", "system-cluster-critical"):
                self.request("GET", f"/apis/scheduling.k8s.io/v1/priorityclasses/{name}")
            return self.request("GET", "/api/v1/namespaces/default")
        return None

    def create_nodes(self, nodes):
        return [self.request("POST", "/api/v1/nodes", node) for node in nodes]

    def create_pods(self, pods):
        """Create the pods, in their namespaces, and return them as the API server stored them."""
        created = []
        for pod in pods:
            namespace = pod["metadata"].get("namespace", "default")
            if namespace not in self._by_name("namespaces"):
                self.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
            created.append(self.request("POST", f"/api/v1/namespaces/{namespace}/pods", pod))
        return created

    def _by_name(self, resource):
        items = self.request("GET", f"/api/v1/{resource}")["items"]
        return {item["metadata"]["name"]: item for item in items}

    def pods(self):
        return self._by_name("pods")

    def events(self):
        return list(self._by_name("events").values())

    def clear(self):
        """Delete every pod, event and node."""
        for namespace in self._by_name("namespaces"):
            for resource in ("pods?gracePeriodSeconds=0", "events"):
                self.request("DELETE", f"/api/v1/namespaces/{namespace}/{resource}")
        self.request("DELETE", "/api/v1/nodes")

    @contextlib.contextmanager
    def scheduler(self, config, binary=None, verbosity=10):
        """Run a scheduler, the stock one by default, on a KubeSchedulerConfiguration dict.

        Raises `Exited` if it refuses the configuration. Create nodes first: the scheduler may
        see a new pod before a new node.
        """
        self._schedulers += 1
        path = self._directory / f"scheduler-{self._schedulers}.json"
        connection = {"kubeconfig": str(self._kubeconfig()), "qps": 1000, "burst": 1000}
        alone = {"clientConnection": connection, "leaderElection": {"leaderElect": False}}
        path.write_text(json.dumps({**config, **alone}), encoding="utf-8")
        command = [
            binary or program("kube-scheduler"),
            f"--config={path}",
            "--secure-port=0",
            "--logging-format=json",
            f"--v={verbosity}",
        ]
        with Scheduler(self, command, path.with_suffix(".log")) as scheduler:
            scheduler.wait_for(lambda: scheduler.entries("Starting Kubernetes Scheduler"), "it")
            yield scheduler

    def _kubeconfig(self):
        server = {
            "server": f"https://{LOOPBACK}:{self._port}",
            "certificate-authority": str(self._certificate),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        path = self._directory / "kubeconfig"
        path.write_text(json.dumps(config), encoding="utf-8")
        return path


def _rfc3339(time):
    """Encode the timestamps that YAML finds in a manifest."""
    return time.isoformat()


@contextlib.contextmanager
def control_plane(directory):
    """Run etcd and kube-apiserver with their files in `directory`, and yield a `Cluster`."""
    client_port, peer_port, api_port = free_ports(3)
    client, peer = (f"http://{LOOPBACK}:{port}" for port in (client_port, peer_port))
    token = secrets.token_hex(16)
    (directory / "tokens.csv").write_text(f"{token},test,test,system:masters\n", encoding="utf-8")
    key = directory / "apiserver.key"  # the server writes this before it reads it
    etcd = [
        program("etcd"),
        f"--data-dir={directory / 'etcd'}",
        f"--listen-client-urls={client}",
        f"--advertise-client-urls={client}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]
    apiserver = [
        program("kube-apiserver"),
        f"--etcd-servers={client}",
        f"--bind-address={LOOPBACK}",
        f"--advertise-address={LOOPBACK}",
        f"--secure-port={api_port}",
        f"--cert-dir={directory}",
        f"--token-auth-file={directory / 'tokens.csv'}",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-account-issuer=kubesched-tests",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--endpoint-reconciler-type=none",
        "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,DefaultTolerationSeconds",
    ]
    with Process(etcd, directory / "etcd.log"), Process(apiserver, directory / "api.log") as server:
        cluster = Cluster(directory, api_port, token)
        server.wait_for(cluster.ready, "the API server")
        yield cluster
