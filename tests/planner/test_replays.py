"""Short histories that generated ones have shown to matter."""

import pytest

from support.planner.offline import Offline
from support.planner.player import play
from support.planner.served import Served


def test_a_cordoned_rack_does_not_keep_a_group_from_preempting_in_another():
    steps = [
        ("node", "closed", 2, "", True, "east"),
        ("node", "full", 3, "", False, "west"),
        ("job", "low", {"cpu": 3}),
        ("job", "high", {"priority": 5, "minimum": 3, "within": True}),
        ("rest",),
    ]
    assert play(Offline, "gangs", steps).violation is None


def test_pods_that_a_preemptor_may_evict_do_not_take_its_room_in_turns():
    guests = {"cpu": 2, "priority": 3, "team": "guest", "minimum": 2, "replaced": True}
    steps = [
        ("node", "n", 4),
        ("job", "low", {"cpu": 2}),
        ("job", "middle", {"priority": 2, "replaced": True}),
        ("job", "guests", guests),
        ("job", "owner", {"cpu": 4, "team": "shop"}),
        ("rest",),
    ]
    assert play(Offline, "tiers", steps).violation is None


def test_a_scheduler_that_backs_off_after_an_outage_has_not_refused_the_node():
    steps = [
        ("node", "a", 2),
        ("node", "b", 4),
        ("job", "g", {"cpu": 2, "minimum": 3, "members": 4, "restart_after": 5}),
        ("delete", "g-1"),
        ("kill", 200, 0),
        ("rest",),
    ]
    assert play(Served, "gangs", steps).violation is None


def test_a_heartbeat_does_not_retry_a_job_whose_victims_would_free_too_little():
    steps = [
        ("node", "n", 4),
        ("job", "equal", {"priority": 5}),
        ("job", "large", {"cpu": 4, "priority": 5}),
        ("job", "low", {}),
        ("heartbeat", "low"),
    ]
    assert play(Offline, "gangs", steps).violation is None


def test_a_gang_that_waits_for_its_teams_pods_to_leave_keeps_its_room():
    steps = [
        ("node", "a", 4),
        ("node", "b", 4),
        ("quota", "lab", 4, 8),
        ("quota", "guest", 2, 4),
        ("job", "large", {"team": "guest", "launcher": 2}),
        ("job", "small", {"team": "guest"}),
        ("job", "owner", {"cpu": 4, "team": "lab"}),
        ("job", "gang", {"team": "guest", "minimum": 3}),
    ]
    assert play(Offline, "quota_gangs", steps).violation is None


def test_a_gang_whose_launcher_exceeds_the_quota_starts_its_workers_and_evicts_nobody():
    steps = [
        ("node", "a", 3),
        ("node", "b", 4),
        ("node", "c", 3),
        ("quota", "lab", 1, 4),
        ("quota", "shop", 4, 4),
        ("job", "lab", {"team": "lab", "replaced": True}),
        ("job", "gang", {"team": "shop", "minimum": 3, "members": 4, "launcher": 3}),
        ("resize", "lab", 3),
        ("rest",),
    ]
    violation, _, seen = play(Offline, "quota_gangs", steps)
    assert (violation, seen["starts"], seen["evictions"]) == (None, 4, 0)


def test_a_member_that_is_too_large_for_any_rack_is_not_tried_again():
    steps = [
        ("node", "n", 2, "", False, "east"),
        ("job", "large", {"minimum": 1, "within": True, "launcher": 3}),
        ("job", "other", {}),
    ]
    assert play(Offline, "tiers", steps).violation is None


def test_a_group_loses_only_its_one_large_member_if_it_can_spare_one():
    steps = [
        ("node", "n", 4),
        ("job", "low", {"minimum": 2, "launcher": 2}),
        ("rest",),
        ("member", "low", "low-extra"),
        ("job", "high", {"cpu": 2, "priority": 5}),
    ]
    violation, _, seen = play(Offline, "gangs", steps)
    assert (violation, seen["evictions"]) == (None, 1)


def test_a_new_server_does_not_finish_a_group_that_its_predecessor_had_only_begun_to_mark():
    steps = [
        ("node", "n0", 2, "x", False, "r0"),
        ("node", "n1", 4, "x", False, "r1"),
        ("kill", 40, 6),
        ("job", "j5", {}),
        ("job", "j7", {"minimum": 5}),
        ("job", "j8", {"team": "shop", "minimum": 2}),
        ("terminate", "j7-3"),
        ("rest",),
    ]
    assert play(Served, "tiers", steps).violation is None


@pytest.mark.parametrize("executor", [Offline, Served])
@pytest.mark.parametrize(
    "obstacle", [("raises", "job-3", "pre_filter"), ("select", "job-3", "nowhere")]
)
def test_a_group_does_not_start_again_for_a_member_that_it_can_do_without(executor, obstacle):
    steps = [
        ("node", "n", 3),
        ("job", "job", {"minimum": 3, "members": 4, "restart_after": 20}),
        obstacle,
        ("rest",),
        ("lose", "job-0"),
        ("node", "n", 3),
        ("rest",),
    ]
    violation, _, seen = play(executor, "gangs", steps)
    assert (violation, seen["evictions"]) == (None, 0)
