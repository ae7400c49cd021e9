"""In our own host, a built plugin has the date and the randomness that its source has."""

import random
import time

import pytest

from kubesched import Code
from kubesched_scheduler.cluster import Store
from kubesched_scheduler.manifests import from_manifest
from support import guests
from support.guests import KINDS
from support.shim import pod, shared_plugin

DAY = 86_400


def ask(kind, names, **options):
    """Return one instance's answers."""
    with shared_plugin("dated:Asks", kind, **options) as plugin:
        calls = [plugin.call("filter", pod=pod(), node=name) for name in names]
    assert [call.reason for call in calls if call.code != Code.UNSCHEDULABLE] == []
    return [call.reason for call in calls]


@pytest.mark.parametrize("kind", KINDS)
def test_the_date_is_todays(kind):
    names = list(guests.module("dated").DATES)
    for name, answer in zip(names, ask(kind, names), strict=True):
        assert abs(float(answer) - time.time()) < 2 * DAY, name
    assert int(*ask(kind, ["logging"])) >= 2025


@pytest.mark.parametrize("kind", KINDS)
def test_a_node_in_its_maintenance_window_is_refused(kind):
    dated = guests.module("dated")
    notes = {dated.SINCE: "2025-01-01T00:00Z", dated.UNTIL: "2999-01-01T00:00Z"}
    nodes = Store([from_manifest({"metadata": {"name": "down", "annotations": notes}}, "Node")])
    with shared_plugin("dated:Window", kind) as plugin:
        assert plugin.call("filter", nodes, pod(), "down").reason == "in maintenance"


@pytest.mark.parametrize("kind", ["component", "core"])
def test_only_a_seeded_generator_repeats_between_instances(kind):
    dated = guests.module("dated")
    names = ["seeded", *dated.SECURE, *dated.PLAIN]
    first, second = ask(kind, names), ask(kind, names)
    assert [
        name for name, *both in zip(names, first, second, strict=True) if len({*both}) == 1
    ] == ["seeded"]
    assert float(first[0]) == random.Random(7).random()


def test_a_host_that_asks_hears_once_of_each_line_that_needs_serve():
    heard = []
    names = ["logging", "random", "given", "accepted", "dependency", "dependency", "secrets"]
    ask("core", names, explain=True, warn=heard.append)
    date, entropy = heard
    assert date.startswith("dated.py:")
    assert "reads the date" in date
    assert "secure random bytes" in entropy
    assert all("`kubesched serve`" in each for each in heard)
