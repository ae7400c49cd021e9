"""Small inputs for `kubesched simulate`."""

import json

from support.command import kubesched

ARRIVAL, DURATION = "kubesched.io/arrival", "kubesched.io/duration"


def node(name, labels=None, **allocatable):
    status = {"allocatable": {"cpu": 4, "pods": 110} | allocatable}
    return {"kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}


def pod(name, arrival=None, duration=None, cpu=4, metadata=None, status=None, **spec):
    times = {key: value for key, value in ((ARRIVAL, arrival), (DURATION, duration)) if value}
    containers = [{"name": "app", "resources": {"requests": {"cpu": cpu}}}]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "annotations": times, **(metadata or {})},
        "spec": {"containers": containers, **spec},
        "status": status,
    }


def files(folder, nodes, pods):
    """Write the two files and return their paths. Text or bytes for `pods` make a CSV file."""
    (folder / "nodes.json").write_text(json.dumps(nodes, indent=1))
    if isinstance(pods, list):
        path, pods = folder / "pods.json", json.dumps(pods, indent=1)
    else:
        path = folder / "jobs.csv"
    path.write_bytes(pods if isinstance(pods, bytes) else pods.encode())
    return folder / "nodes.json", path


def simulate(folder, nodes, pods, *flags, source=None):
    """Run the command with this plugin's source, or else with no plugin."""
    plugin = folder / "demo.py"
    if source:
        plugin.write_text(f"from kubesched import *\n{source}")
    nodes, pods = files(folder, nodes, pods)
    words = plugin if source else "none", *flags, "--nodes", nodes, "--pods", pods
    return kubesched("simulate", *words)
