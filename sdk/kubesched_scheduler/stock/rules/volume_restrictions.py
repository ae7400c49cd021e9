"""VolumeRestrictions keeps pods from sharing a volume that cannot be shared.

A ReadWriteOncePod claim serves one pod in the whole cluster. A disk that is written into the pod
itself, and not claimed, serves one pod on each node, unless all of them only read it.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from kubesched_host.records import Verdict
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.stock._census import Host
from kubesched_scheduler.stock._claims import claims_of, not_found
from kubesched_scheduler.stock._rule import FILTERING, Check, Facts, Rule, refusing_all
from kubesched_scheduler.stock._template import Candidate, Template
from kubesched_scheduler.stock._verdicts import PodVerdict
from kubesched_scheduler.stock._version import Version

_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already"
    " in-use by another pod"
)


class _Mount(NamedTuple):
    disk: tuple[str, ...]
    shareable: bool


class VolumeRestrictions(Rule):
    about_volumes = True

    @staticmethod
    def facts(version: Version) -> Facts:
        return Facts(FILTERING, prepared=("filter",))

    def pre_filter(self, pod: Candidate) -> PodVerdict | None:
        for claim in claims_of(self.objects, pod.template, pod.name):
            if claim.manifest is None and not claim.ephemeral:
                return self.refuse_pod(not_found("persistentvolumeclaim", claim.name))
        return None

    def checks(self, pod: Candidate) -> Iterator[Check]:
        if mounts := tuple(_mounts(pod.template)):
            refusal = partial(self._refusal, mounts)
            yield self.memos.per_host((self.name, mounts), refusal).__getitem__
        for name, ephemeral, claim in claims_of(self.objects, pod.template, pod.name):
            modes = claim["spec"].get("accessModes", ()) if claim and not ephemeral else ()
            address = pod.template.namespace, name
            if "ReadWriteOncePod" in modes and address in self.census.index(_nodes_by_claim):
                yield refusing_all(self.unschedulable(_IN_USE))

    def _refusal(self, mounts: tuple[_Mount, ...], host: Host) -> Verdict | None:
        theirs = host.total(_mounts)
        for disk, shareable in mounts:
            if (disk, False) in theirs or (not shareable and (disk, True) in theirs):
                return self.unschedulable("node(s) had no available disk")
        return None


def _mounts(pod: Template) -> dict[_Mount, int]:
    mounts = []
    for volume in pod.spec.volumes:
        if gce := volume.gce_persistent_disk:
            mounts.append(_Mount(("gce", gce.pd_name), gce.read_only))
        elif ebs := volume.aws_elastic_block_store:
            mounts.append(_Mount(("ebs", ebs.volume_id), shareable=False))
        elif iscsi := volume.iscsi:
            mounts.append(_Mount(("iscsi", iscsi.iqn), iscsi.read_only))
        elif rbd := volume.rbd:
            mounts += [_Mount(("rbd", m, rbd.pool, rbd.image), rbd.read_only) for m in rbd.monitors]
    return dict.fromkeys(mounts, 1)


def _nodes_by_claim(host: Host, pod: ApiObject) -> list[tuple[tuple[str, str], str]]:
    claims = (volume.persistent_volume_claim for volume in host.template(pod).spec.volumes)
    return [((pod.namespace, claim.claim_name), host.name) for claim in claims if claim]
