"""A parameter that is not read costs no host call, and one that is kept never lies."""

from fakes import Started, api_object, raises

from kubesched import (
    Code,
    FilterPlugin,
    ImageState,
    PostFilterPlugin,
    PreFilterExtensions,
    PreScorePlugin,
    ScorePlugin,
    Status,
)


def reading(read):
    """Start a plugin whose hooks all call `read(plugin, pod, last_parameter)`."""
    seen = []

    class Plugin(FilterPlugin, PreScorePlugin, ScorePlugin, PostFilterPlugin):
        def __init__(self, config, handle):
            self.handle = handle

        def filter(self, state, pod, last):
            seen.append(read(self, pod, last))

        pre_score = filter

        def score(self, state, pod, last):
            return self.filter(state, pod, last) or 0

        def post_filter(self, state, pod, last):
            return self.filter(state, pod, last) or Status.unschedulable()

    plugin = Started(Plugin)
    plugin.prefilter()
    return plugin, seen


def test_unread_parameters_cost_no_host_call():
    plugin, seen = reading(lambda self, pod, last: None)
    assert [plugin.filter(), plugin.prescore(), plugin.score(), plugin.postfilter()] == [0, 0, 0, 2]
    assert len(seen) == 4
    assert not plugin.host.fetched


def test_the_name_needs_no_node():
    plugin, seen = reading(lambda self, pod, info: info.name + info.name)
    plugin.filter()
    assert seen == ["n1n1"]
    assert plugin.host.fetched == {"current_node_name": 1}


def test_pod_and_node_are_fetched_once_a_cycle_and_seen_changed_in_the_next():
    plugin, seen = reading(
        lambda _, pod, info: (pod.metadata.name, info.node.metadata.labels["is"])
    )
    plugin.filter(), plugin.score()
    assert plugin.host.fetched == {"current_pod": 1, "node": 1, "current_node_name": 2}
    plugin.host.pod = api_object("web-2")
    plugin.host.nodes["n1"] = api_object("n1", labels={"is": "changed"})
    plugin.prefilter(), plugin.filter()
    assert seen == [("web-1", "n1"), ("web-1", "n1"), ("web-2", "changed")]


def test_a_plugin_that_only_filters_keeps_no_nodes():
    class Plugin(FilterPlugin):
        def filter(self, state, pod, node_info):
            assert node_info.node is node_info.node

    plugin = Started(Plugin)
    assert [plugin.prefilter(), plugin.filter(), plugin.filter()] == [0, 0, 0]
    assert plugin.host.fetched["node"] == 2


def test_the_node_list_needs_no_nodes():
    plugin, seen = reading(
        lambda _, pod, nodes: ([n.name for n in nodes], nodes[-1].name, len(nodes))
    )
    plugin.prescore()
    assert seen == [(["n1", "n2"], "n2", 2)]
    assert plugin.host.fetched == {"filtered_node_list": 1}


def test_null_json_is_empty():
    plugin, seen = reading(lambda self, pod, last: len(getattr(last, "image_states", last)))
    plugin.host.feasible = None
    plugin.filter(), plugin.prescore(), plugin.postfilter()
    assert seen == [0, 0, 0]


def test_an_absent_node_is_empty():
    plugin, seen = reading(
        lambda self, pod, info: (bool(info.node), info.name in self.handle.nodes)
    )
    plugin.host.node_name = "gone"
    plugin.filter()
    assert seen == [(False, False)]


def test_the_lister_fetches_the_cluster_once_a_cycle():
    def read(self, pod, info):
        nodes = self.handle.nodes
        return len(nodes), [each.node.metadata.labels["is"] for each in nodes.values()]

    plugin, seen = reading(read)
    plugin.filter(), plugin.score()
    assert plugin.host.fetched == {"node_list": 1}
    del plugin.host.nodes["n1"]
    plugin.prefilter(), plugin.filter()
    assert seen == [(2, ["n1", "n2"]), (2, ["n1", "n2"]), (1, ["n2"])]


def test_node_codes_are_codes():
    plugin, seen = reading(lambda self, pod, codes: dict(codes))
    plugin.host.codes = {"n1": 3, "n2": 77}
    plugin.postfilter()
    assert seen == [{"n1": 3, "n2": 77}]
    assert seen[0]["n1"] is Code.UNSCHEDULABLE_AND_UNRESOLVABLE


def test_image_lookups_agree_with_decoding_everything():
    plugin, seen = reading(lambda self, pod, info: info.image_states)
    plain, escaped = ["b:1", "a:1", "Size"], ['x"b:1', "b:1", "é", 'y"a:1']
    # The same image comes back with other numbers, and inside a longer name.
    for count, names in ((1, plain), (1, plain), (10, plain), (10, plain[1:]), (10, escaped)):
        states = {name: ImageState(2**40 + len(name), count) for name in names}
        plugin.host.images = {
            name: {"Size": state.size, "NumNodes": state.num_nodes, "Nodes": {"n1": {}}}
            for name, state in states.items()
        }
        plugin.filter()
        for name in (*plain, *escaped, "a", "n1", "NumNodes", "", "\ud800", 1):
            assert seen[-1].get(name) == states.get(name), name
        assert list(seen[-1].items()) == list(states.items())


def test_kept_parameters_stay_right_within_the_cycle():
    plugin, seen = reading(lambda self, pod, last: last)
    plugin.filter(), plugin.prescore()
    plugin.host.node_name, plugin.host.feasible = "n2", []
    info, nodes = seen
    assert info.node.metadata.name == "n1"
    assert len(nodes) == 2


def test_kept_parameters_are_right_or_fail_after_the_cycle():
    plugin, seen = reading(lambda self, pod, info: (pod, info))
    plugin.filter()
    read_pod, read_info = seen[0]
    assert read_pod.metadata.name == "web-1"
    assert read_info.node
    plugin.prefilter(), plugin.filter(), plugin.prefilter()
    plugin.host.pod, plugin.host.nodes = b"", {}
    assert (read_pod.metadata.namespace, read_info.node.metadata.name) == ("default", "n1")
    pod, info = seen[1]
    assert info.name == "n1"
    with raises(RuntimeError, "after its cycle ended"):
        _ = pod.metadata
    with raises(RuntimeError, "after its cycle ended"):
        _ = info.node


def test_the_target_pod_is_never_cached():
    seen = []

    class Plugin(PreFilterExtensions):
        def add_pod(self, state, pod, other, node_info):
            seen.append((pod.metadata.name, other.metadata.name))

        def remove_pod(self, state, pod, other, node_info):
            seen.append(other)

    plugin = Started(Plugin)
    plugin.prefilter(), plugin.addpod()
    plugin.host.target = api_object("second")
    plugin.addpod(), plugin.removepod()
    assert seen[:2] == [("web-1", "victim"), ("web-1", "second")]
    assert plugin.host.fetched["target_pod"] == 2
    with raises(RuntimeError, "after its hook returned"):
        _ = seen[2].metadata
