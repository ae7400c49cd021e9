"""kube-scheduler's default filters and scores, applied to the store as it is now.

`rules` has a file for each built-in plugin. The other modules let a rule answer without reading
every pod again: `_template` shares what is decoded among replicas, `_census` follows the store,
and `_memos` keeps a result for each node until that node changes.
"""

from kubesched_scheduler.stock._defaults import DEFAULT, NODE_LOCAL, defaults, facts_of
from kubesched_scheduler.stock._objects import KINDS
from kubesched_scheduler.stock._rule import Facts
from kubesched_scheduler.stock._settings import Settings
from kubesched_scheduler.stock._stock import ScoreFailed, Stock
from kubesched_scheduler.stock._template import template_of
from kubesched_scheduler.stock._verdicts import (
    code_in_cluster,
    is_about_missing_object,
    is_about_pod,
    reasons,
)
from kubesched_scheduler.stock._version import (
    NEWEST,
    OLDEST,
    VERSIONS,
    Version,
    chosen_version,
    nearest_known,
    version_of_nodes,
)
from kubesched_scheduler.stock.devices import device_capacity, held_devices

__all__ = [
    "DEFAULT",
    "KINDS",
    "NEWEST",
    "NODE_LOCAL",
    "OLDEST",
    "VERSIONS",
    "Facts",
    "ScoreFailed",
    "Settings",
    "Stock",
    "Version",
    "chosen_version",
    "code_in_cluster",
    "defaults",
    "device_capacity",
    "facts_of",
    "held_devices",
    "is_about_missing_object",
    "is_about_pod",
    "nearest_known",
    "reasons",
    "template_of",
    "version_of_nodes",
]
