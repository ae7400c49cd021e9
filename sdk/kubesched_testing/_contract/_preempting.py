"""The rule about preemption: evictions come to an end, and each victim is on its node."""

from collections import Counter
from datetime import timedelta

from kubesched import Node, Pod, Quantity
from kubesched.helpers import pod_requests
from kubesched_testing._cluster import Cluster
from kubesched_testing._contract._cases import Breach, Run
from kubesched_testing._edits import edited
from kubesched_testing._failures import PluginFailure
from kubesched_testing._objects import made, make_node
from kubesched_testing._results import Outcome

__tracebackhide__ = True

_LONG_ENOUGH = timedelta(days=365)


def preemption(run: Run, outcomes: list[Outcome]) -> None:
    """Fill every node, add the pods, and replace each victim as its controller would."""
    if not run.has("evictable"):
        return
    existing = [
        pod
        for pod in run.existing
        if pod.status.phase not in ("Succeeded", "Failed") and not pod.metadata.deletion_timestamp
    ]
    pods = {pod.metadata.name: pod for pod in (*existing, *run.pods)}
    full = run._replace(nodes=[_full(x, existing, list(pods.values())) for x in run.nodes])
    full = full._replace(existing=existing, command=("run", "--preempt"))
    try:
        with Cluster(run.plugin) as cluster:
            cluster.add(*full.nodes, *run.objects, *pods.values())
            # Under any fixed order of pods, each round settles at least one for good.
            for _ in range(2 * len(pods) + 2):
                before = len(cluster.evicted)
                cluster.advance(_LONG_ENOUGH)
                if not (victims := cluster.evicted[before:]):
                    return
                cluster.add(*(edited(pods[name], spec={"nodeName": None}) for name in victims))
    except PluginFailure as failure:
        raise Breach(f"on a full cluster, {failure}", full) from failure
    often = Counter(cluster.evicted).most_common(2)
    names = " and ".join(f'"{name}"' for name in sorted(name for name, _ in often))
    raise Breach(
        f"{names} evict each other for ever, once a controller replaces each victim; evictable"
        " must never let a pod evict one that could evict it back",
        full._replace(command=("simulate",)),
    )


def _full(node: Node, existing: list[Pod], everyone: list[Pod]) -> Node:
    """Return the node with no free place for a pod, and nothing else that keeps pods off."""
    written = made(node, "Node")._written
    room = dict(node.status.allocatable)
    wanted: dict[str, Quantity] = {}
    for pod in everyone:
        for name, amount in pod_requests(pod).items():
            wanted[name] = wanted.get(name, Quantity(0)) + amount
    room |= {name: max(amount, room.get(name, amount)) for name, amount in wanted.items()}
    room["pods"] = Quantity(sum(pod.spec.node_name == node.metadata.name for pod in existing))
    status = written.get("status", {}) | {"capacity": room, "allocatable": room}
    return make_node(metadata=written["metadata"], status=status)
