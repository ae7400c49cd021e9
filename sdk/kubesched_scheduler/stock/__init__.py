"""kube-scheduler's default filters and scores, applied to the store as it is now."""

from kubesched_scheduler.stock._settings import DEFAULT, Settings
from kubesched_scheduler.stock._stock import KINDS, Stock, is_about_pod, reasons

__all__ = ["DEFAULT", "KINDS", "Settings", "Stock", "is_about_pod", "reasons"]
