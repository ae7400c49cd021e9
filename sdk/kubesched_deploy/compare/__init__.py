"""Schedules a dump with the real scheduler, with and without a plugin."""

from kubesched_deploy.compare._dump import Dump
from kubesched_deploy.compare._effects import Comparison, Figure, Workload
from kubesched_deploy.compare._summary import FULLNESS, Summary
from kubesched_deploy.compare._trial import compare

__all__ = [
    "FULLNESS",
    "Comparison",
    "Dump",
    "Figure",
    "Summary",
    "Workload",
    "compare",
]
