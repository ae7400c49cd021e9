"""A run starts whole, and its replacements start alone. `nox -s slow` runs these in wasm too."""

from datetime import timedelta

import pytest

from support.grouped import GRACE, gang, nodes_of, pod, racks

WAIT, SECOND = timedelta(minutes=10), timedelta(seconds=1)
RESTARTS = "within='rack', restart_after=timedelta(minutes=10)"
SUCCEEDED = {"phase": "Succeeded"}


def of_job(name):
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": name}
    return {"ownerReferences": [owner | {"controller": True}]}


@pytest.mark.parametrize("jobs", [False, True], ids=["bare pods", "Jobs"])
@pytest.mark.parametrize("watched", [False, True], ids=["found finished", "seen to finish"])
def test_a_new_run_under_the_same_name_starts_whole(cluster, jobs, watched):
    old, new = (of_job(name) if jobs else None for name in ("old", "new"))
    cluster.add(*racks(n=3))
    if watched:
        cluster.add(*gang("g", 3, metadata=old))
        cluster.advance(WAIT)
    cluster.add(*gang("g", 3, on=["n0", "n1", "n2"], status=SUCCEEDED, metadata=old))
    cluster.advance(timedelta(days=1))
    cluster.add(pod("lone", node="n0"), *gang("g", 3, numbers=["x0", "x1", "x2"], metadata=new))
    assert nodes_of(cluster, "g-x") == []
    assert "needs nodes for 3 members, and 2 fit" in cluster.reason("g-x0")
    cluster.delete("lone")
    assert nodes_of(cluster, "g-x") == ["n0", "n1", "n2"]


def test_a_replacement_starts_after_a_member_has_succeeded_and_been_deleted(cluster):
    cluster.add(*racks(n=3), *gang("g", 3))
    cluster.advance(WAIT)
    cluster.add(*gang("g", 3, numbers=[0], status=SUCCEEDED))
    cluster.delete("g-0")
    cluster.delete("g-1")
    cluster.add(*gang("g", 3, numbers=[3]))
    assert cluster.settle()["g-3"]


def test_a_run_that_has_lost_every_member_starts_whole_again(cluster):
    cluster.add(*racks(n=2), *gang("g", 2))
    cluster.settle()
    cluster.delete("n0")
    cluster.delete("n1")
    cluster.add(*racks(m=1), *gang("g", 2, numbers=[2, 3]))
    assert nodes_of(cluster) == []


def lose_a_node(cluster, arguments=RESTARTS, **sizes):
    cluster.add(*racks(a=3, **sizes), *gang("g", 3, arguments, on=["a0", "a1", "a2"]))
    cluster.advance(timedelta(hours=1))
    cluster.delete("a2")
    cluster.add(*gang("g", 3, arguments, numbers=[3]))


def test_a_broken_group_restarts_in_another_rack(cluster):
    lose_a_node(cluster, b=3)
    cluster.advance(WAIT - SECOND)
    assert (nodes_of(cluster), cluster.evicted) == (["a0", "a1"], [])
    cluster.advance(SECOND)
    assert sorted(cluster.evicted) == ["g-0", "g-1"]
    assert "1 of 3 members exist" in cluster.reason("g-3")
    cluster.advance(GRACE)
    assert nodes_of(cluster) == []
    cluster.add(*gang("g", 3, RESTARTS, numbers=[4, 5]))
    cluster.advance(WAIT * 3)
    assert (nodes_of(cluster), len(cluster.evicted)) == (["b0", "b1", "b2"], 2)


def test_a_restarted_group_that_no_longer_fits_gives_up_the_rest_of_its_room(cluster):
    lose_a_node(cluster, b=3)
    cluster.advance(WAIT + GRACE)
    cluster.delete("b0")
    cluster.add(*gang("other", 4))
    assert nodes_of(cluster, "other") == []
    cluster.add(*gang("g", 3, RESTARTS, numbers=[4, 5]))
    cluster.advance(SECOND)
    assert nodes_of(cluster, "other") == ["a0", "a1", "b1", "b2"]


def test_nobody_goes_until_the_whole_group_would_fit(cluster):
    lose_a_node(cluster, b=3)
    cluster.add(pod("lone", node="b0"))
    cluster.advance(WAIT * 3)
    assert cluster.evicted == []
    cluster.delete("lone")
    cluster.settle()
    assert sorted(cluster.evicted) == ["g-0", "g-1"]


def test_a_replacement_that_finds_a_node_in_time_restarts_nothing(cluster):
    lose_a_node(cluster, b=3)
    cluster.advance(WAIT - SECOND)
    cluster.add(*racks(a=3)[2:])
    cluster.advance(WAIT)
    assert (nodes_of(cluster), cluster.evicted) == (["a0", "a1", "a2"], [])


def test_a_group_does_not_restart_unless_it_asks_to(cluster):
    lose_a_node(cluster, "within='rack'", b=3)
    cluster.advance(WAIT * 3)
    assert (nodes_of(cluster), cluster.evicted) == (["a0", "a1"], [])


def test_a_member_beyond_the_minimum_restarts_nothing(cluster):
    cluster.add(*racks(a=2, b=3), *gang("g", 2, RESTARTS, on=["a0", "a1"]))
    cluster.add(*gang("g", 2, RESTARTS, numbers=[2]))
    cluster.advance(WAIT * 3)
    assert (nodes_of(cluster), cluster.evicted) == (["a0", "a1"], [])


def test_a_group_that_has_lost_two_members_restarts_once(cluster):
    lose_a_node(cluster, b=3)
    cluster.delete("a1")
    cluster.add(*gang("g", 3, RESTARTS, numbers=[4]))
    cluster.advance(WAIT)
    cluster.add(*gang("g", 3, RESTARTS, numbers=[5]))
    cluster.advance(GRACE)
    assert (nodes_of(cluster), cluster.evicted) == (["b0", "b1", "b2"], ["g-0"])


def test_the_new_rack_is_kept_until_the_group_has_its_new_members(cluster):
    lose_a_node(cluster, b=3)
    cluster.advance(WAIT + GRACE)
    cluster.add(*(pod(f"lone-{number}") for number in range(3)))
    cluster.advance(WAIT)
    assert nodes_of(cluster, "lone") == ["a0", "a1"]
    cluster.add(*gang("g", 3, RESTARTS, numbers=[4, 5]))
    cluster.settle()
    assert nodes_of(cluster, "g") == ["b0", "b1", "b2"]


def test_the_new_rack_is_given_up_if_no_members_come(cluster):
    lose_a_node(cluster, b=3)
    cluster.advance(WAIT + GRACE)
    cluster.add(*(pod(f"lone-{number}") for number in range(5)))
    cluster.advance(timedelta(minutes=11))
    assert nodes_of(cluster, "lone") == ["a0", "a1", "b0", "b1", "b2"]
