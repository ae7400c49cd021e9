"""The one store of a cluster's objects, fed by a dump, a placement or a watch."""

from kubesched_scheduler.cluster._journal import Nomination
from kubesched_scheduler.cluster._load import requests_of
from kubesched_scheduler.cluster._objects import ApiObject, pod_view
from kubesched_scheduler.cluster._store import FINISHED_PHASES, Store

__all__ = ["FINISHED_PHASES", "ApiObject", "Nomination", "Store", "pod_view", "requests_of"]
