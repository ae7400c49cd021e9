"""What the stock rules read of a pod, decoded once for all the pods that are alike."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakValueDictionary

from kubesched import Pod
from kubesched.helpers import (
    SCORING_DEFAULTS,
    amounts_of,
    pod_images,
    pod_requests,
    scoring_requests,
)
from kubesched.v1 import (
    Affinity,
    ObjectMeta,
    OwnerReference,
    Toleration,
    TopologySpreadConstraint,
    Volume,
)
from kubesched_scheduler.cluster import ApiObject, pod_view
from kubesched_scheduler.cluster.wire import spliced
from kubesched_scheduler.stock._outline import outline, resources_outline
from kubesched_scheduler.stock._version import Version

if TYPE_CHECKING:
    from kubesched_scheduler.stock.devices import Demand

ANY_ADDRESS = "0.0.0.0"
_SPEC, _STATUS = 2, 3


class HostPort(NamedTuple):
    protocol: str
    number: int
    address: str


class Needs:
    """What a pod's containers take of a node. Amounts are in the units of `amounts_of`."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._placed: dict[Version, Mapping[str, int]] = {}
        self._scored: dict[Version, Mapping[str, int]] = {}

    @cached_property
    def requests(self) -> Mapping[str, int]:
        """The requests of the pod being scheduled."""
        return amounts_of(pod_requests(Pod(self._data)))

    def when_placed(self, version: Version) -> Mapping[str, int]:
        """Return the requests of a pod on a node. Versions differ in how they count a resize."""
        if version not in self._placed:
            amounts = amounts_of(pod_requests(Pod(self._data), version=version))
            # Go counts an amount that overflows as 0, so the real scheduler binds such a pod.
            self._placed[version] = {x: y for x, y in amounts.items() if y < 2**63}
        return self._placed[version]

    def scored_when_placed(self, version: Version) -> Mapping[str, int]:
        """Return those requests as NodeResourcesFit's score counts them."""
        if version not in self._scored:
            self._scored[version] = amounts_of(scoring_requests(Pod(self._data), version=version))
        return self._scored[version]

    @cached_property
    def scored_when_tried(self) -> Mapping[str, int]:
        """The same for the pod being scheduled, whose pod-level requests that score overlooks."""
        return amounts_of(pod_requests(Pod(self._data), default=SCORING_DEFAULTS, pod_level=False))

    @cached_property
    def host_ports(self) -> Mapping[HostPort, int]:
        spec = Pod(self._data).spec
        sidecars = [each for each in spec.init_containers if each.restart_policy == "Always"]
        return {
            HostPort(port.protocol or "TCP", port.host_port, port.host_ip or ANY_ADDRESS): 1
            for container in (*sidecars, *spec.containers)
            for port in container.ports
            if port.host_port > 0
        }


class Spec:
    """The outline of a pod's spec. The pods of many Jobs share one, though their labels differ."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._pod = spliced(b"", _SPEC, data)

    @property
    def view(self) -> Pod:
        """A pod with only this spec, for the helpers. A kept one would keep all that it decoded."""
        return pod_view(self._pod)

    @cached_property
    def tolerations(self) -> tuple[bytes, ...]:
        """The encoded tolerations, as a key for results that depend on them."""
        tolerations: tuple[Toleration, ...] = self.view.spec.tolerations
        return tuple(each._data for each in tolerations)

    @cached_property
    def affinity(self) -> Affinity:
        return _affinity(self.view.spec.affinity._data)

    @cached_property
    def node_constraints(self) -> tuple[object, ...]:
        """The node selector and the required node affinity as a key, or empty if it has neither."""
        required = self.affinity.node_affinity.required_during_scheduling_ignored_during_execution
        return (*self.view.spec.node_selector.items(), *([required._data] if required else []))

    @cached_property
    def spread_constraints(self) -> tuple[TopologySpreadConstraint, ...]:
        return self.view.spec.topology_spread_constraints

    @cached_property
    def volumes(self) -> tuple[Volume, ...]:
        """Only the claims and the attached disks."""
        return tuple(each for each in self.view.spec.volumes if not each.image)

    @cached_property
    def images(self) -> tuple[str, ...]:
        return tuple(pod_images(self.view))

    @cached_property
    def images_with_volumes(self) -> tuple[str, ...]:
        return tuple(pod_images(self.view, volumes=True))

    @cached_property
    def device_claims(self) -> tuple[str, ...]:
        return tuple(claim.name for claim in self.view.spec.resource_claims)


class Template:
    """All the pods of one namespace that have one outline. Two are equal only if identical."""

    def __init__(self, namespace: str, metadata: bytes, spec: bytes, status: bytes) -> None:
        self.namespace = namespace
        self.spec, self.needs = _spec(spec), _needs_of(spec, status)
        self._metadata = metadata

    @cached_property
    def labels(self) -> dict[str, str]:
        return dict(ObjectMeta(self._metadata).labels.items())

    @cached_property
    def terminating(self) -> bool:
        return ObjectMeta(self._metadata).deletion_timestamp is not None

    @cached_property
    def controller(self) -> OwnerReference | None:
        owners = ObjectMeta(self._metadata).owner_references
        return next((each for each in owners if each.controller), None)


class Candidate(NamedTuple):
    """The pod that is being scheduled, as far as the stock rules can tell it from another."""

    template: Template
    node_name: str
    name: str
    """Empty unless the pod has an ephemeral volume, whose claim is named after the pod."""
    uid: str
    """Likewise."""
    devices: "Demand | None" = None
    nominated: tuple[ApiObject, ...] = ()
    """The pods that the store supposes on the one node in question, because they are nominated."""


_needs = lru_cache(maxsize=1024)(Needs)
_spec = lru_cache(maxsize=1024)(Spec)
_affinity = lru_cache(maxsize=256)(Affinity)
_templates: WeakValueDictionary[tuple[str, bytes, bytes, bytes], Template] = WeakValueDictionary()


@lru_cache(maxsize=1024)
def _needs_of(spec: bytes, status: bytes) -> Needs:
    return _needs(spliced(spliced(b"", _SPEC, resources_outline(spec)), _STATUS, status))


@lru_cache(maxsize=1024)
def template_of(pod: ApiObject) -> Template:
    """Return the pod's template, which lasts as long as anything refers to it."""
    key = pod.namespace, *outline(pod_view(pod.data))
    return _templates.get(key) or _templates.setdefault(key, Template(*key))


@lru_cache(maxsize=1024)
def candidate_of(pod: ApiObject) -> Candidate:
    template = template_of(pod)
    named = any(volume.ephemeral for volume in template.spec.volumes)
    name, uid = (pod.name, pod.uid) if named else ("", "")
    return Candidate(template, pod.view.spec.node_name, name, uid)
