"""Runs a pod's containers as local processes, as a kubelet would run them from images.

bubblewrap gives each its own user, a read-only root, its volumes and its ServiceAccount's token.
An image is this machine's programs and some folders. Each pod has a loopback address, but all
share 127.0.0.1, so the extender's port is the one thing that differs from the manifest.
"""

import itertools
import os
import re
import ssl
import sys
import threading
import urllib.request
from base64 import b64decode
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from support.cluster import LOOPBACK, PATIENCE, ApiError, Process, node_of, program, reserve_port

_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_ROOT = Path(__file__).parents[2]
_numbers = itertools.count(2)


class Pod:
    """`images` maps each image to its files: local paths, by their paths in it.

    Without the `name` of a pod that exists, one is created, for its token to be bound to.
    """

    def __init__(self, cluster, namespace, spec, images, name=None):
        number = next(_numbers)
        self.name = name or f"replica-{number}"
        if not name:
            cluster.token_for(namespace, spec["serviceAccountName"])
            pod = {"metadata": {"name": self.name}, "spec": spec | {"schedulerName": "nobody"}}
            cluster.request("POST", f"/api/v1/namespaces/{namespace}/pods", pod)
        self.address = f"127.{1 + os.getpid() % 250}.{os.getpid() // 250 % 250}.{number}"
        self.extender_port = reserve_port(self)
        self.processes = {}
        self._cluster, self._namespace, self._spec, self._images = cluster, namespace, spec, images
        self._folder = cluster.folder / f"pod-{number}"
        self._containers = {c["name"]: c for c in (*spec["initContainers"], *spec["containers"])}
        self._running = ExitStack()
        self._write_volumes()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._running.close()

    def start(self):
        """Start each container once the one before has passed its start-up probe, or has ended."""
        for name, container in self._containers.items():
            process = self.run(name)
            if "startupProbe" in container:
                process.wait_for(lambda name=name: self.passes(name, "startupProbe"), "its probe")
            else:
                assert psutil.Process(process.pid).wait(PATIENCE) == 0, process.output()
        return self

    def terminate(self):
        """Stop the scheduler gently, so that it gives up its lease, and then the rest."""
        with self, suppress(psutil.NoSuchProcess):
            for scheduler in psutil.Process(self.processes["scheduler"].pid).children():
                scheduler.terminate()
                scheduler.wait(PATIENCE)

    def run(self, name):
        container = self._containers[name]
        fields = {"status.podIP": self.address}
        env = {
            each["name"]: each.get("value") or fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
            for each in container.get("env", ())
        }
        command = [
            re.sub(r"\$\$|\$\((\w+)\)", lambda found: env.get(found[1], "$"), self._local(word))
            for word in container["command"]
        ]
        env |= {"KUBERNETES_SERVICE_HOST": LOOPBACK, "KUBERNETES_SERVICE_PORT": self._cluster.port}
        user = self._spec["securityContext"]["runAsUser"]
        box = [program("bwrap", "conda-forge: bubblewrap"), "--unshare-user", "--uid", user]
        box += ["--unshare-uts", "--hostname", self.name]
        box += ["--dev", "/dev", "--bind", "/proc", "/proc", "--chdir", "/", "--clearenv"]
        for key, value in (env | {"PATH": _path()}).items():
            box += ["--setenv", key, value]
        for mount in container.get("volumeMounts", ()):
            flag = "--ro-bind" if mount.get("readOnly") else "--bind"
            box += [flag, self._folder / mount["name"], mount["mountPath"]]
        files = {**_programs(), _ACCOUNT: self._folder / "account"}
        for inside, outside in (files | self._images.get(container["image"], {})).items():
            box += ["--ro-bind-try", outside, inside]
        box += ["--remount-ro", "/", "--die-with-parent", "--"]
        process = Process([*map(str, box), *command], self._folder / f"{name}.log", name)
        self.processes[name] = self._running.enter_context(process)
        return process

    def passes(self, name, probe):
        target = self._containers[name][probe]["httpGet"]
        with suppress(OSError):
            return (
                self.get(target["port"], target["path"], target.get("scheme", "http")) is not None
            )
        return False

    def ready(self):
        probed = (name for name, each in self._containers.items() if "readinessProbe" in each)
        return all(self.passes(name, "readinessProbe") for name in probed)

    def get(self, port, path, scheme="http", body=None):
        """Ask as the kubelet and Prometheus do: at the pod's address, and trusting any server."""
        ports = (each for c in self._containers.values() for each in c.get("ports", ()))
        [number] = (each["containerPort"] for each in ports if each["name"] == port)
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=ssl._create_unverified_context()),
        )
        with opener.open(f"{scheme}://{self.address}:{number}{path}", body, timeout=30) as response:
            return response.read().decode()

    def _local(self, text):
        return re.sub(r"(?<=--port=)8888$|(?<=127.0.0.1:)8888", str(self.extender_port), text)

    def _write_volumes(self):
        owner = self._namespace, self._spec["serviceAccountName"], self.name
        account = {
            "token": self._cluster.token_for(*owner),
            "ca.crt": self._cluster.certificate.read_text(encoding="utf-8"),
            "namespace": self._namespace,
        }
        volumes = {"account": account}
        for volume in self._spec["volumes"]:
            volumes[volume["name"]] = {}
            if source := volume.get("configMap"):
                path = f"/api/v1/namespaces/{self._namespace}/configmaps/{source['name']}"
                data = self._cluster.request("GET", path)["data"]
                volumes[volume["name"]] = {name: self._local(data[name]) for name in data}
            if source := volume.get("secret"):
                path = f"/api/v1/namespaces/{self._namespace}/secrets/{source['secretName']}"
                data = self._cluster.request("GET", path)["data"]
                volumes[volume["name"]] = {
                    item["path"]: b64decode(data[item["key"]]).decode() for item in source["items"]
                }
        for volume, files in volumes.items():
            (self._folder / volume).mkdir(parents=True)
            for name, text in files.items():
                (self._folder / volume / name).write_text(text, encoding="utf-8")


