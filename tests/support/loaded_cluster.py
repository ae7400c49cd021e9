"""Seeded clusters with pods on their nodes: resources, host ports, cordons and spreading."""

import random

from support import random_cluster, stage

GPU, HOSTNAME = "example.com/gpu", "kubernetes.io/hostname"
_AMOUNTS = {
    "cpu": ("0", "150m", "500m", "1", "3"),
    "memory": ("0", "300M", "1Gi", "3Gi"),
    "ephemeral-storage": ("1Gi", "6Gi"),
    GPU: ("0", "1", "2"),
}
_CORDON = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}


def generate(seed, *, nodes=8, pods=40, crowded=False, spread=False):
    """Return nodes, pods that are on them, and pods to schedule. `crowded` refuses many."""
    rng = random.Random(seed)
    hosts, picky = random_cluster.generate(seed, nodes, pods)
    names = [node["metadata"]["name"] for node in hosts]
    for node in hosts:
        _equip(rng, node, 1 if crowded else 4)
    bound = [stage.pod(f"bound-{n}", nodeName=rng.choice(names)) for n in range(2 * nodes)]
    pending = [pod if rng.random() < 0.35 else stage.pod(pod["metadata"]["name"]) for pod in picky]
    for pod in (*bound, *pending):
        pod["metadata"]["namespace"] = rng.choice(("default", "default", "default", "other"))
        pod["metadata"]["labels"] = {"app": rng.choice(("web", "db")), "track": rng.choice("ab")}
        _fill(rng, pod["spec"], ports=0.4 if crowded else 0)
    for pod in pending:
        if rng.random() < 0.3:
            pod["spec"].setdefault("tolerations", []).append(rng.choice(_tolerations()))
        if spread:
            pod["spec"]["topologySpreadConstraints"] = _constraints(rng)
    return hosts, bound, pending


def _tolerations():
    return [_CORDON, _CORDON | {"effect": "NoExecute"}, {"operator": "Exists"}]


def _equip(rng, node, size):
    node["metadata"]["labels"][HOSTNAME] = node["metadata"]["name"]
    node["spec"]["unschedulable"] = rng.random() < 0.15
    if rng.random() < 0.6:
        node["spec"]["taints"] = []
    amounts = {
        "pods": str(size * rng.choice((3, 5, 20))),
        "cpu": f"{size * rng.choice((1930, 4000, 7910))}m",
        "memory": f"{size * rng.choice((2, 7, 16))}Gi",
    }
    for name, amount in ((GPU, str(size * 3)), ("ephemeral-storage", f"{size * 10}Gi")):
        if rng.random() < 0.6:
            amounts[name] = amount
    node["status"]["allocatable"] = amounts


def _fill(rng, spec, ports):
    numbers = rng.sample((80, 443, 53, 9000), 4)

    def container(name):
        chances = dict(zip(_AMOUNTS, (0.6, 0.6, 0.1, 0.2), strict=True))
        asked = {k: rng.choice(v) for k, v in _AMOUNTS.items() if rng.random() < chances[k]}
        limits = {GPU: asked[GPU]} if GPU in asked else {}
        made = {"name": name, "image": "app", "resources": {"requests": asked, "limits": limits}}
        if rng.random() < ports:
            number = numbers.pop()
            port = {"containerPort": number, "hostPort": rng.choice((number, number, 0))}
            port["protocol"] = rng.choice(("TCP", "TCP", "TCP", "UDP"))
            port["hostIP"] = rng.choice(("", "0.0.0.0", "192.0.2.1", "192.0.2.2"))
            made["ports"] = [port]
        return made

    spec["containers"] = [container(name) for name in ("app", "helper")[: rng.choice((1, 1, 2))]]
    spec["initContainers"] = [
        container(name) | rng.choice(({}, {"restartPolicy": "Always"}))
        for name in ("first", "second")[: rng.choice((0, 0, 1, 2))]
    ]
    if rng.random() < 0.15:
        # The API server wants at least what the containers ask for.
        for each in (*spec["containers"], *spec["initContainers"]):
            each["resources"]["requests"].pop("cpu", None)
        spec["resources"] = {"requests": {"cpu": "700m"}}


def _constraints(rng):
    selectors = [
        {"matchLabels": {"app": "web"}},
        {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web", "db"]}]},
    ]
    kinds = [
        (key, action)
        for key in ("zone", "disk", HOSTNAME)
        for action in ("DoNotSchedule", "ScheduleAnyway")
    ]
    constraints = []
    for key, action in rng.sample(kinds, rng.randint(1, 3)):
        rule = {"topologyKey": key, "whenUnsatisfiable": action, "maxSkew": rng.randint(1, 4)}
        if rng.random() < 0.9:
            rule["labelSelector"] = rng.choice([*selectors, *selectors, {}])
            if rng.random() < 0.3:
                rule["matchLabelKeys"] = ["track", "absent"]
        for policy in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
            if rng.random() < 0.5:
                rule[policy] = rng.choice(("Honor", "Ignore"))
        if action == "DoNotSchedule" and rng.random() < 0.3:
            rule["minDomains"] = rng.randint(2, 5)
        constraints.append(rule)
    return constraints
