"""The admission policy of `kubesched manifests --gate`, for the default scheduler's pods."""

from contextlib import contextmanager

import yaml

from support.command import kubesched
from support.extender import until

PODS = "/api/v1/namespaces/default/pods"


def version_flag(cluster):
    return f"--kubernetes-version={cluster.request('GET', '/version')['gitVersion']}"


def gates(pod):
    return [gate["name"] for gate in pod["spec"].get("schedulingGates", ())]


def admitted(cluster, labels, **spec):
    """Return a pod as the API server would store it."""
    spec["containers"] = [{"name": "c", "image": "c"}]
    pod = {"metadata": {"name": "probe", "labels": dict.fromkeys(labels, "")}, "spec": spec}
    return cluster.request("POST", f"{PODS}?dryRun=All", pod)


@contextmanager
def gating(cluster, plugin, *labels):
    """Gate new pods: those with one of these labels, or all. A policy takes a moment to apply."""
    flags = "--image=image:1", "--scheduler-name=stand-in", version_flag(cluster), "--gate"
    done = kubesched("manifests", plugin, *flags, *(f"--gate-label={key}" for key in labels))
    text = done.out.replace("'stand-in'", "'default-scheduler'")
    objects = [each for each in yaml.safe_load_all(text) if each["kind"].startswith("Mutating")]
    for each in objects:
        cluster.create(each)
    try:
        until(lambda: gates(admitted(cluster, labels)), pause=0.1)
        yield
    finally:
        for each in objects:
            resource = cluster.resource(each["apiVersion"], each["kind"])
            cluster.request("DELETE", resource.path(None, each["metadata"]["name"]))
        until(lambda: not gates(admitted(cluster, labels)), pause=0.1)
