"""The plugin that docs/tutorial.md ends with. tests/packaging follows the whole page."""

import pytest

from kubesched.testing import Harness, make_node, make_pod
from support import documents

PRICES = {"bargain": "9.5", "fair": "24.99", "dear": "98.32", "odd": "nan", "empty": ""}
NODES = [make_node(name, labels={"example.com/price": text}) for name, text in PRICES.items()]
NODES.append(make_node("unlabelled"))


@pytest.fixture(scope="module")
def repaired(tmp_path_factory):
    file = tmp_path_factory.mktemp("cheap") / "plugin.py"
    first, diff = (each for each in documents.blocks("tutorial.md") if each.title == file.name)
    file.write_text(first.text, encoding="utf-8")
    documents.patch(file, diff.text)
    return Harness(file)


@pytest.mark.parametrize(
    ("budget", "feasible"), [("25", ["bargain", "fair"]), ("9.75", ["bargain"]), ("$25", [])]
)
def test_a_pod_gets_only_a_node_that_is_known_to_be_within_its_budget(repaired, budget, feasible):
    pod = make_pod(annotations={"example.com/budget": budget})
    assert repaired.schedule(pod, NODES).feasible == feasible


def test_a_dear_node_scores_low_and_a_node_without_a_price_lowest(repaired):
    scores = repaired.schedule(make_pod(), NODES).scores
    assert scores == {"bargain": 100, "fair": 38, "dear": 9, "odd": 0, "empty": 0, "unlabelled": 0}
