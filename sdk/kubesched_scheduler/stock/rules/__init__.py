"""One file for each of kube-scheduler's built-in plugins, with its codes and reasons."""

from kubesched_scheduler.stock._rule import Rule
from kubesched_scheduler.stock._version import Version
from kubesched_scheduler.stock.rules.balanced_allocation import NodeResourcesBalancedAllocation
from kubesched_scheduler.stock.rules.dynamic_resources import DynamicResources
from kubesched_scheduler.stock.rules.image_locality import ImageLocality
from kubesched_scheduler.stock.rules.inter_pod_affinity import InterPodAffinity
from kubesched_scheduler.stock.rules.node_affinity import NodeAffinity
from kubesched_scheduler.stock.rules.node_declared_features import NodeDeclaredFeatures
from kubesched_scheduler.stock.rules.node_name import NodeName
from kubesched_scheduler.stock.rules.node_ports import NodePorts
from kubesched_scheduler.stock.rules.node_resources_fit import NodeResourcesFit
from kubesched_scheduler.stock.rules.node_unschedulable import NodeUnschedulable
from kubesched_scheduler.stock.rules.node_volume_limits import NodeVolumeLimits
from kubesched_scheduler.stock.rules.pod_topology_spread import PodTopologySpread
from kubesched_scheduler.stock.rules.taint_toleration import TaintToleration
from kubesched_scheduler.stock.rules.volume_binding import VolumeBinding
from kubesched_scheduler.stock.rules.volume_restrictions import VolumeRestrictions
from kubesched_scheduler.stock.rules.volume_zone import VolumeZone

RULES: tuple[type[Rule], ...] = (
    NodeName,
    NodeUnschedulable,
    TaintToleration,
    NodeAffinity,
    NodePorts,
    NodeResourcesFit,
    VolumeRestrictions,
    NodeVolumeLimits,
    VolumeBinding,
    VolumeZone,
    PodTopologySpread,
    InterPodAffinity,
    DynamicResources,
    NodeResourcesBalancedAllocation,
    ImageLocality,
    NodeDeclaredFeatures,
)


def in_order(version: Version) -> tuple[type[Rule], ...]:
    """Return the rules in the order of that version's default profile."""
    return RULES if version >= (1, 37) else (NodeUnschedulable, NodeName, *RULES[2:])
