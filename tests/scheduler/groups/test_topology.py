"""`within` and `near`. `nox -s slow` runs these in wasm too."""

from collections import Counter

import pytest

from kubesched.testing import make_node
from support.grouped import GRACE, HOST, gang, node, nodes_of, pod, racks

WITHIN = "within='rack'"


def spread(cluster, prefix="g"):
    """Return how many members each rack has."""
    return Counter(name[0] for name in nodes_of(cluster, prefix))


def fill(cluster, **priorities):
    cluster.add(*(pod(f"on-{x}", priority=y, node=x) for x, y in priorities.items()))


def test_a_group_takes_the_rack_that_it_fits_most_tightly(cluster):
    cluster.add(*racks(a=5, b=2, c=3, d=4), *gang("g", 3, WITHIN))
    assert spread(cluster) == {"c": 3}


def test_the_next_rack_is_tried_if_a_filter_refuses_the_tightest(cluster):
    hooks = {"filter": "Status.unschedulable('') if node_info.node.metadata.name == 'a1' else None"}
    cluster.add(*racks(a=2, b=3), *gang("g", 2, WITHIN, hooks=hooks))
    assert spread(cluster) == {"b": 2}


def test_a_node_without_the_label_is_no_candidate(cluster):
    cluster.add(node("bare", 8), *racks(a=2), *gang("g", 2, WITHIN), *gang("h", 1, WITHIN))
    assert (nodes_of(cluster, "g"), nodes_of(cluster, "h")) == (["a0", "a1"], [])


def test_the_reason_names_the_best_rack_and_what_it_lacks(cluster):
    cluster.add(*racks(a=3, b=3, c=3))
    fill(cluster, a0=0, a1=0, b0=0, c0=0, c1=0)
    cluster.add(*gang("g", 3, WITHIN))
    reason = cluster.reason("g-0")
    assert "3 members within one rack, and 2 fit in the best, rack=b" in reason
    assert "3 Insufficient cpu" in reason
    cluster.delete("on-c0")
    cluster.delete("on-c1")
    assert spread(cluster) == {"c": 3}


def test_an_empty_rack_that_is_cordoned_is_not_named_as_the_best(cluster):
    cordon = {"labels": {"rack": "a"}, "allocatable": {"cpu": 1}, "spec": {"unschedulable": True}}
    closed = (make_node(f"a{n}", **cordon) for n in range(3))
    cluster.add(*closed, *racks(b=3))
    fill(cluster, b0=0)
    cluster.add(*gang("g", 3, WITHIN))
    assert "2 fit in the best, rack=b" in cluster.reason("g-0")


def test_the_reason_follows_the_best_rack(cluster):
    cluster.add(*racks(a=3, b=3))
    fill(cluster, a0=0, a1=0, b0=0, b1=0, b2=0)
    cluster.add(*gang("g", 3, WITHIN))
    assert "1 fit in the best, rack=a" in cluster.reason("g-0")
    cluster.delete("on-b0")
    cluster.delete("on-b1")
    assert "2 fit in the best, rack=b" in cluster.reason("g-0")


def test_a_group_that_is_larger_than_any_rack_waits_for_a_rack_to_grow(cluster):
    cluster.add(*racks(a=2, b=2), *gang("g", 3, WITHIN))
    assert "within one rack, and even an empty cluster has room for only 2" in cluster.reason("g-0")
    cluster.add(node("b2", rack="b"))
    assert spread(cluster) == {"b": 3}


def test_a_replacement_waits_for_room_in_the_rack_of_its_group(cluster):
    cluster.add(*racks(a=2, b=2), *gang("g", 2, WITHIN, on=["b0"]))
    fill(cluster, b1=0)
    cluster.add(*gang("g", 2, WITHIN, numbers=[2]))
    assert "its group runs within rack=b, where" in cluster.reason("g-2")
    cluster.delete("on-b1")
    assert nodes_of(cluster, "g") == ["b0", "b1"]


def test_a_replacement_evicts_only_in_the_rack_of_its_group(cluster):
    cluster.add(*racks(a=2, b=2), *gang("g", 2, WITHIN, on=["b0"], priority=9))
    fill(cluster, a0=0, b1=5)
    cluster.add(*gang("g", 2, WITHIN, numbers=[2], priority=9))
    cluster.advance(GRACE)
    assert (nodes_of(cluster, "g"), cluster.evicted) == (["b0", "b1"], ["on-b1"])


def test_members_beyond_the_minimum_stay_in_the_rack(cluster):
    cluster.add(*racks(a=3, b=1), *(pod(f"g-{n}", group=f"'g', 2, {WITHIN}") for n in range(4)))
    assert spread(cluster) == {"a": 3}


