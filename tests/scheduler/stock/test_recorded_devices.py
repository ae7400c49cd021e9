"""DynamicResources gives the answers, and chooses the devices, that kube-scheduler did.

`support.device_oracle` says how they are recorded.
"""

import gzip
import json
from functools import cache

import pytest

from support import device_oracle, stock_oracle


@cache
def recordings():
    return json.loads(gzip.decompress(device_oracle.SAMPLE.read_bytes()))


@pytest.mark.parametrize("seed", device_oracle.SEEDS)
def test_feasible_nodes_reasons_scores_and_devices_are_equal(seed, tmp_path):
    device_oracle.check(recordings()[str(seed)], tmp_path)


def test_the_sample_exercises_every_feature():
    every = recordings().values()
    reasons = str([x["reasons"] for each in every for x in each["answers"].values()])
    allocations = json.dumps([x.get("status") for each in every for x in each["claims"]])
    refusals = "cannot allocate", "not available on", "does not exist", stock_oracle.FAILED
    granted = (
        *("shareID", "adminAccess", "tolerations", "/s1", "container-0", "matchExpressions"),
        *(device_oracle.MIG, device_oracle.DISK),
    )
    assert [x for x in refusals if x not in reasons] == []
    assert [x for x in granted if x not in allocations] == []
