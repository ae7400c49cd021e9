"""The check finds a seeded bug of each kind, and its commands replay that bug."""

import os
import shlex
from pathlib import Path

import pytest
import yaml

from kubesched.testing import PluginFailure, check_contract, strategies
from support.command import kubesched

NODES = strategies.nodes(labels={"rank": strategies.label_values()})
CLUSTERS = strategies.clusters(nodes=NODES, max_existing=0)


def scorer(expression):
    return f"""
        class Plugin(ScorePlugin):
            def __init__(self, config, handle):
                self.config = config

            def score(self, state, pod, node_info):
                rank = node_info.node.metadata.labels.get("rank", "0")
                state["seen"] = state.get("seen", 0) + 1
                return {expression}
    """


def breach(plugin, clusters=CLUSTERS, **options):
    """Return the message, the result of each command in it, and the first one's objects."""
    with pytest.raises(PluginFailure) as caught:
        check_contract(plugin, clusters, max_examples=1000, **options)
    message = str(caught.value)
    lines = message.partition("Replay it:")[2].strip().splitlines()
    commands = [[word.strip('"') for word in shlex.split(x, posix=os.name != "nt")] for x in lines]
    saved = Path(commands[0][commands[0].index("--nodes") + 1]).read_text(encoding="utf-8")
    assert saved in message
    runs = [kubesched(*command[1:], "-o", "json") for command in commands]
    return message, runs, list(yaml.safe_load_all(saved))


def scores(run):
    return {name: node["total"] for name, node in run.json["pods"][0]["nodes"].items()}


def test_a_score_out_of_range(harness):
    message, (run,), objects = breach(harness(scorer("int(rank == '1') * 101")))
    assert "invalid score 101" in message
    assert run.status == 1
    assert "invalid score 101" in run.out
    assert [each["kind"] for each in objects] == ["Node", "Node", "Pod"]
    labels = [each["metadata"]["labels"] for each in objects if "labels" in each["metadata"]]
    assert labels == [{"rank": "1"}]


def test_an_exception_under_a_configuration(harness):
    plugin = harness(scorer("min(int(rank), 100) if self.config else 0"))
    message, (run,), _ = breach(plugin.with_config("-it's; $HOME"))
    assert "ValueError: invalid literal" in message
    assert run.status == 1
    assert "ValueError: invalid literal" in run.out


@pytest.mark.parametrize(
    ("interface", "hook", "answer", "problem"),
    [
        ("FilterPlugin", "filter", "Status.skip()", "filter cannot answer Skip"),
        ("PreBindPlugin", "pre_bind", "Status(Code.WAIT)", "prebind cannot answer Wait"),
        ("PostBindPlugin", "post_bind", "1 / 0", "ZeroDivisionError"),
    ],
)
def test_an_illegal_code_or_an_unheard_exception(harness, interface, hook, answer, problem):
    plugin = harness(f"""
        class Plugin({interface}):
            def {hook}(self, state, pod, node):
                return {answer} if pod.spec.tolerations else None
    """)
    message, (run,), objects = breach(plugin)
    assert problem in message
    assert run.status == 1
    assert problem in run.out + run.err
    assert len(objects) == 2


def test_add_pod_is_reached(harness):
    plugin = harness("""
        class Plugin(FilterPlugin, PreFilterExtensions):
            def filter(self, state, pod, node_info): pass
            def remove_pod(self, state, pod, pod_to_remove, node_info): pass
            def add_pod(self, state, pod, pod_to_add, node_info):
                state["count"] = 1
    """)
    message, (run,), _ = breach(plugin)
    assert "read-only" in message
    assert "read-only" in run.out


def test_a_dependence_on_node_order(harness):
    message, (first, second), objects = breach(harness(scorer("state['seen']")))
    assert "depends on the order of the nodes" in message
    assert scores(first) != scores(second)
    assert scores(first).keys() == scores(second).keys()
    assert len(objects) == 3


def test_randomness_is_not_blamed_on_the_order(harness):
    plugin = harness(scorer("next(COUNT) % 101") + "\n        COUNT = iter(range(10**9))")
    assert "module-level variable" in breach(plugin)[0]


@pytest.mark.slow
def test_a_difference_in_wasm(harness):
    plugin = harness(scorer("int(rank == '1' and sys.maxsize > 2**32)"))
    check_contract(plugin, CLUSTERS)
    message, (native, wasm), _ = breach(plugin, wasm=True)
    assert "is 1 natively, but 0 in wasm" in message
    assert (max(scores(native).values()), max(scores(wasm).values())) == (1, 0)


def test_ties_memory_and_returned_errors_are_no_breach(harness):
    plugin = harness("""
        class Plugin(FilterPlugin, ScorePlugin, ReservePlugin):
            taken = ()

            def filter(self, state, pod, node_info):
                if node_info.node.spec.unschedulable:
                    return Status.error(f"cannot judge {node_info.name}")

            def score(self, state, pod, node_info):
                return 0 if node_info.name in self.taken else 100

            def reserve(self, state, pod, node_name):
                self.taken += (node_name,)

            def unreserve(self, state, pod, node_name):
                self.taken = self.taken[:-1]
    """)
    check_contract(plugin)
