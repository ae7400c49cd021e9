"""Implements `kubesched.testing.strategies`, which explains how a strategy is steered."""

from collections.abc import Mapping, Sequence
from string import ascii_letters, digits
from typing import Any, NamedTuple, Self, TypeVar

try:
    from hypothesis import strategies as st
    from hypothesis.strategies import SearchStrategy
except ModuleNotFoundError as error:
    error.add_note("kubesched's property tests need it: pip install hypothesis")
    raise

from kubesched import Node, Pod
from kubesched_testing._edits import edited
from kubesched_testing._objects import Amount, Manifest, container, make_node, make_pod
from kubesched_testing._objects import present as _present

__all__ = ["Cluster", "clusters", "label_values", "nodes", "pods", "quantities"]

_T = TypeVar("_T")
_Steering = Mapping[str, Sequence[_T] | SearchStrategy[_T]]

_NODE_NAMES = (*(f"node-{number}" for number in range(10)), "worker", "ip-10-0-0-1.internal")
_POD_NAMES = (*(f"pod-{number}" for number in range(10)), "web", "job-x7k2p")
_NODE_LABELS = {
    "topology.kubernetes.io/zone": ("a", "b", "c"),
    "kubernetes.io/arch": ("amd64", "arm64"),
}
# One size each: if nodes disagree, the scheduler itself believes the first that it sees.
_IMAGE_SIZES = {
    "app:latest": 5 * 10**6,
    "nginx:1.27": 200 * 10**6,
    "example.com:5000/team/trainer:2": 4 * 10**9,
}
_IMAGES = ("app", *_IMAGE_SIZES)
_TAINT_KEYS = ("dedicated", "example.com/spot")
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_OWNERS = (None, "ReplicaSet", "StatefulSet", "Job", "DaemonSet")
_PRIORITY_CLASSES = ("system-cluster-critical", "system-node-critical")
_AWKWARD = ("0", "", "1", "101", "true", "1.5", "1e9", "nan", "inf", "99999999999999999999", "8Gi")
_ENDINGS: tuple[dict[str, Manifest], ...] = (
    *[{}] * 6,
    {"metadata": {"deletionTimestamp": "2025-01-01T00:00:00Z"}},
    {"status": {"phase": "Succeeded"}},
)


class _Pair(NamedTuple):
    nodes: list[Node]
    pods: list[Pod]


class Cluster(_Pair):
    """A generated cluster. It unpacks as `nodes, pods`, where `pods` are the pods to schedule."""

    existing: Sequence[Pod] = ()
    """The pods that are already on nodes. Pass them to a harness as `existing`."""
    objects: Sequence[Manifest] = ()
    """The manifests of other kinds. Pass them to a harness as `objects`."""

    def __new__(
        cls,
        nodes: list[Node],
        pods: list[Pod],
        existing: Sequence[Pod] = (),
        objects: Sequence[Manifest] = (),
    ) -> Self:
        cluster = super().__new__(cls, nodes, pods)
        cluster.existing, cluster.objects = existing, objects
        return cluster

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**self._asdict() | vars(self) | changes)

    def __repr__(self) -> str:
        parts = self._asdict() | {key: value for key, value in vars(self).items() if value}
        return f"Cluster({', '.join(f'{key}={value!r}' for key, value in parts.items())})"


def label_values() -> SearchStrategy[str]:
    """Generate valid label values. Many are numbers or nearly so, such as "101", "" and "nan"."""
    text = st.text(f"{digits}{ascii_letters}-_.", max_size=63).map(lambda text: text.strip("-_."))
    return st.sampled_from(_AWKWARD) | st.integers(0, 10**6).map(str) | text


def quantities() -> SearchStrategy[str]:
    """Generate resource amounts such as "0", "250m" and "16Gi"."""
    suffixes = st.sampled_from(("", "m", "k", "M", "G", "Ki", "Mi", "Gi", "Ti"))
    return st.builds("{}{}".format, st.integers(0, 1024), suffixes)


