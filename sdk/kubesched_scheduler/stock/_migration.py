"""The old in-tree kinds of volume, which the scheduler treats as volumes of a CSI driver."""

from typing import NamedTuple

from kubesched_scheduler.stock._objects import Manifest, Objects

ZONE, OLD_ZONE = "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"
REGION, OLD_REGION = "topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"
ZONE_SEPARATOR = "__"
"""A regional disk lists its zones in one label, with this between them."""

_MIGRATED = "storage.alpha.kubernetes.io/migrated-plugins"


class InTree(NamedTuple):
    plugin: str
    driver: str
    source: str
    """The field of a PersistentVolume's spec, or of a pod's volume."""
    handle: str
    """The field of that source which names the disk."""
    zone_label: str = ""
    """The driver's own label for a node's zone."""


PORTWORX = InTree("kubernetes.io/portworx-volume", "pxd.portworx.com", "portworxVolume", "volumeID")
IN_TREE = (
    InTree(
        "kubernetes.io/aws-ebs",
        "ebs.csi.aws.com",
        "awsElasticBlockStore",
        "volumeID",
        "topology.ebs.csi.aws.com/zone",
    ),
    InTree("kubernetes.io/azure-disk", "disk.csi.azure.com", "azureDisk", "diskURI"),
    InTree(
        "kubernetes.io/cinder",
        "cinder.csi.openstack.org",
        "cinder",
        "volumeID",
        "topology.cinder.csi.openstack.org/zone",
    ),
    InTree(
        "kubernetes.io/gce-pd",
        "pd.csi.storage.gke.io",
        "gcePersistentDisk",
        "pdName",
        "topology.gke.io/zone",
    ),
    PORTWORX,
)


def in_tree_kind(volume: Manifest) -> InTree | None:
    return next((kind for kind in IN_TREE if kind.source in volume["spec"]), None)


def has_migrated(objects: Objects, node: str, plugin: str) -> bool:
    """Return whether a node's CSINode says that a CSI driver has taken over from this plugin."""
    found = objects.get("CSINode", node)
    annotations = found["metadata"].get("annotations", {}) if found else {}
    return plugin in annotations.get(_MIGRATED, "").split(",")


def migrated_terms(volume: Manifest, zone_label: str) -> list[Manifest]:
    """Return a volume's node selector terms, with its zones under the CSI driver's own label."""
    terms = volume["spec"].get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", [])
    keys = {each.get("key") for term in terms for each in term.get("matchExpressions", ())}
    labels = volume["metadata"].get("labels", {})
    zone = next((key for where in (keys, labels) for key in (ZONE, OLD_ZONE) if key in where), "")
    if not zone:
        return list(terms)
    renamed = {zone: zone_label} | ({OLD_REGION: REGION} if zone == OLD_ZONE else {})
    added = []
    if zone not in keys:
        added = [
            {"key": zone_label, "operator": "In", "values": labels[zone].split(ZONE_SEPARATOR)}
        ]

    def migrated(term: Manifest) -> Manifest:
        own = term.get("matchExpressions", ())
        own = [each | {"key": renamed.get(key := each.get("key", ""), key)} for each in own]
        return term | {"matchExpressions": own + added}

    return [migrated(term) for term in terms or [{}]]
