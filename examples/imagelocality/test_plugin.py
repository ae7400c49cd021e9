from kubesched.testing import check_contract, make_node, make_pod

MIB = 2**20


def test_an_image_counts_for_more_the_more_nodes_have_it(plugin):
    pod, held = make_pod(image="trainer:2"), {"trainer:2": 1000 * MIB}
    warm, also_warm = make_node("warm", images=held), make_node("also-warm", images=held)
    assert plugin.schedule(pod, [make_node("cold"), warm]).scores == {"cold": 0, "warm": 48}
    assert plugin.schedule(pod, [warm, also_warm]).scores == {"warm": 100, "also-warm": 100}


def test_no_tag_means_latest(plugin):
    node = make_node(images={"localhost:5000/app:latest": 1000 * MIB})
    assert plugin.score(make_pod(image="localhost:5000/app"), node).score == 100


def test_a_small_image_does_not_count(plugin):
    node = make_node(images={"app:1": 23 * MIB})
    assert plugin.score(make_pod(image="app:1"), node).score == 0


def test_the_contract(plugin):
    check_contract(plugin)
