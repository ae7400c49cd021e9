"""wazero's date and random bytes are fake, so a hook that asks for either fails."""

import pytest

from kubesched import Code
from support import guests, stage
from support.wazero import GoHostError

pytestmark = pytest.mark.go


@pytest.fixture
def ask(load):
    plugin, pod = load("dated:Asks"), stage.pod("web")

    def ask(name):
        plugin.call("prefilter", pod)
        result = plugin.call("filter", pod, node=name)
        assert not result.trap
        return result

    return ask


def test_each_way_to_ask_fails_and_names_serve(ask):
    dated = guests.module("dated")
    for name in (*dated.DATES, *dated.SECURE, "default", "accepted"):
        result = ask(name)
        assert result.code == Code.ERROR, name
        assert "run the plugin with `kubesched serve`" in result.reason, name
    assert "(dated.py:" in ask("dependency").reason
    assert ask("given").reason == "1970-01-02"


def test_logging_and_plain_random_work(ask):
    logged = ask("logging")
    assert ([line["message"] for line in logged.logs], logged.reason) == (["logged"], "1970")
    for name in guests.module("dated").PLAIN:
        assert 0 <= float(ask(name).reason) != float(ask(name).reason)


def test_a_maintenance_window_passes_no_node(go, load):
    dated = guests.module("dated")
    notes = {dated.SINCE: "2025-01-01T00:00Z", dated.UNTIL: "2999-01-01T00:00Z"}
    go.set_cluster([{"metadata": {"name": "down", "annotations": notes}}])
    result = load("dated:Window").call("filter", stage.pod("web"), node="down")
    assert result.code == Code.ERROR
    assert "reads the date" in result.reason


def test_a_constructor_that_reads_the_date_stops_the_start(load):
    with pytest.raises(GoHostError, match="kubesched serve"):
        load("dated:AsksAtStart")
