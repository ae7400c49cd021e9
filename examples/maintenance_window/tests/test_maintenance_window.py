from datetime import datetime, timedelta

import pytest
from maintenance_window import LABEL, windows

from kubesched.testing import check_contract, make_node, make_pod, strategies

NODES = [make_node(name, labels={LABEL: name}) for name in (*windows.WINDOWS, "unknown")]


def scores(plugin, created):
    return plugin.schedule(make_pod(metadata={"creationTimestamp": created}), NODES).scores


def test_a_node_scores_by_the_time_until_its_window(plugin):
    # 02:00 on Sunday in Tokyo is 42 hours away, and the second Tuesday is 9 days after that.
    expected = {"tokyo-weekly": 25, "berlin-monthly": 100, "unknown": 100}
    assert scores(plugin, "2026-05-28T23:00:00Z") == expected


@pytest.mark.parametrize(
    ("created", "score"),
    [("2026-01-14T02:30:00Z", 0), ("2026-07-15T01:30:00Z", 0), ("2026-07-15T02:30:00Z", 100)],
)
def test_a_window_follows_summer_time(plugin, created, score):
    assert scores(plugin, created)["berlin-monthly"] == score


def test_the_calendar_is_an_ordinary_module():
    moment = datetime.fromisoformat("2026-05-31T01:00:00+09:00")
    assert windows.WINDOWS["tokyo-weekly"].time_until(moment) == timedelta(hours=1)


def test_the_contract(plugin):
    nodes = strategies.nodes(labels={LABEL: list(windows.WINDOWS)})
    check_contract(plugin, strategies.clusters(nodes=nodes))