def nodes(
    *,
    name: Sequence[str] | SearchStrategy[str] | None = None,
    labels: _Steering[str] | None = None,
    annotations: _Steering[str] | None = None,
    allocatable: _Steering[Amount] | None = None,
    spec: _Steering[Any] | None = None,
    status: _Steering[Any] | None = None,
) -> SearchStrategy[Node]:
    """Generate nodes with labels, resources, taints and images.

        nodes(labels={"example.com/pool": ["cheap", "fast"]}, allocatable={"cpu": quantities()})

    `name` is a list of names or a strategy. Each other keyword maps a key to a list of values or a
    strategy. In `spec` and `status`, the keys are whole fields, spelt as in a manifest.
    """
    taint = st.tuples(st.sampled_from(_TAINT_KEYS), st.sampled_from(_EFFECTS))
    taints = st.dictionaries(taint, st.sampled_from(("", "=a")), max_size=3).map(
        lambda found: [f"{key}{value}:{effect}" for (key, effect), value in found.items()]
    )
    return st.builds(
        make_node,
        _names(_NODE_NAMES) if name is None else _one_of("name", name),
        labels=_fields(labels, usual=_NODE_LABELS),
        annotations=_fields(annotations),
        allocatable=_fields(allocatable, usual=_resources(cores=128, mebibytes=2**19)),
        taints=_seldom(taints, ()),
        images=st.lists(st.sampled_from([*_IMAGE_SIZES.items()]), max_size=3).map(dict),
        spec=_fields(spec, rare={"unschedulable": [True]}),
        status=_fields(status),
    )


def pods(
    *,
    name: Sequence[str] | SearchStrategy[str] | None = None,
    namespace: Sequence[str] | SearchStrategy[str] = ("default", "kube-system"),
    labels: _Steering[str] | None = None,
    annotations: _Steering[str] | None = None,
    requests: _Steering[Amount] | None = None,
    spec: _Steering[Any] | None = None,
) -> SearchStrategy[Pod]:
    """Generate pods with owners, requests, images, tolerations and node affinity.

    `name` and `namespace` are each a list of values or a strategy. Each other keyword maps a key to
    a list of values or a strategy. In `spec`, the keys are whole fields, spelt as in a manifest.
    """
    resources = _resources(cores=16, mebibytes=2**15)

    def containers(name: str, steering: _Steering[Amount] | None) -> SearchStrategy[list[Manifest]]:
        amounts = _fields(steering, usual=resources)
        one = st.builds(container, st.just(name), st.sampled_from(_IMAGES), amounts)
        return one.map(lambda only: [only])

    helpers: SearchStrategy[list[Manifest]] = _seldom(containers("helper", None), [])
    main = st.builds(list.__add__, containers("app", requests), helpers)
    rare: _Steering[Any] = {
        "initContainers": containers("init", None),
        "priorityClassName": _PRIORITY_CLASSES,
        "nodeSelector": _fields(_NODE_LABELS),
        "tolerations": st.lists(_tolerations(), min_size=1, max_size=2),
        "affinity": _affinities(),
    }
    return st.builds(
        make_pod,
        _names(_POD_NAMES) if name is None else _one_of("name", name),
        namespace=_one_of("namespace", namespace),
        labels=_fields(labels, rare={"app": ("web", "db")}),
        annotations=_fields(annotations),
        owner=st.sampled_from(_OWNERS),
        spec=st.builds(
            lambda own, rest: {"containers": own} | rest, main, _fields(spec, rare=rare)
        ),
    )


_ANY_NODE, _ANY_POD = st.deferred(nodes), st.deferred(pods)


def clusters(
    *,
    nodes: SearchStrategy[Node] = _ANY_NODE,
    pods: SearchStrategy[Pod] = _ANY_POD,
    min_nodes: int = 1,
    max_nodes: int = 5,
    max_pods: int = 2,
    existing: SearchStrategy[Pod] | None = None,
    max_existing: int = 4,
    objects: Sequence[Manifest | SearchStrategy[Manifest]] = (),
) -> SearchStrategy[Cluster]:
    """Generate clusters: nodes, the pods that are on them, and at least one pod to schedule.

    The pods on nodes are drawn from `existing` if it is given. Otherwise they are drawn from
    `pods`, and are often copies of a pod to schedule. They need not fit their nodes, and a few are
    finished or being deleted. The second pod to schedule is sometimes nominated to a node.

    Each entry of `objects` is a manifest, or a strategy for one, and is sometimes left out.
    """
    if isinstance(objects, str) or not isinstance(objects, Sequence):
        raise TypeError(f"objects: expected a list of manifests or strategies, got {objects!r}")
    others = (each if isinstance(each, SearchStrategy) else st.just(each) for each in objects)
    node_lists = st.lists(
        nodes, min_size=min_nodes, max_size=max(min_nodes, max_nodes), unique_by=_name
    )
    pod_lists = st.lists(pods, min_size=1, max_size=max_pods, unique_by=_name)
    object_lists = st.tuples(*(_sometimes(each, {}, 2) for each in others))
    # A number stands for a twin of a pod to schedule: selectors match it, and it is quick to draw.
    model = st.integers(0, max_pods).flatmap(lambda n: pods if n == max_pods else st.just(n))
    residents = st.lists(
        st.tuples(
            model if existing is None else existing,
            st.integers(0, max(min_nodes, max_nodes)),
            st.sampled_from(_ENDINGS),
        ),
        max_size=max_existing,
    )
    nominated = _seldom(st.just(True), False)
    return st.builds(_cluster, node_lists, pod_lists, nominated, residents, object_lists)


