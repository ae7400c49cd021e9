"""VolumeBinding keeps a pod to the nodes that its claims' volumes can reach.

For a bound claim that is the volume's node affinity. A claim that is not bound yet is undecided.
If it waits for its first pod, a node is still refused when no free volume is in reach of the node
and the storage class cannot make one there. The score, from 1.37 on, is 0 on every node unless the
pod has such a claim.
"""

from collections.abc import Hashable, Iterator
from functools import partial
from itertools import filterfalse
from typing import NamedTuple

from kubesched import Node, Quantity
from kubesched.helpers import matches_node_selector
from kubesched.v1 import NodeSelector
from kubesched_host.records import Verdict
from kubesched_scheduler.manifests.encoding import encode
from kubesched_scheduler.stock._census import Site
from kubesched_scheduler.stock._claims import (
    ClaimedVolume,
    claims_of,
    class_name,
    is_bound,
    is_new,
    not_found,
    volume_name,
    waits_for_pod,
)
from kubesched_scheduler.stock._migration import has_migrated, in_tree_kind, migrated_terms
from kubesched_scheduler.stock._objects import Manifest
from kubesched_scheduler.stock._rule import FILTERING, SCORING, Check, Facts, Rule
from kubesched_scheduler.stock._template import Candidate
from kubesched_scheduler.stock._verdicts import PodVerdict
from kubesched_scheduler.stock._version import Version

_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_NO_PROVISIONER = ("", "kubernetes.io/no-provisioner")
_OUT_OF_REACH = "node(s) didn't match PersistentVolume's node affinity"
_NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
_VOLUME_GONE = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"

_Reach = bytes | None
"""An encoded node selector, or None for every node."""


class _Bound(NamedTuple):
    """Where a bound claim's volume can be used."""

    reach: _Reach
    plugin: str = ""
    """For an in-tree volume: on a node that has migrated from this plugin, `migrated` applies."""
    migrated: _Reach = None


class VolumeBinding(Rule):
    about_volumes = True
    node_local = True

    @staticmethod
    def facts(version: Version) -> Facts:
        return Facts((*FILTERING, *SCORING, "reserve", "preBind"), prepared=("filter",))

    def pre_filter(self, pod: Candidate) -> PodVerdict | None:
        claims = list(claims_of(self.objects, pod.template, pod.name))
        for claim in claims:
            if problem := _problem(pod, claim):
                return self.refuse_pod(problem)
        for _, _, manifest in claims:
            if manifest and not (is_bound(manifest) or is_new(manifest) or self._waits(manifest)):
                return self.refuse_pod("pod has unbound immediate PersistentVolumeClaims")
        return None

    def checks(self, pod: Candidate) -> Iterator[Check]:
        bound: list[_Bound | None] = []
        choices: list[frozenset[_Reach]] = []
        for _, _, claim in claims_of(self.objects, pod.template, pod.name):
            if claim and is_bound(claim):
                volume = self.objects.get("PersistentVolume", volume_name(claim))
                bound.append(_bound(volume) if volume else None)
            elif claim and self._waits(claim):
                if selected := claim["metadata"].get("annotations", {}).get(_SELECTED_NODE):
                    yield partial(self._unless_selected, selected)
                choices.append(self._choices(claim, provision_only=bool(selected)))
        if bound or choices:
            key = tuple(bound), tuple(choices)
            in_tree = any(each and each.plugin for each in bound)
            version = self.objects.version("CSINode") if in_tree else None
            refusal = partial(self._refusal, *key)
            yield self.memos.sieve((self.name, key, version), refusal)

    def undecided(self, pod: Candidate) -> Iterator[str]:
        for name, ephemeral, claim in claims_of(self.objects, pod.template, pod.name):
            if claim is None:
                pending = ephemeral
            else:
                pending = not is_bound(claim) and (is_new(claim) or self._waits(claim))
            if pending:
                score = ", and its score by storage capacity" if self.version >= (1, 37) else ""
                yield f'claim "{name}", whose volume is yet to be provisioned or bound{score}'

    def _waits(self, claim: Manifest) -> bool:
        storage_class = self.objects.get("StorageClass", class_name(claim))
        return waits_for_pod(storage_class) and not volume_name(claim)

    def _unless_selected(self, selected: str, name: str) -> Verdict | None:
        return None if name == selected else self.unresolvable(_NO_VOLUME)

    def _choices(self, claim: Manifest, provision_only: bool) -> frozenset[_Reach]:
        """Return the reach of each volume that a waiting claim could get."""
        storage_class = self.objects.get("StorageClass", class_name(claim)) or {}
        choices: set[_Reach] = set()
        if storage_class.get("provisioner", "") not in _NO_PROVISIONER:
            choices.add(_allowed_topologies(storage_class))
        if not provision_only and None not in choices:
            free = self.objects.derived("PersistentVolume", _by_owner)
            metadata, size = (
                claim["metadata"],
                _size(claim["spec"].get("resources", {}), "requests"),
            )
            for owner in (class_name(claim), (metadata.get("namespace"), metadata.get("name"))):
                choices.update(reach for room, reach in free.get(owner, ()) if room >= size)
        return frozenset(choices)

    def _refusal(
        self, bound: tuple[_Bound | None, ...], choices: tuple[frozenset[_Reach], ...], site: Site
    ) -> Verdict | None:
        # A volume's node affinity sees the node's labels, and not its name.
        node = Node()
        vars(node.metadata)["labels"] = site.labels

        def reaches(reach: _Reach) -> bool:
            return reach is None or matches_node_selector(NodeSelector(reach), node)

        def usable(volume: _Bound | None) -> bool:
            if (
                volume
                and volume.plugin
                and has_migrated(self.objects, site.object.name, volume.plugin)
            ):
                return reaches(volume.migrated)
            return volume is not None and reaches(volume.reach)

        unusable = list(filterfalse(usable, bound))[:1]  # The scheduler stops at the first.
        problems = {
            _OUT_OF_REACH: any(unusable),
            _NO_VOLUME: not all(any(map(reaches, each)) for each in choices),
            _VOLUME_GONE: None in unusable,
        }
        reason = ", ".join(text for text, found in problems.items() if found)
        return self.unresolvable(reason) if reason else None


