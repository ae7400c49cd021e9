"""VolumeZone keeps a pod to the zones and regions in the labels of its claims' volumes."""

from collections.abc import Iterator
from functools import partial

from kubesched_host.records import Verdict
from kubesched_scheduler.stock._census import Site
from kubesched_scheduler.stock._claims import (
    ClaimedVolume,
    claims_of,
    class_name,
    is_new,
    not_found,
    volume_name,
    waits_for_pod,
)
from kubesched_scheduler.stock._migration import OLD_REGION, OLD_ZONE, REGION, ZONE, ZONE_SEPARATOR
from kubesched_scheduler.stock._rule import FILTERING, Check, Facts, Rule
from kubesched_scheduler.stock._template import Candidate
from kubesched_scheduler.stock._verdicts import PodVerdict
from kubesched_scheduler.stock._version import Version

_LABELS = {OLD_ZONE: ZONE, OLD_REGION: REGION, ZONE: ZONE, REGION: REGION}
"""Each label that counts, and the label that a node may have in its place."""

_Places = tuple[tuple[str, frozenset[str]], ...]


class VolumeZone(Rule):
    about_volumes = True
    node_local = True

    @staticmethod
    def facts(version: Version) -> Facts:
        return Facts(FILTERING)

    def pre_filter(self, pod: Candidate) -> PodVerdict | None:
        for claim in claims_of(self.objects, pod.template, pod.name):
            if not claim.ephemeral and (problem := self._problem(claim)):
                return self.refuse_pod(problem)
        return None

    def checks(self, pod: Candidate) -> Iterator[Check]:
        if places := tuple(self._places(pod)):
            refusal = partial(self._refusal, places)
            yield self.memos.sieve((self.name, places), refusal)

    def _problem(self, claim: ClaimedVolume) -> str | None:
        if claim.manifest is None:
            return not_found("persistentvolumeclaim", claim.name)
        if name := volume_name(claim.manifest):
            found = self.objects.get("PersistentVolume", name)
            return None if found else not_found("persistentvolume", name)
        if is_new(claim.manifest):
            return None
        if not (name := class_name(claim.manifest)):
            return "PersistentVolumeClaim had no pv name and storageClass name"
        if (storage_class := self.objects.get("StorageClass", name)) is None:
            return not_found("storageclass.storage.k8s.io", name)
        return None if waits_for_pod(storage_class) else "PersistentVolume had no name"

    def _places(self, pod: Candidate) -> Iterator[tuple[str, frozenset[str]]]:
        for _, ephemeral, claim in claims_of(self.objects, pod.template, pod.name):
            volume = claim and self.objects.get("PersistentVolume", volume_name(claim))
            labels = volume["metadata"].get("labels", {}) if volume and not ephemeral else {}
            for key in _LABELS:
                values = frozenset(labels.get(key, "").split(ZONE_SEPARATOR))
                if "" not in values:
                    yield key, values

    def _refusal(self, places: _Places, site: Site) -> Verdict | None:
        labels = site.labels
        # The nodes of a cluster with one zone may have none of the labels.
        if labels.keys().isdisjoint(_LABELS):
            return None
        if all(labels.get(key, labels.get(_LABELS[key])) in values for key, values in places):
            return None
        return self.unresolvable("node(s) had no available volume zone")