def _cluster(
    nodes: list[Node],
    pods: list[Pod],
    nominated: bool,
    residents: list[tuple[Pod | int, int, dict[str, Manifest]]],
    objects: Sequence[Manifest],
) -> Cluster:
    existing: list[Pod] = []
    for number, (model, place, ending) in enumerate(residents if nodes else ()):
        pod = pods[model % len(pods)] if isinstance(model, int) else model
        name, taken = _name(pod), set(map(_name, (*pods, *existing)))
        while name in taken:
            name = f"old{number}-{name}"
        metadata = {"name": name, "uid": None, **ending.get("metadata", {})}
        spec = {"nodeName": _name(nodes[place % len(nodes)])}
        existing.append(edited(pod, metadata=metadata, spec=spec, status=ending.get("status")))
    # The scheduler then calls add_pod for the first.
    if nominated and nodes and len(pods) > 1:
        pods = [pods[0], edited(pods[1], status={"nominatedNodeName": _name(nodes[0])}), *pods[2:]]
    return Cluster(nodes, pods, existing, [each for each in objects if each])


def _name(view: Pod | Node) -> str:
    return view.metadata.name


def _names(usual: Sequence[str]) -> SearchStrategy[str]:
    return st.sampled_from(usual) | st.integers(0, 10**6).map(f"{usual[0]}{{}}".format)


def _one_of(key: str, values: Sequence[_T] | SearchStrategy[_T]) -> SearchStrategy[_T]:
    if isinstance(values, SearchStrategy):
        return values
    if isinstance(values, str) or not isinstance(values, Sequence) or not values:
        raise TypeError(f"{key}: expected a list of values or a strategy, got {values!r}")
    return st.sampled_from(values)


def _seldom(values: SearchStrategy[_T], otherwise: _T) -> SearchStrategy[_T]:
    return _sometimes(values, otherwise, 1)


def _sometimes(values: SearchStrategy[_T], otherwise: _T, thirds: int) -> SearchStrategy[_T]:
    """Shrinks to `otherwise`."""
    absent = st.just(otherwise)
    return st.integers(1, 3).flatmap(lambda roll: values if roll > 3 - thirds else absent)


def _fields(
    steered: _Steering[Any] | None,
    *,
    usual: _Steering[Any] | None = None,
    rare: _Steering[Any] | None = None,
) -> SearchStrategy[Manifest]:
    if not isinstance(steered, Mapping | None):
        raise TypeError(f"expected a dict from each key to its values, got {steered!r}")
    fields = {
        key: _sometimes(_one_of(key, values), None, thirds)
        for group, thirds in ((rare, 1), (usual, 2), (steered, 2))
        for key, values in (group or {}).items()
    }
    return st.fixed_dictionaries(fields).map(
        lambda drawn: {key: drawn[key] for key in fields if drawn[key] is not None}
    )


def _resources(cores: int, mebibytes: int) -> _Steering[Amount]:
    return {
        "cpu": st.integers(0, cores).map(str) | st.integers(0, 4000).map("{}m".format),
        "memory": st.integers(0, mebibytes).map("{}Mi".format),
    }


def _tolerations() -> SearchStrategy[Manifest]:
    keys, effects = st.sampled_from(_TAINT_KEYS), st.sampled_from(("", *_EFFECTS))
    exists = st.builds(_present, key=st.just("") | keys, operator=st.just("Exists"), effect=effects)
    return exists | st.builds(_present, key=keys, value=st.sampled_from(("", "a")), effect=effects)


def _affinities() -> SearchStrategy[Manifest]:
    operators = {"In": True, "NotIn": True, "Exists": False, "DoesNotExist": False}
    by_label = [
        {"matchExpressions": [_present(key=key, operator=operator, values=listed and [values[0]])]}
        for key, values in _NODE_LABELS.items()
        for operator, listed in operators.items()
    ]
    by_name = [
        {"matchFields": [{"key": "metadata.name", "operator": operator, "values": [name]}]}
        for name in _NODE_NAMES[:2]
        for operator in ("In", "NotIn")
    ]
    term = st.sampled_from(by_label + by_name)
    preference = st.fixed_dictionaries({"weight": st.integers(1, 100), "preference": term})
    required = st.fixed_dictionaries({"nodeSelectorTerms": st.lists(term, min_size=1, max_size=2)})
    return _fields(
        {"preferredDuringSchedulingIgnoredDuringExecution": st.lists(preference, max_size=3)},
        rare={"requiredDuringSchedulingIgnoredDuringExecution": required},
    ).map(lambda affinity: {"nodeAffinity": affinity})
