"""The calls that both guests of a pair receive."""

import hashlib
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests import from_manifest

INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1
BUFFER_SIZES = (2048, 65536)
"""The first read buffer of a TinyGo guest, and ours."""
MIB = 2**20


class Step(NamedTuple):
    export: str
    pod: ApiObject | None = None
    node: str = ""
    target: ApiObject | None = None
    nodes: tuple[str, ...] = ()
    values: dict[str, int] | None = None


@dataclass(frozen=True)
class Scenario:
    """Steps for one fresh instance. A guest is spared those that it does not export."""

    steps: list[Step]
    nodes: list[ApiObject] = field(default_factory=list)
    waiting: list[ApiObject] = field(default_factory=list)
    severity: int = 0
    null_json: bool = False
    """Whether every JSON getter answers `null`."""

    def digest(self):
        """Return a fingerprint of the inputs, to tell when a recording has gone stale."""
        steps = [[getattr(part, "data", part) for part in step] for step in self.steps]
        objects = [item.data for item in (*self.nodes, *self.waiting)]
        inputs = ascii((steps, objects, self.severity, self.null_json))
        return hashlib.sha256(inputs.encode()).hexdigest()[:8]


def pod(name, node_name="", images=("app",), **annotations):
    metadata = {"name": name, "namespace": "shop", "uid": f"uid-{name}", "resourceVersion": "7"}
    containers = [{"name": f"c{number}", "image": image} for number, image in enumerate(images)]
    spec = {"nodeName": node_name, "containers": containers}
    manifest = {"metadata": metadata | {"annotations": annotations}, "spec": spec}
    return from_manifest(manifest, "Pod", defaults=False)


def node(name, images=None, **annotations):
    listed = [{"names": [image], "sizeBytes": size} for image, size in (images or {}).items()]
    manifest = {
        "metadata": {"name": name, "annotations": annotations},
        "status": {"images": listed},
    }
    return from_manifest(manifest, "Node", defaults=False)


def sized(size, make, *arguments):
    """Return `make(*arguments)`, padded to exactly `size` bytes of protobuf."""
    padding = 0
    while (missing := size - len((made := make(*arguments, pad="x" * padding)).data)) != 0:
        padding += missing
    return made


def filtering(pod, names):
    return [Step("prefilter", pod), *(Step("filter", pod, name) for name in names)]


def scoring(pod, names, raw=None):
    raw = dict(zip(names, raw or range(len(names)), strict=True))
    return [
        Step("prescore", pod, nodes=tuple(names)),
        *(Step("score", pod, name) for name in names[:3]),
        Step("normalizescore", pod, values=raw),
    ]


def on_node(pod, name, *exports):
    return [Step(export, pod, name) for export in exports]


def bound(pod, names, raw=None):
    """Return a whole cycle that ends on the last of the nodes."""
    binding = on_node(pod, names[-1], "reserve", "permit", "prebind", "bind", "postbind")
    return [*filtering(pod, names[:3]), *scoring(pod, names, raw), *binding]


def preempting(pod, codes, victim):
    """Return a cycle in which no node fits."""
    names = list(codes)[:2]
    tries = [
        Step(export, pod, name, victim) for name in names for export in ("removepod", "addpod")
    ]
    return [*filtering(pod, names), *tries, Step("postfilter", pod, values=codes)]


def unreserved(pod, name):
    return [*filtering(pod, [name]), *on_node(pod, name, "reserve", "unreserve")]


def everything(pod, nodes, **settings):
    names = [item.name for item in nodes]
    steps = [*preempting(pod, dict.fromkeys(names, 2), pod), *bound(pod, names)]
    return Scenario(steps, nodes, **settings)


@cache
def shared():
    """Return the scenarios for every TinyGo guest, by name."""
    web, victim, pinned = pod("web-1"), pod("victim"), pod("db-2", "n2")
    images = {"app:latest": 900 * MIB, "example.com:5000/db:1": 3000 * MIB}
    nodes = [node("n1", images), node("n2", {"app:latest": 900 * MIB}), node("bad"), node("wait")]
    names = [item.name for item in nodes]
    many = [f"node-{number}" for number in range(5000)]
    scenarios = {
        "cycles": Scenario(
            [Step("enqueue"), *bound(web, names[:2]), *bound(pinned, names), *bound(web, ["n2"])],
            nodes,
        ),
        "bad node": Scenario(bound(pod("web"), ["n1", "bad"]), nodes),
        "preemption": Scenario(
            [
                *preempting(pinned, {"bad": 2, "n2": 0}, victim),
                *preempting(pinned, {"n2": 3}, pod("ünï-☃")),
                *preempting(web, {}, victim),
            ],
            nodes,
        ),
        "unreserve": Scenario([*unreserved(pinned, "n2"), *unreserved(web, "bad")], nodes),
        "state ends with its cycle": Scenario(
            [*filtering(web, ["n1"]), Step("prefilter", pinned), *scoring(pinned, ["n2"])], nodes
        ),
        "reservation ends with its cycle": Scenario(
            [*unreserved(web, "n1")[:-1], Step("prefilter", web), Step("unreserve", web, "n1")],
            nodes,
        ),
        "images": Scenario(
            bound(pod("web", images=["app", "example.com:5000/db:1", "absent"]), names), nodes
        ),
        "non-ASCII": everything(pod("wéb-☃", "nœud-😀"), [node("nœud-😀"), node("节点")]),
        "absent node": Scenario(
            [*preempting(pinned, {"gone": 2}, victim), *bound(pinned, ["gone"])], nodes
        ),
        "null JSON": everything(pinned, nodes, null_json=True),
        "odd numbers": Scenario(
            [
                *preempting(pinned, {"n2": -1, "n1": 99}, victim),
                *bound(web, names, [INT32_MIN // 100 + 1, INT32_MAX // 100, -1, 0]),
            ],
            nodes,
        ),
        "5,000 names": Scenario(
            [*preempting(pinned, dict.fromkeys(many, 2), victim), *bound(web, many)],
            [node(name) for name in many[:3]],
        ),
        "errors only": everything(web, nodes, severity=2),
    }
    for size in (*(limit + offset for limit in BUFFER_SIZES for offset in (-1, 0, 1)), 200_000):
        large = [sized(size, node, "n1"), node("n2")]
        scenarios[f"{size} bytes"] = everything(sized(size, pod, "web-1", "n2"), large)
    for size in (200, 70_000):
        held = sized(size, pod, "held")
        steps = [*filtering(held, ["n1", "n2"]), *filtering(web, ["n1"])]
        scenarios[f"waiting pod of {size} bytes"] = Scenario(steps, nodes, [held])
    return scenarios


def constants(export):
    """Return the scenario for a WAT guest, which answers with the numbers that the pod holds."""
    numbers = [(code, 0) for code in (*range(8), 99, -1, INT32_MIN, INT32_MAX)]
    numbers += {
        "score": [(0, value) for value in (1, 100, 101, -1, INT32_MIN, INT32_MAX)],
        "permit": [(4, value) for value in (1, INT32_MAX, 2**31, 2**32 - 1)],
        "postfilter": [(code, mode) for code in (0, 2, -1) for mode in (1, -1, INT32_MIN)],
    }.get(export, [])
    pods = [pod("web", code=str(code), value=str(value)) for code, value in numbers]
    hooks = dict.fromkeys(("prefilter", export))
    return Scenario([Step(hook, each, "n1") for each in pods for hook in hooks])
