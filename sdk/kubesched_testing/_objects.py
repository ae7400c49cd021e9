"""Pods and nodes for tests: the SDK's own types, which remember the manifest they came from."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, Self

from kubesched import Node, Pod, Quantity
from kubesched._internal import InputError, Message
from kubesched_scheduler import manifests
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.manifests import to_manifest
from kubesched_scheduler.manifests.objects import controller_reference
from kubesched_scheduler.manifests.others import as_applied
from kubesched_testing._devices import references

Manifest = dict[str, Any]
Amount = str | int | float | Quantity

_TAINT = re.compile(r"([^=:]+)(?:=([^=:]*))?:(NoSchedule|PreferNoSchedule|NoExecute)")


class Made(Message):
    _present = True
    _object: ApiObject
    _written: Manifest
    """The shortest manifest known for the object: the builder's, before any defaults."""

    @classmethod
    def _of(cls, made: ApiObject, written: Manifest) -> Self:
        view = cls(made.data)
        vars(view).update(_object=made, _written=written)
        return view

    def _saved(self) -> Manifest:
        """A manifest that loads as the same bytes: a pod with a uid is not admitted again."""
        if self._object.kind != "Pod":
            return self._written
        return self._written | {"metadata": self._written["metadata"] | {"uid": self._object.uid}}

    def __reduce__(self) -> tuple[object, ...]:
        return self._of, (self._object, self._written)

    def __repr__(self) -> str:
        parts = {key: self._written.get(key) for key in ("metadata", "spec", "status")}
        arguments = ", ".join(f"{key}={part!r}" for key, part in parts.items() if part)
        return f"make_{self._object.kind.lower()}({arguments})"


class MadePod(Made, Pod):
    pass


class MadeNode(Made, Node):
    pass


def make_pod(
    name: str = "pod",
    *,
    namespace: str | None = None,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    owner: str | None = None,
    node: str | None = None,
    image: str = "app",
    requests: Mapping[str, Amount] | None = None,
    claims: Iterable[Mapping[str, Any]] = (),
    metadata: Mapping[str, Any] | None = None,
    spec: Mapping[str, Any] | None = None,
    status: Mapping[str, Any] | None = None,
) -> Pod:
    """Return a pod with one container, and with the defaults that the API server fills in.

        make_pod("report", owner="Job", requests={"cpu": "500m"}, spec={"priority": 10})

    `owner` is the kind of the pod's controller. `node` names the node that the pod already runs on.
    `claims` come from `make_claim`.
    `metadata`, `spec` and `status` take any other fields, spelt as in a manifest. A misspelt field
    raises `ValueError`.
    """
    owners = [controller_reference(owner, name, namespace or "default")] if owner else None
    own = present(name=name, namespace=namespace, labels=labels, annotations=annotations)
    pod = _manifest(
        "Pod",
        metadata={**own, **present(ownerReferences=owners), **(metadata or {})},
        spec={
            "containers": [container("app", image, requests or {})],
            **present(nodeName=node, resourceClaims=references(claims)),
            **(spec or {}),
        },
        status=status,
    )
    return MadePod._of(_checked(pod), pod)


def make_node(
    name: str = "node",
    *,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    allocatable: Mapping[str, Amount] | None = None,
    taints: Iterable[str] = (),
    images: Mapping[str, int] | None = None,
    metadata: Mapping[str, Any] | None = None,
    spec: Mapping[str, Any] | None = None,
    status: Mapping[str, Any] | None = None,
) -> Node:
    """Return a node, with the defaults that the API server fills in.

        make_node("a", allocatable={"cpu": 4}, taints=["gpu=a100:NoSchedule"])

    `images` maps each image's name to its size in bytes. `metadata`, `spec` and `status` take any
    other fields, spelt as in a manifest. A misspelt field raises `ValueError`.
    """
    if isinstance(taints, str):
        raise TypeError(f"taints is a list, such as [{taints!r}]")
    held = [{"names": [image], "sizeBytes": size} for image, size in (images or {}).items()]
    node = _manifest(
        "Node",
        metadata={**present(name=name, labels=labels, annotations=annotations), **(metadata or {})},
        spec={**present(taints=[_taint(text) for text in taints]), **(spec or {})},
        # The API server makes the capacity the allocatable amount too.
        status={**present(capacity=allocatable, images=held), **(status or {})},
    )
    return MadeNode._of(_checked(node), node)


def load_pods(path: str | os.PathLike[str], *, replicas: bool = False) -> list[Pod]:
    """Return the pods of a YAML or JSON file, as `kubesched run --pods` reads them.

    A workload, such as a Deployment, gives one pod. With `replicas=True`, it gives as many pods as
    its controller would start.
    """
    pods = manifests.load_pods(path, replicas=replicas)
    return [MadePod._of(pod, to_manifest(pod)) for pod in pods]