def _problem(pod: Candidate, claim: ClaimedVolume) -> str | None:
    """Return why the pod cannot use the claim at all."""
    name, manifest, namespace = claim.name, claim.manifest, pod.template.namespace
    if manifest is None:
        # A controller is about to make an ephemeral volume's claim.
        return None if claim.ephemeral else not_found("persistentvolumeclaim", name)
    if manifest["status"].get("phase") == "Lost":
        volume = volume_name(manifest)
        return f'persistentvolumeclaim "{name}" bound to non-existent persistentvolume "{volume}"'
    if "deletionTimestamp" in manifest["metadata"]:
        return f'persistentvolumeclaim "{name}" is being deleted'
    owners = manifest["metadata"].get("ownerReferences", ())
    owned = any(owner.get("controller") and owner.get("uid") == pod.uid for owner in owners)
    if claim.ephemeral and not owned and not is_new(manifest):
        stranger = f"pod {namespace}/{pod.name} (pod is not owner)"
        return f"PVC {namespace}/{name} was not created for {stranger}"
    return None


def _reach(volume: Manifest) -> _Reach:
    required = volume["spec"].get("nodeAffinity", {}).get("required")
    return None if required is None else encode("NodeSelector", required)


def _bound(volume: Manifest) -> _Bound:
    kind = in_tree_kind(volume)
    if kind and kind.zone_label and (terms := migrated_terms(volume, kind.zone_label)):
        return _Bound(
            _reach(volume), kind.plugin, encode("NodeSelector", {"nodeSelectorTerms": terms})
        )
    return _Bound(_reach(volume))


def _allowed_topologies(storage_class: Manifest) -> _Reach:
    terms = [
        {
            "matchExpressions": [
                {**e, "operator": "In"} for e in term.get("matchLabelExpressions", ())
            ]
        }
        for term in storage_class.get("allowedTopologies", ())
    ]
    return encode("NodeSelector", {"nodeSelectorTerms": terms}) if terms else None


def _size(holder: Manifest, field: str) -> int:
    return Quantity(holder.get(field, {}).get("storage", 0)).value


def _by_owner(volumes: list[Manifest]) -> dict[Hashable, list[tuple[int, _Reach]]]:
    """Return each volume's size and reach, under the claim it is kept for, or else its class."""
    found: dict[Hashable, list[tuple[int, _Reach]]] = {}
    for volume in volumes:
        claim = volume["spec"].get("claimRef")
        owner = (claim.get("namespace"), claim.get("name")) if claim else class_name(volume)
        found.setdefault(owner, []).append((_size(volume["spec"], "capacity"), _reach(volume)))
    return found
