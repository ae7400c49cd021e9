"""A long queue of jobs that all differ is not tried again and again, and loses nothing by that."""

import random

import pytest

from kubesched_scheduler.cycle import Profile
from kubesched_scheduler.plugins import Plugin, open_guest
from kubesched_scheduler.simulation import Simulation, load_trace
from support.simulating import files, node, pod

ZONES = """
from kubesched import *

class Plugin(FilterPlugin):
    watches = {watches}

    def filter(self, state, pod, node_info):
        if node_info.node.metadata.labels["zone"] != pod.metadata.labels["zone"]:
            return Status.unschedulable("another zone")
"""
NODES = [node(f"n{index}", {"zone": zone}) for index, zone in enumerate("aabbc")]


def jobs(count):
    rng = random.Random(count)
    rows = (
        f"j{n},{n},{rng.randint(10, 99)},{rng.choice('124')},{rng.choice('ab')}"
        for n in range(count)
    )
    return "\n".join(["name,arrival,duration,cpu,label:zone", *rows])


def run(folder, pods, profile, nodes=NODES):
    """Return each pod's stays, and the number of attempts."""
    cycles = []
    result = Simulation(
        load_trace(*files(folder, nodes, pods)), profile, listener=cycles.append
    ).run()
    return [each.stays for each in result.pods], len(cycles)


def with_zones(folder, pods, watches):
    (path := folder / f"zones_{len(watches)}.py").write_text(ZONES.format(watches=watches))
    with Plugin(open_guest(path)) as plugin:
        return run(folder, pods, Profile.of(plugin))


def test_a_plugin_that_cannot_see_other_pods_gives_the_same_starts_with_fewer_attempts(tmp_path):
    stays, attempts = with_zones(tmp_path, jobs(24), "[]")
    expected, every_time = with_zones(tmp_path, jobs(24), "[Pod]")
    assert stays == expected
    assert attempts < every_time / 2


@pytest.mark.parametrize("plugin", [False, True])
def test_attempts_grow_with_the_jobs_and_not_with_their_square(tmp_path, plugin):
    pods = jobs(150)
    stays, attempts = (
        with_zones(tmp_path, pods, "[]") if plugin else run(tmp_path, pods, Profile({}))
    )
    assert all(stays)
    assert attempts < 6 * 150


def test_a_pod_that_a_label_keeps_out_does_not_hold_up_its_twin_without_the_label(tmp_path):
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"noisy": "yes"}}}
    shy = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    cluster = [NODES[0], pod("shy", cpu=1, nodeName="n0", affinity=shy)]
    noisy = pod("noisy", "1s", cpu=3, metadata={"labels": {"noisy": "yes"}})
    pods = [pod("first", "0s", "1m", cpu=3), noisy, pod("quiet", "2s", cpu=3)]
    stays, _ = run(tmp_path, pods, Profile({}), cluster)
    assert [[stay.start for stay in each] for each in stays] == [[0], [], [60_000]]
