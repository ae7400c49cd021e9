"""What the two routes' configurations share."""

from typing import Any

from kubesched_scheduler.profiles import API_VERSION, DEFAULT_SCHEDULER, KIND


def blank(scheduler_name: str | None) -> dict[str, Any]:
    profile = {"schedulerName": scheduler_name or DEFAULT_SCHEDULER}
    return {"apiVersion": API_VERSION, "kind": KIND, "profiles": [profile]}
