"""The throwaway control plane of `kubesched compare`, with RBAC, and what tests ask of it."""

import contextlib
import json
import shutil
import subprocess
from collections import defaultdict
from urllib.parse import urlencode

import pytest

from kubesched_deploy.control_plane import (
    LOOPBACK,
    PATIENCE,
    ApiError,
    ControlPlane,
    Exited,
    Process,
    reserve_port,
)

__all__ = ["LOOPBACK", "PATIENCE", "ApiError", "Exited", "Process", "reserve_port"]

FLAGS = (
    "--authorization-mode=RBAC",
    "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,DefaultTolerationSeconds",
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)


def program(name, source="etcd from conda-forge, and the rest from `kubesched servers`"):
    found = shutil.which(name)
    if found is None:
        pytest.skip(f"needs {name} on PATH ({source})")
    return found


def controller_manager(cluster, controllers):
    """Return a process that runs only these controllers."""
    command = [program("kube-controller-manager"), f"--controllers={controllers}"]
    command += [f"--kubeconfig={cluster.kubeconfig()}", "--secure-port=0", "--leader-elect=false"]
    return Process(command, cluster.folder / "manager.log")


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


class SecuredPlane(ControlPlane):
    def request(self, method, path, body=None):
        answer = json.loads(self.send(method, path, body and json.dumps(body, default=_rfc3339)))
        if method == "POST" and path.endswith("/priorityclasses"):
            name = answer["metadata"]["name"]
            self.api_server.wait_for(lambda: self._admits(name), f"it to know of {name}")
        return answer

    def _admits(self, priority_class):
        """Admission reads PriorityClasses from a cache, which hears of a new one a moment late."""
        spec = {"priorityClassName": priority_class, "containers": [{"name": "c", "image": "c"}]}
        probe = {"metadata": {"generateName": "probe-"}, "spec": spec}
        try:
            self.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", probe)
        except ApiError as error:
            return "no PriorityClass" not in str(error)
        return True

    def token_for(self, namespace, name, pod=None):
        """Return a token of a ServiceAccount, which is created if need be. `pod` binds it."""
        accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        if not self.answers(f"{accounts}/{name}"):
            self.request("POST", accounts, {"metadata": {"name": name}})
        if pod and not self.answers(f"/api/v1/namespaces/{namespace}/pods/{pod}"):
            idle = {"containers": [{"name": "main", "image": "pause"}], "schedulerName": "nobody"}
            made = {"metadata": {"name": pod}, "spec": idle | {"serviceAccountName": name}}
            self.request("POST", f"/api/v1/namespaces/{namespace}/pods", made)
        spec = {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": pod}} if pod else {}
        return self.request("POST", f"{accounts}/{name}/token", {"spec": spec})["status"]["token"]

    def kubectl(self, *arguments, text=None):
        """Return what it prints, given `text` as input. A warning is an error."""
        command = [program("kubectl", "conda-forge: kubernetes-client"), "--warnings-as-errors"]
        command += [f"--kubeconfig={self.kubeconfig()}", f"--cache-dir={self.folder / 'cache'}"]
        done = subprocess.run(
            [*command, *arguments], input=text, capture_output=True, encoding="utf-8", check=False
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return done.stdout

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
            for resource in ("pods", "events"):
                self.delete_all(f"/api/v1/namespaces/{namespace}/{resource}")
        self.delete_all("/api/v1/nodes")

    def delete_all(self, path):
        """Go page by page: the API server ends a request after a minute, done or not."""
        query = {"gracePeriodSeconds": 0, "limit": 500}
        while True:
            page = self.request("DELETE", f"{path}?{urlencode(query)}")["metadata"]
            if not page.get("continue"):
                return
            query["continue"] = page["continue"]

    @contextlib.contextmanager
    def scheduler(self, config, binary=None, verbosity=10, elect=False):
        """Run a scheduler, the stock one by default, on a KubeSchedulerConfiguration dict.

        Raises `Exited` if it refuses the configuration. Create nodes first: the scheduler may
        see a new pod before a new node.
        """
        path = self.scheduler_file(config, elect=elect)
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


def _rfc3339(time):
    """Encode the timestamps that YAML finds in a manifest."""
    return time.isoformat()


def control_plane(directory, flags=FLAGS):
    """Return a `SecuredPlane` that runs for its `with` block, with its files in `directory`."""
    program("etcd")
    program("kube-apiserver")
    return SecuredPlane(directory, flags)
