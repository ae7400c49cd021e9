"""The one store of a cluster's objects, fed by a dump, a placement or a watch."""

from kubesched_scheduler.cluster._objects import ApiObject, pod_view
from kubesched_scheduler.cluster._store import FINISHED_PHASES, Cluster, Nomination

__all__ = ["FINISHED_PHASES", "ApiObject", "Cluster", "Nomination", "pod_view"]