def load_nodes(path: str | os.PathLike[str]) -> list[Node]:
    """Return the nodes of a YAML or JSON file, as `kubesched run --nodes` reads them."""
    return [MadeNode._of(node, to_manifest(node)) for node in manifests.load_nodes(path)]


def load_objects(path: str | os.PathLike[str]) -> list[Manifest]:
    """Return the manifests of a YAML or JSON file, other than its pods and nodes.

    Pass the result to a harness as `objects`.
    """
    return [json.loads(each.data) for each in manifests.load_objects(path)]


def cluster_of(
    nodes: Iterable[Node], existing: Iterable[Pod], objects: Iterable[Mapping[str, Any]]
) -> Store:
    return Store([*api_objects(nodes, "Node"), *surroundings(existing, objects)])


def surroundings(
    existing: Iterable[Pod] = (), objects: Iterable[Mapping[str, Any]] = ()
) -> list[ApiObject]:
    views = existing if isinstance(existing, Message) else list(existing)
    pods = api_objects(views, "Pod")
    for view, pod in zip(views, pods, strict=True):
        # A file's pods have a uid, and may be pending. In a test's own, that is an oversight.
        if not view.spec.node_name and "uid" not in made(view, "Pod")._written["metadata"]:
            raise ValueError(f'the existing pod {pod.address} has no node; pass it node="NAME"')
    if isinstance(objects, Mapping):
        raise TypeError("expected a list of objects; put this one in brackets")
    return [*pods, *as_applied([*map(_other, objects)])]


def _other(given: Mapping[str, Any]) -> ApiObject:
    manifest = json.loads(json.dumps(given, default=_plain))
    match manifest:
        case {"apiVersion": "v1", "kind": "Pod" | "Node"}:
            raise ValueError("pods and nodes are not `objects`; use make_pod and make_node")
        case {"apiVersion": str(), "kind": str(), "metadata": {"name": str()}}:
            return ApiObject.plain(manifest)
    raise ValueError(f"an object needs apiVersion, kind and metadata.name; got {given!r:.100}")


def made(view: Pod | Node, kind: str) -> Made:
    if not isinstance(view, Made) or view._object.kind != kind:
        makers = f"make_{kind.lower()} or load_{kind.lower()}s"
        raise TypeError(f"expected a {kind} from {makers}, got {view!r:.100}")
    return view


def api_objects(views: Iterable[Pod | Node], kind: str) -> list[ApiObject]:
    """Return what the shim takes. A cluster cannot hold two objects of one name."""
    if isinstance(views, Message):
        raise TypeError(f"expected a list of {kind.lower()}s; put this one in brackets")
    objects = [made(view, kind)._object for view in views]
    for (_, name), count in Counter((each.namespace, each.name) for each in objects).items():
        if count > 1:
            raise ValueError(f"{count} {kind.lower()}s are named {name!r}; give each its own name")
    return objects


def container(name: str, image: str, requests: Mapping[str, Amount]) -> Manifest:
    # The API server refuses a request for a device or for huge pages without an equal limit.
    limits = {key: amount for key, amount in requests.items() if "/" in key or "hugepages" in key}
    return present(name=name, image=image, resources=present(requests=requests, limits=limits))


def present(**fields: object) -> Manifest:
    return {key: value for key, value in fields.items() if value}


def _taint(text: str) -> Manifest:
    match = _TAINT.fullmatch(text)
    if not match:
        raise ValueError(
            f'{text!r} is not a taint; write "key=value:Effect" or "key:Effect", where the effect'
            " is NoSchedule, PreferNoSchedule or NoExecute"
        )
    return present(key=match[1], value=match[2], effect=match[3])


def _manifest(kind: str, **parts: object) -> Manifest:
    """Return plain JSON values that share nothing with the caller's."""
    whole = {"apiVersion": "v1", "kind": kind, **present(**parts)}
    manifest: Manifest = json.loads(json.dumps(whole, default=_plain))
    return manifest


def _plain(value: object) -> object:
    if isinstance(value, Quantity):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a manifest cannot hold {value!r:.100}; write the value as YAML would")


def _checked(manifest: Manifest) -> ApiObject:
    try:
        return manifests.from_manifest(manifest, manifest["kind"], warn=_refuse)
    except InputError as error:
        raise ValueError(str(error)) from None


def _refuse(warning: str) -> NoReturn:
    """A misspelt field in a test would make it test something else."""
    raise ValueError(warning)
