from kubesched.testing import make_node, make_pod


def node(zone, cpus):
    labels = {
        "topology.kubernetes.io/zone": zone,
        "node.kubernetes.io/instance-type": f"standard-{cpus}",
    }
    return make_node(f"{zone}-{cpus}", labels=labels, allocatable={"cpu": cpus})


NODES = [node("north-a", 4), node("north-a", 16), node("north-b", 4), node("north-b", 16)]


def test_the_cheapest_cpus_win(plugin):
    scores = plugin.schedule(make_pod(), NODES).scores
    assert scores == {"north-a-4": 40, "north-a-16": 60, "north-b-4": 80, "north-b-16": 0}


def test_a_node_without_a_price_scores_nothing(plugin):
    scores = plugin.schedule(make_pod(), [node("south-a", 4), *NODES]).scores
    assert scores["south-a-4"] == 0


def test_the_prices_come_from_the_configured_url(plugin, tmp_path):
    (tmp_path / "prices").write_text('{"north-b": {"standard-16": 0.08}}')
    configured = plugin.with_config({"url": (tmp_path / "prices").as_uri()})
    assert configured.schedule(make_pod(), NODES).node == "north-b-16"
