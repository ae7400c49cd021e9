"""Situations that bring out the host's hazards on a real scheduler, for any guest."""

import json

from support.cluster import failure_of, node_of

RERUN = "example.com/rerun"


def node(name, pods=110):
    status = {"allocatable": {"pods": str(pods)}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status}


def pod(name, annotations=None, **spec):
    spec["containers"] = [{"name": "app", "image": "app"}]
    metadata = {"name": name, "annotations": annotations or {}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def profile(guests, name="default-scheduler", **points):
    """Return a profile that adds `guests` to the defaults: names mapped to (path, guestConfig)."""
    return {
        "schedulerName": name,
        "plugins": {"multiPoint": {"enabled": [{"name": guest} for guest in guests]}, **points},
        "pluginConfig": [
            {"name": guest, "args": {"guestURL": f"file://{path}", "guestConfig": config}}
            for guest, (path, config) in guests.items()
        ],
    }


def configuration(*profiles):
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    return {**header, "profiles": list(profiles)}


def preempts(cluster, scheduler):
    """Return whether an urgent pod takes the place of another, on a node with room for one."""
    classes = "/apis/scheduling.k8s.io/v1/priorityclasses"
    if "urgent" not in json.dumps(cluster.request("GET", classes)):
        cluster.request("POST", classes, {"metadata": {"name": "urgent"}, "value": 1000})
    assert node_of(scheduler.schedule([pod("victim")])["victim"])
    urgent = scheduler.schedule([pod("urgent", priorityClassName="urgent")])["urgent"]
    return bool(node_of(urgent) or urgent["status"].get("nominatedNodeName"))


def retried_on_annotation(cluster, scheduler, node_name):
    """Return whether a rejected pod leaves the unschedulable pool when a node is annotated."""
    assert failure_of(scheduler.schedule([pod("rejected")])["rejected"])

    def change(field):
        current = cluster.request("GET", f"/api/v1/nodes/{node_name}")
        current["metadata"][field] = {RERUN: "yes"}
        cluster.request("PUT", f"/api/v1/nodes/{node_name}", current)

    def first_cause():
        moves = scheduler.entries("Pod moved to an internal scheduling queue")
        return next((move["event"] for move in moves if move["event"].startswith("Node")), None)

    change("annotations")
    change("labels")  # every guest asks for this event, so there is always one to wait for
    return "Annotation" in scheduler.wait_for(first_cause, "a retry")
