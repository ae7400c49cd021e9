"""With random devices and claims, our feasible nodes and our devices are the scheduler's."""

import pytest

from kubesched_scheduler.stock import NEWEST
from support import device_oracle, stock_oracle

pytestmark = pytest.mark.cluster


@pytest.mark.parametrize("seed", range(100, 104))  # The recording has the first seeds.
def test_random_devices(cluster, tmp_path, seed):
    if stock_oracle.version_of(cluster) < NEWEST:
        pytest.skip(f"needs Kubernetes {NEWEST}, which has every feature of devices on")
    recording = stock_oracle.record(cluster, device_oracle.generate(seed))
    device_oracle.check(recording, tmp_path)
    assert len(recording["nodes"]) >= 10, "too dull"
