"""kube-scheduler 1.34's default filters and scores, applied to the store as it is now.

`rules` has a file for each built-in plugin. The other modules let a rule answer without reading
every pod again: `_template` shares what is decoded among replicas, `_census` follows the store,
and `_memos` keeps a result for each node until that node changes.
"""

from kubesched_scheduler.stock._objects import KINDS
from kubesched_scheduler.stock._settings import DEFAULT, Settings
from kubesched_scheduler.stock._stock import ScoreFailed, Stock
from kubesched_scheduler.stock._verdicts import is_about_missing_object, is_about_pod, reasons

__all__ = [
    "DEFAULT",
    "KINDS",
    "ScoreFailed",
    "Settings",
    "Stock",
    "is_about_missing_object",
    "is_about_pod",
    "reasons",
]
