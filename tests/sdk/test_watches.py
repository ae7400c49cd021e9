"""Declaring `watches`, using the view without them, and RefreshPlugin."""

import re
from textwrap import dedent

import pytest

from kubesched._errors import PluginError
from kubesched.testing import Harness, PluginFailure, make_node, make_pod
from kubesched_build import pipeline
from kubesched_build.source import PluginSource
from kubesched_scheduler.plugins import Plugin, open_guest

SOURCE = """\
from datetime import timedelta
from kubesched import *

class Plugin(FilterPlugin{bases}):
    {members}
    def __init__(self, config, handle):
        self.handle, self.count = handle, 0
        {start}
    def filter(self, state, pod, node_info):
        return Status.unschedulable(str({expression}))
"""
REFRESH = """\
def refresh(self):
        self.count += 1
        print("refreshed")
        {}
    def close(self):
        print("closed")
"""


@pytest.fixture
def write(tmp_path):
    def write(members="", expression="1", start="", bases=""):
        text = SOURCE.format(members=members, expression=expression, start=start, bases=bases)
        (tmp_path / "plugin.py").write_text(dedent(text))
        return tmp_path

    return write


@pytest.mark.parametrize(
    ("declared", "expression", "line"),
    [
        ("", "node_info.pods", "[Pod]"),
        ("", "node_info.requested", "[Pod]"),
        ("", "node_info.cached(len)", "[Node]"),
        ("", "self.handle.waiting_pods", "[Pod]"),
        ("", "self.handle.allow_waiting_pod('x')", "[Pod]"),
        ("", "self.handle.annotate(pod, {})", "[Pod]"),
        ("", "self.handle.reuse_scores('x')", "[Pod]"),
        ("", "self.handle.objects('ConfigMap')", '[Watch("v1", "ConfigMap")]'),
        ("watches = []", "self.handle.objects('Rack')", '[Watch("GROUP/VERSION", "Rack")]'),
        ("watches = [Node]", "node_info.pods", "[Node, Pod]"),
        ("def watches(self): pass", "node_info.pods", "[Pod]"),
    ],
)
def test_the_view_without_its_watch_shows_the_line_to_add(write, declared, expression, line):
    with pytest.raises(PluginFailure, match=re.escape(f"`watches = {line}` (plugin.py:10 ")):
        Harness(write(declared, expression)).filter(make_pod(), make_node())


@pytest.mark.parametrize(
    ("watches", "message"),
    [
        ("Pod", "watches is not a list"),
        ("Watch('v1', 'ConfigMap')", "watches is not a list"),
        ("['Pod']", "watches holds 'Pod'"),
        ("[Watch('ConfigMap', 'v1')]", "the api_version 'ConfigMap'"),
        ("[Watch('v1', 'configmaps')]", "the kind 'configmaps'"),
        ("[Watch('v1', 'Secret', namespace='a/b')]", "the namespace 'a/b'"),
        ("[Watch('v1', 'Pod', namespace='a')]", "limits Pod to a namespace"),
        ("[Watch('a.io/v1', 'Rack'), Watch('b.io/v1', 'Rack')]", "both a.io/v1 and b.io/v1"),
    ],
)
def test_a_wrong_declaration_is_refused_with_its_place(write, watches, message):
    with pytest.raises(PluginFailure, match=rf"plugin.py:4: .*{re.escape(message)}"):
        Harness(write(f"watches = {watches}"))


def test_the_constructor_may_keep_objects_but_not_read_them(write):
    plugin = Harness(write("watches = [Pod]", start="len(handle.objects('Pod'))"))
    with pytest.raises(PluginFailure, match="can be read only in a hook"):
        plugin.start()


def test_refresh_runs_once_before_the_first_pod_and_close_at_the_end(write):
    plugin = Harness(write(REFRESH.format(""), "self.count", bases=", RefreshPlugin"))
    with plugin.start([make_node()]) as session:
        reasons = [session.schedule(make_pod(n)).rejected["node"].reason for n in "ab"]
    assert reasons == ["1", "1"]
    assert [(c.hook, c.logs[0].message) for c in session.calls if c.logs] == [
        ("refresh", "refreshed"),
        ("close", "closed"),
    ]


def test_a_failed_refresh_is_reported_and_the_plugin_goes_on(write):
    path = write(REFRESH.format("1 / 0"), bases=", RefreshPlugin")
    with Plugin(open_guest(path)) as plugin:
        assert "refresh: ZeroDivisionError" in plugin.refresh().unheard_failure
        assert plugin.replaced == 0
    with pytest.raises(PluginFailure, match=r"ZeroDivisionError.*plugin.py:8"):
        Harness(path).start()


def test_a_refresh_plugin_is_for_serve(write):
    path = write(REFRESH.format(""), bases=", RefreshPlugin")
    with pytest.raises(PluginError, match="Run it from source, with `kubesched serve`"):
        pipeline.build(PluginSource.find(path))


def test_the_interval_is_a_timedelta(write):
    path = write(REFRESH.format("") + "    refresh_interval = 60", bases=", RefreshPlugin")
    with pytest.raises(PluginFailure, match="refresh_interval is 60"):
        Harness(path)
