"""The watch reads pods in one pass of its own, which must agree with the SDK's views."""

import pytest

from kubesched_extender.needs import PODS
from kubesched_extender.server.kube.wire import Protobuf, Seen
from support.extender import pod
from support.mock_api import encode, frame


@pytest.mark.parametrize("size", [1, 200, 20_000])
@pytest.mark.parametrize("node", ["", "n1"])
@pytest.mark.parametrize("terminating", [False, True])
def test_a_pod_loses_only_its_managed_fields(size, node, terminating):
    manifest = pod(note="x" * size) | {"status": {"phase": "Running"}}
    manifest["spec"] = {"nodeName": node, "activeDeadlineSeconds": size, "priority": -1}
    manifest["metadata"] |= {"resourceVersion": "7", "finalizers": ["a/b"], "generation": size}
    if terminating:
        manifest["metadata"]["deletionTimestamp"] = "2026-01-05T10:00:00Z"
    lean = encode("Pod", manifest)
    manifest["metadata"]["managedFields"] = [{"manager": "kubelet"}, {"manager": "y" * size}]
    sent = frame("Pod", "ADDED", encode("Pod", manifest))

    buffer = bytearray(sent + sent[:-1])
    (read,) = Protobuf(PODS).frames(buffer)
    assert read.object == Seen("shop/web", "uid-web", "7", lean, node, terminating)
    assert buffer == sent[:-1]