@pytest.mark.parametrize(
    ("priorities", "victims"),
    [
        ({"a0": 1, "a1": 1, "b0": 1, "c0": 1, "c1": 1}, ["on-b0"]),
        ({"a0": 5, "b0": 1, "b1": 1, "c0": 0, "c1": 9}, ["on-b0", "on-b1"]),
        ({"a0": 9, "b0": 9, "c0": 0, "c1": 9}, []),
    ],
    ids=["the fewest", "the lowest", "none would do"],
)
def test_preemption_takes_the_rack_with_the_cheapest_plan(cluster, priorities, victims):
    cluster.add(*racks(a=2, b=2, c=2))
    fill(cluster, **priorities)
    cluster.add(*gang("g", 2, WITHIN, priority=9))
    cluster.advance(GRACE)
    assert (sorted(cluster.evicted), spread(cluster)) == (victims, {"b": 2} if victims else {})


def test_the_rack_with_the_lowest_victims_is_found_among_more_than_are_compared(cluster):
    for number in range(30):
        cluster.add(node(f"n{number}", 40, rack=f"r{number}"))
        priority = 0 if number == 28 else 5
        cluster.add(pod(f"on-{number}", 40, priority=priority, node=f"n{number}"))
    cluster.add(*gang("g", 40, WITHIN, priority=9))
    cluster.settle()
    assert cluster.evicted == ["on-28"]


def test_a_group_preempts_although_the_first_rack_could_never_take_it(cluster):
    cluster.add(*racks(a=2), *(node(f"b{n}", gpu=1, rack="b") for n in range(2)))
    fill(cluster, b0=0, b1=0)
    cluster.add(*gang("g", 2, WITHIN, gpu=1))
    assert "0 fit in the best, rack=b" in cluster.reason("g-0")
    cluster.add(*gang("h", 2, WITHIN, gpu=1, priority=9))
    cluster.advance(GRACE)
    assert spread(cluster, "h") == {"b": 2}


def test_a_label_that_no_node_has_is_named(cluster):
    cluster.add(*racks(a=2), *gang("g", 2, "within='rakc'"))
    assert "no node has the label rakc" in cluster.reason("g-0")
    cluster.add(node("late", 2, rakc="z"))
    assert nodes_of(cluster) == ["late", "late"]


def test_if_members_disagree_on_within_each_label_holds(cluster):
    places = {"n0": "ax", "n1": "ay", "n2": "bx", "n3": "by", "n4": "by"}
    cluster.add(*(node(name, rack=rack, power=power) for name, (rack, power) in places.items()))
    cluster.add(pod("g-0", group=f"'g', 2, {WITHIN}"), pod("g-1", group="'g', 2, within='power'"))
    assert nodes_of(cluster) == ["n3", "n4"]


NEAR = f"near=[{HOST!r}, 'rack']"


@pytest.mark.parametrize(
    ("size", "wanted"),
    [
        (2, {"b0": 2}),
        (3, {"c0": 3}),
        (4, {"b0": 2, "b1": 2}),
        (5, {"c0": 3, "c1": 1, "c2": 1}),
        (9, {"c0": 3, "c1": 1, "c2": 1, "b0": 2, "b1": 2}),
    ],
)
def test_near_takes_the_narrowest_label_and_then_the_fewest_domains(cluster, size, wanted):
    sizes = {"a0": 1, "a1": 1, "a2": 1, "b0": 2, "b1": 2, "c0": 3, "c1": 1, "c2": 1}
    cluster.add(*(node(name, cpu, rack=name[0]) for name, cpu in sizes.items()))
    cluster.add(*gang("g", size, NEAR))
    assert Counter(nodes_of(cluster)) == wanted


def test_near_is_only_a_preference(cluster):
    cluster.add(node("bare"), *racks(a=1), *gang("g", 2, "near=['rack', 'rakc']"))
    assert nodes_of(cluster) == ["a0", "bare"]


def test_near_evicts_nobody_to_be_closer(cluster):
    cluster.add(*racks(a=2, b=1))
    fill(cluster, a0=0)
    cluster.add(*gang("g", 2, NEAR, priority=9))
    assert (nodes_of(cluster, "g"), cluster.evicted) == (["a1", "b0"], [])


def test_a_replacement_goes_near_the_members_that_run(cluster):
    cluster.add(*racks(a=1, b=3), *gang("g", 2, NEAR, on=["b0"]), *gang("g", 2, NEAR, numbers=[2]))
    assert spread(cluster) == {"b": 2}


def test_near_holds_inside_the_domain_of_within(cluster):
    cluster.add(*racks(a=2), node("b0", 2, rack="b"), node("b1", 1, rack="b"), node("bare", 2))
    cluster.add(*gang("g", 2, f"{WITHIN}, near=[{HOST!r}]"))
    assert nodes_of(cluster) == ["b0", "b0"]
