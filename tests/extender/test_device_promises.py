"""How long the planner waits for Kubernetes' own work on claims, on a made-up clock."""

import time

import pytest

from kubesched import Pod, QueueSortPlugin
from kubesched.testing import make_claim, make_devices, make_node, make_pod
from kubesched_extender.plugin_process.planner.stages import PlanningStages
from kubesched_extender.settings import PlannerSettings
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.plugins import Plugin, native_guest

CLAIM = make_claim("own", shared=True)
POD = make_pod("train", claims=[CLAIM])._object


class Ordering(QueueSortPlugin):
    watches = (Pod,)

    def queue_key(self, pod):
        return (0,)


@pytest.fixture
def promised():
    """Return a function that shows the planner objects, and says if the pod has a promise later."""
    clock = [time.time()]
    with Plugin(native_guest(Ordering, "p")) as plugin:
        stages = PlanningStages(plugin, bool, PlannerSettings(), bool, clock=lambda: clock[0])
        stages.adopt(["default-scheduler"])
        given = make_node("n", allocatable={"pods": 9})._object, POD
        stages.update([(each, "") for each in given], ())

        def after(seconds, *manifests):
            stages.update([(ApiObject.plain(each), "") for each in manifests], ())
            held = []
            for _ in range(seconds):
                held.append(bool(stages.plan(0, ()).promised))
                clock[0] += 1
                stages.update((), ())
            return all(held)

        yield after


def allocated(name, uid, **result):
    device = {"request": "devices", "driver": "gpu.example.com", "pool": "n", "device": "device-0"}
    status = {
        "allocation": {"devices": {"results": [device | result]}},
        "reservedFor": [{"resource": "pods", "name": "train", "uid": uid}],
    }
    return make_claim(name, shared=True) | {"status": status}


def test_a_promise_ends_soon_if_the_scheduler_has_no_reason_to_wait(promised):
    assert promised(2, *make_devices("n", 1), CLAIM)
    assert not promised(10, allocated("own", POD.uid))


def test_a_promise_lasts_as_long_as_the_scheduler_waits_for_binding_conditions(promised):
    assert promised(2, *make_devices("n", 1), CLAIM)
    assert promised(610, allocated("own", POD.uid, bindingConditions=["Attached"]))
    assert not promised(60)


def test_a_promise_lasts_while_the_device_of_a_pod_that_has_gone_is_freed(promised):
    assert promised(40, *make_devices("n", 1), CLAIM, allocated("old", "gone"))
