"""Nodes and groups for the plugin in tests/scheduler/groups."""

from datetime import timedelta

from kubesched.testing import make_node, make_pod

GRACE = timedelta(seconds=30)
HOST, GPU = "kubernetes.io/hostname", "nvidia.com/gpu"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def node(name, cpu=1, gpu=0, **labels):
    return make_node(name, labels={HOST: name, **labels}, allocatable={"cpu": cpu, GPU: gpu})


def racks(**sizes):
    """Return nodes of one CPU: `a=2` gives a0 and a1, in rack a."""
    return [node(f"{rack}{n}", rack=rack) for rack, size in sizes.items() for n in range(size)]


def pod(name, cpu=1, gpu=0, priority=0, group=None, hooks=None, spec=None, **more):
    """`group` is the arguments of `Group`, as source."""
    hooks = (hooks or {}) | ({"group": f"Group({group})"} if group else {})
    requests, spec = (
        {"cpu": cpu} | ({GPU: gpu} if gpu else {}),
        {"priority": priority} | (spec or {}),
    )
    return make_pod(name, requests=requests, annotations=hooks, spec=spec, **more)


def gang(name, size, arguments="", *, on=None, numbers=None, **more):
    """Return the members of a group. They already run if `on` names their nodes."""
    group, nodes = f"{name!r}, {size}, {arguments}", on or [None] * size
    numbered = zip(numbers or range(size), nodes, strict=False)
    return [pod(f"{name}-{number}", group=group, node=x, **more) for number, x in numbered]


def affinity(near=None, apart=None, spread=None):
    """Return a pod's spec. Each argument is a value of the label `role`, and a topology key."""

    def term(role, key):
        return {"labelSelector": {"matchLabels": {"role": role}}, "topologyKey": key}

    given = {"podAffinity": near, "podAntiAffinity": apart}
    found = {name: {REQUIRED: [term(*each)]} for name, each in given.items() if each}
    even = spread and [term(*spread) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
    return {"affinity": found or None, "topologySpreadConstraints": even}


def nodes_of(cluster, prefix=""):
    """Return the nodes of the pods whose names start so, and that are not leaving."""
    placed = cluster.settle().items()
    return sorted(y for x, y in placed if y and x.startswith(prefix) and x not in cluster.evicted)