def _path():
    folders = Path(sys.executable).parent, Path(program("kube-scheduler")).resolve().parent
    return os.pathsep.join([*map(str, folders), os.defpath])


def _programs():
    system = "/usr", "/bin", "/lib", "/lib64", "/etc/hosts", "/etc/ld.so.cache"
    return {str(p): p for p in (*system, sys.base_prefix, sys.prefix, _ROOT, *_path().split(":"))}


@contextmanager
def kubelets(cluster, images):
    """Run the bound pods whose image is in `images`, and call any other ready. Yields them."""
    running, stop, errors = {}, threading.Event(), []

    def tend(pod):
        metadata, spec = pod["metadata"], pod["spec"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        if "deletionTimestamp" in metadata:
            if local := running.pop(metadata["uid"], None):
                local.terminate()
            cluster.request("DELETE", f"{path}?gracePeriodSeconds=0")
        elif node_of(pod) and pod["status"]["phase"] == "Pending":
            if any(each["image"] in images for each in spec.get("initContainers", ())):
                local = Pod(cluster, metadata["namespace"], spec, images, metadata["name"])
                running[metadata["uid"]] = local
                local.start().processes["scheduler"].wait_for(local.ready, "it to be ready")
            conditions = [*pod["status"].get("conditions", ()), {"type": "Ready", "status": "True"}]
            status = {"phase": "Running", "conditions": conditions}
            cluster.request("PATCH", f"{path}/status", {"status": status})

    def loop():
        try:
            while not stop.wait(0.2):
                for pod in cluster.request("GET", "/api/v1/pods")["items"]:
                    with suppress(ApiError):  # It has gone meanwhile.
                        tend(pod)
        except BaseException as error:
            errors.append(error)
        finally:
            for local in running.values():
                local.__exit__()

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield running
    finally:
        stop.set()
        thread.join()
        if errors:
            raise errors[0]
