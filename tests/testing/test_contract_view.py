"""Each rule about the view and about undoing passes a sound plugin, and fails it with one bug."""

import shlex
import textwrap

import pytest
from hypothesis import strategies as st

from kubesched.testing import PluginFailure, check_contract, make_node, make_pod, strategies
from support.command import kubesched

# Plain objects, so that the search and its shrinking are quick.
NODES = st.sampled_from("ab").map(make_node)
PODS = st.sampled_from(["x", "yy", "zzz"]).map(make_pod)
CLUSTERS = strategies.clusters(nodes=NODES, pods=PODS, max_nodes=2, max_existing=2)

NEIGHBOURS = """
    class Plugin(ScorePlugin):
        watches = [Pod]

        def __init__(self, config, handle):
            self.known = {}

        def score(self, state, pod, node_info):
            names = sorted(each.metadata.name for each in node_info.pods)
            return len(names[0]) if names else 0
"""
QUOTA = """
    class Plugin(ReservePlugin):
        used = 0

        def reserve(self, state, pod, node_name):
            self.used += 1
            return Status.unschedulable("over quota") if self.used > 1 else None

        def unreserve(self, state, pod, node_name):
            self.used -= 1
"""
ALONE = """
    class Plugin(PreFilterPlugin, PreFilterExtensions, FilterPlugin):
        watches = [Pod]

        def __init__(self, config, handle):
            self.handle = handle

        def pre_filter(self, state, pod):
            self.counts = {name: len(node.pods) for name, node in self.handle.nodes.items()}

        def remove_pod(self, state, pod, pod_to_remove, node_info):
            self.counts[node_info.name] -= 1

        def add_pod(self, state, pod, pod_to_add, node_info):
            self.counts[node_info.name] += 1

        def filter(self, state, pod, node_info):
            return Status.unschedulable("taken") if self.counts[node_info.name] else None
"""


def failure(plugin, clusters=CLUSTERS):
    """Return the message, and the lines that replay it."""
    with pytest.raises(PluginFailure) as caught:
        check_contract(plugin, clusters, max_examples=500)
    message = str(caught.value)
    return message, textwrap.dedent(message.partition("Replay it:")[2]).strip()


def seeded(source, sound, wrong):
    assert source.count(sound) == 1
    return source.replace(sound, wrong)


def last_scores(commands):
    for command in commands.splitlines():
        words = [word.strip('"') for word in shlex.split(command, posix=False)]
        run = kubesched(*(word.strip("'") for word in words[1:]), "-o", "json")
        yield {name: node["total"] for name, node in run.json["pods"][-1]["nodes"].items()}


def printed(script):
    answers = []
    exec(script, {"print": answers.append})
    return answers


@pytest.mark.parametrize("source", [NEIGHBOURS, QUOTA, ALONE], ids=["view", "quota", "preemption"])
def test_a_sound_plugin_passes(harness, source):
    check_contract(harness(source), CLUSTERS, max_examples=40)


def test_a_crash_on_a_neighbour(harness):
    source = seeded(NEIGHBOURS, "each.metadata.name", "each.metadata.labels['app']")
    message, command = failure(
        harness(source), strategies.clusters(nodes=NODES, pods=PODS, max_pods=1)
    )
    assert "KeyError: 'app'" in message
    assert "nodeName" in message
    assert "KeyError: 'app'" in kubesched(*shlex.split(command)[1:]).out


def test_a_dependence_on_the_order_of_pods(harness):
    message, commands = failure(harness(seeded(NEIGHBOURS, "sorted(", "list(")))
    assert "depends on the order of a node's pods" in message
    first, second = last_scores(commands)
    assert first != second


def test_a_stale_cache(harness):
    stale = "self.known.setdefault(node_info.name, len(names))"
    message, commands = failure(harness(seeded(NEIGHBOURS, "len(names[0]) if names else 0", stale)))
    assert "a restart changes the plugin's decisions" in message
    first, second = last_scores(commands)
    assert (sum(first.values()), sum(second.values())) == (0, 1)


