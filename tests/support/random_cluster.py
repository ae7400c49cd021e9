"""Seeded nodes and pods that exercise taints, tolerations and node affinity."""

import random

from support import stage

_KEYS = ("dedicated", "gpu", "example.com/spot")
_VALUES = ("", "a", "b")
_EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")
_LABELS = {"zone": ("east", "west", "north"), "disk": ("ssd", ""), "cores": ("2", "16", "many")}


def generate(seed, nodes=12, pods=40):
    rng = random.Random(seed)
    names = [f"node-{number}" for number in range(nodes)]
    return (
        [_node(rng, name) for name in names],
        [_pod(rng, f"pod-{number}", names) for number in range(pods)],
    )


def _some(rng, most, make, least=0):
    return [make() for _ in range(rng.randint(least, most))]


def _labels(rng, chance):
    return {key: rng.choice(values) for key, values in _LABELS.items() if rng.random() < chance}


def _node(rng, name):
    node = stage.node(name)
    node["metadata"]["labels"] = _labels(rng, 0.8)
    taints = [
        {"key": key, "value": rng.choice(_VALUES), "effect": effect}
        for key in _KEYS
        for effect in _EFFECTS
        if rng.random() < (0.4 if effect == "PreferNoSchedule" else 0.1)
    ]
    return node | {"spec": {"taints": taints}}


def _toleration(rng):
    key, effect = rng.choice((*_KEYS, *_KEYS, "")), rng.choice((*_EFFECTS, ""))
    if not key or rng.random() < 0.5:
        return {"key": key, "operator": "Exists", "effect": effect}
    operator = rng.choice(("Equal", ""))
    return {"key": key, "operator": operator, "value": rng.choice(_VALUES), "effect": effect}


def _expression(rng):
    operator = rng.choice(("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"))
    if operator in ("Gt", "Lt"):
        return {"key": "cores", "operator": operator, "values": [rng.choice(("2", "8", "16"))]}
    key = rng.choice(list(_LABELS))
    values = rng.sample(_LABELS[key], rng.randint(1, 2)) if operator.endswith("In") else []
    return {"key": key, "operator": operator, "values": values}


def _term(rng, names):
    def by_name():
        operator, name = rng.choice(("In", "In", "NotIn")), rng.choice([*names, "gone"])
        return {"key": "metadata.name", "operator": operator, "values": [name]}

    return {
        "matchExpressions": _some(rng, 2, lambda: _expression(rng)),
        "matchFields": _some(rng, 2, by_name) if rng.random() < 0.35 else [],
    }


def _pod(rng, name, names):
    def preference():
        return {"weight": rng.randint(1, 100), "preference": _term(rng, names)}

    affinity = {"preferredDuringSchedulingIgnoredDuringExecution": _some(rng, 4, preference)}
    if rng.random() < 0.5:
        terms = _some(rng, 3, lambda: _term(rng, names), least=1)
        affinity["requiredDuringSchedulingIgnoredDuringExecution"] = {"nodeSelectorTerms": terms}
    return stage.pod(
        name,
        tolerations=_some(rng, 4, lambda: _toleration(rng)),
        nodeSelector=_labels(rng, 0.1),
        affinity={"nodeAffinity": affinity},
    )
