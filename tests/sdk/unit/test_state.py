"""Cycle state belongs to one pod, whichever instance and order the host picks."""

from fakes import Started, api_object

from kubesched import (
    Code,
    FilterPlugin,
    PermitPlugin,
    PostFilterPlugin,
    PreBindPlugin,
    PreFilterExtensions,
    PreFilterPlugin,
    ReservePlugin,
    Status,
)


def marked(act=lambda plugin, state: None):
    """Start a cycle that marks its state, and list the state and pod that each hook then sees."""
    seen = []

    class Plugin(
        PreFilterPlugin,
        PreFilterExtensions,
        FilterPlugin,
        PostFilterPlugin,
        ReservePlugin,
        PermitPlugin,
        PreBindPlugin,
    ):
        def __init__(self, config, handle):
            self.handle = handle

        def pre_filter(self, state, pod):
            state["marks"] = state.get("marks", 0) + 1

        def filter(self, state, pod, *rest):
            seen.append((state.get("marks"), pod.metadata.name))
            act(self, state)

        add_pod = remove_pod = reserve = unreserve = permit = pre_bind = filter

        def post_filter(self, state, pod, codes):
            return self.filter(state, pod) or Status.unschedulable()

    plugin = Started(Plugin)
    plugin.prefilter()
    return plugin, seen


def test_state_lasts_for_one_cycle():
    plugin, seen = marked()
    plugin.filter(), plugin.postfilter(), plugin.filter()
    plugin.prefilter(), plugin.reserve(), plugin.permit(), plugin.prebind(), plugin.unreserve()
    assert seen == [(1, "web-1")] * 7


def test_a_binding_hook_for_another_pod_does_not_disturb_the_cycle():
    for export in ("unreserve", "prebind"):
        plugin, seen = marked(lambda plugin, state: state.update(marks=9 - state.get("marks", 0)))
        scheduling, plugin.host.pod = plugin.host.pod, api_object("other")
        getattr(plugin, export)()
        plugin.host.pod = scheduling
        plugin.filter()
        assert seen == [(None, "other"), (1, "web-1")]


def test_post_filter_without_pre_filter_has_empty_state():
    plugin, seen = marked()
    plugin.host.pod = api_object("other")
    plugin.postfilter()
    assert seen == [(None, "other")]


def test_a_retry_of_the_same_pod_does_not_inherit_state():
    plugin, seen = marked()
    plugin.postfilter(), plugin.postfilter()
    assert seen == [(1, "web-1"), (None, "web-1")]


def test_state_is_read_only_while_trying_preemption():
    for write in (
        lambda plugin, state: state.update(a=1),
        lambda plugin, state: state.__setitem__("a", 1),
        lambda plugin, state: state.pop("marks"),
    ):
        plugin, seen = marked(write)
        assert plugin.addpod() == plugin.removepod() == Code.ERROR
        assert "read-only" in plugin.reason
        assert seen == [(1, "web-1")] * 2


def test_nodes_cannot_be_fetched_while_binding():
    for fetch in (
        lambda plugin, state: plugin.handle.nodes["n1"],
        lambda p, _: len(p.handle.nodes),
    ):
        plugin, _ = marked(fetch)
        assert plugin.permit() == 0
        assert plugin.prebind() == Code.ERROR
        assert "only from pre_filter to permit" in plugin.reason
        plugin.prefilter(), plugin.unreserve()
        assert len(plugin.host.got("logs")) == 2
        assert plugin.filter() == 0


def test_padding_does_nothing():
    class Plugin(PermitPlugin, FilterPlugin):
        def permit(self, state, pod, last):
            return None

        filter = permit

    plugin = Started(Plugin)
    assert [plugin.prefilter(), plugin.reserve(), plugin.score()] == [0, 0, 0]
    assert plugin.prescore() == plugin.bind() == Code.SKIP
    assert plugin.postfilter() == Code.UNSCHEDULABLE
    assert plugin.host.sent == []


def test_a_padded_filter_is_skipped():
    class Plugin(PostFilterPlugin):
        post_filter = None

    assert Started(Plugin).prefilter() == Code.SKIP