def test_a_watched_object_is_generated_and_replayed(harness):
    plugin = harness("""
        class Plugin(ScorePlugin):
            watches = [Watch("v1", "ConfigMap")]

            def __init__(self, config, handle):
                self.handle = handle

            def score(self, state, pod, node_info):
                return sum(int(x["data"]["n"]) for x in self.handle.objects("ConfigMap").values())
    """)
    header = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "prices"}}
    prices = st.sampled_from([1, 101]).map(lambda number: header | {"data": {"n": str(number)}})
    message, command = failure(
        plugin, strategies.clusters(nodes=NODES, pods=PODS, objects=[prices])
    )
    assert "invalid score 101" in message
    assert "invalid score 101" in kubesched(*shlex.split(command)[1:]).out


def test_an_unreserve_that_forgets(harness):
    message, script = failure(harness(seeded(QUOTA, "self.used -= 1", "pass")))
    assert "unreserve does not undo reserve" in message
    *_, tried, spared = printed(script)
    assert (tried.node, spared.node) == (None, "a")


def test_a_plugin_that_takes_the_nodes_in_turn_has_nothing_to_undo(harness):
    plugin = harness("""
        class Plugin(ScorePlugin, ReservePlugin):
            last = None

            def score(self, state, pod, node_info):
                return 0 if node_info.name == self.last else 100

            def reserve(self, state, pod, node_name):
                self.last = node_name

            def unreserve(self, state, pod, node_name):
                pass
    """)
    check_contract(plugin, CLUSTERS, max_examples=40)


def test_a_rule_can_be_skipped_by_the_name_that_its_failure_gives(harness):
    plugin = harness(seeded(QUOTA, "self.used -= 1", "pass"))
    assert 'pass skip=["unreserve"]' in failure(plugin)[0]
    check_contract(plugin, CLUSTERS, max_examples=40, skip=["unreserve"])
    with pytest.raises(PluginFailure, match="unreserve does not undo"):
        check_contract(plugin, CLUSTERS, skip=["restart", "node_order"])
    with pytest.raises(ValueError, match="'undo'; the rules are node_order, "):
        check_contract(plugin, CLUSTERS, skip=["undo"])


def test_an_unreserve_that_raises(harness):
    plugin = harness(seeded(QUOTA, "self.used -= 1", "del self.ledger"))
    message, script = failure(plugin, strategies.clusters(nodes=NODES, pods=PODS, max_pods=1))
    assert "AttributeError" in message
    with pytest.raises(PluginFailure, match="AttributeError"):
        printed(script)


@pytest.mark.parametrize(
    ("sound", "wrong", "problem", "codes"),
    [
        ("-= 1", "-= 0", "remove_pod does not free what a pod holds", [2, 0, 2, 0, 2, 0]),
        ("+= 1", "+= 0", "add_pod does not undo remove_pod", [2, 0, 0, 0, 0]),
        ("-= 1", "-= 1; return Status.skip()", "remove_pod cannot answer", [2, 5, 0, 0, 2]),
    ],
)
def test_a_wrong_count_in_preemption(harness, sound, wrong, problem, codes):
    clusters = strategies.clusters(nodes=NODES, pods=PODS, max_pods=1)
    message, script = failure(harness(seeded(ALONE, sound, wrong)), clusters)
    assert problem in message
    assert [call.status.code for call in printed(script)] == codes


def test_remove_pod_is_reached_without_the_view(harness):
    message, _ = failure(
        harness("""
            class Plugin(PreFilterExtensions):
                def add_pod(self, state, pod, pod_to_add, node_info): pass
                def remove_pod(self, state, pod, pod_to_remove, node_info):
                    pod_to_remove.metadata.labels["app"]
        """)
    )
    assert "KeyError: 'app'" in message
