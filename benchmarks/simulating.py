"""Runs `kubesched simulate` as a user would, and measures its whole process."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple


class Simulated(NamedTuple):
    jobs: dict[str, Any]
    """The first run's figures for whole jobs."""
    seconds: float
    """Of processor time."""
    megabytes: float


def simulated(command: Sequence[str], what: str, *, quiet: bool = False) -> Simulated:
    """Exit unless the command succeeds and every job finishes. `what` names the run."""
    errors = subprocess.DEVNULL if quiet else None
    with subprocess.Popen([*command, "-o", "json"], stdout=subprocess.PIPE, stderr=errors) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"kubesched simulate failed with {what}")
    jobs = json.loads(output)["runs"][0]["jobs"]
    if jobs["finished"] != jobs["total"]:
        sys.exit(f"with {what}, only {jobs['finished']} of {jobs['total']} jobs finished")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Simulated(jobs, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)
