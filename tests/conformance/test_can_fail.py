"""The suite notices a broken SDK, and allows no difference that it does not need."""

from functools import cache, partial
from pathlib import Path

import pytest

from kubesched._runtime.runtime import Runtime
from kubesched_host.host import Host
from support.conformance import twins
from support.conformance.compare import DIFFERENCES
from support.conformance.pairs import BY_NAME

NEEDED_BY = {
    "no_final_newline": 'nodenumber {"reverse": true}',
    "null_config_is_none": "nodenumber null",
    "null_is_empty": "filter postFilter",
    "panic_is_an_error": "bind postBind",
    "unchanged_scores_are_sent": "score",
    "unknown_key_is_refused": 'nodenumber {"revers": true}',
    "valid_event_type": "nodenumber",
    "waiting_pod_is_found": "handle getWaitingPod",
}


def first_mismatch(name):
    return next(twins.against_recording(BY_NAME[name], "native"), "")


@pytest.fixture
def mutate(monkeypatch):
    """Replace an export of each new instance with `wrong(right)`, given the right one."""

    def mutate(export, wrong):
        start = Runtime.start

        def start_and_break(self):
            failure = start(self)
            setattr(self, export, partial(wrong, getattr(self, export)))
            return failure

        monkeypatch.setattr(Runtime, "start", start_and_break)

    return mutate


@pytest.mark.parametrize(
    ("export", "pair"),
    [("score", "score score"), ("permit", "permit"), ("postfilter", "filter postFilter")],
)
def test_swapped_halves_are_caught(mutate, export, pair):
    def swapped(right):
        packed = right()
        return (packed & 0xFFFFFFFF) << 32 | packed >> 32 & 0xFFFFFFFF

    mutate(export, swapped)
    assert f"{export}: expected" in first_mismatch(pair)


def test_a_negative_code_that_spills_into_the_score_is_caught(mutate):
    def sign_extended(right):
        packed = right()
        return packed | -(2**32) if packed & 2**31 else packed

    mutate("score", sign_extended)
    assert "score: expected {'result': 4294967295}" in first_mismatch("constants score")


@pytest.mark.parametrize(
    ("call", "pair", "missing"),
    [
        ("set_status_reason", "filter filter", "reason"),
        ("set_node_names", "filter preFilter", "node_names"),
        ("set_nominated_node_name", "filter postFilter", "nominated"),
        ("set_cluster_events", "cyclestate 2", "cluster_events"),
        ("set_normalized_score_list", "score scoreExtensions", "normalized"),
        ("reject_waiting_pod", "handle rejectWaitingPod", "rejected"),
        ("eventf", "nodenumber", "events"),
        ("logs", "nodenumber", "logs"),
    ],
)
def test_a_dropped_call_is_caught(monkeypatch, call, pair, missing):
    monkeypatch.setattr(Host, call, lambda *_: None)
    expected, _, got = first_mismatch(pair).partition(", got ")
    assert f"'{missing}'" in expected
    assert f"'{missing}'" not in got


def test_a_cycle_that_is_not_reset_is_caught(mutate):
    mutate("prefilter", cache(lambda right: right()))
    assert "filter: expected" in first_mismatch("filter filter")


def test_a_needless_fetch_is_caught(monkeypatch):
    right = Host.current_node_name

    def with_the_node(self):
        self.node(self.call.node)
        return right(self)

    monkeypatch.setattr(Host, "current_node_name", with_the_node)
    assert "fetched node" in first_mismatch("score score")


@pytest.mark.parametrize("difference", DIFFERENCES, ids=lambda difference: difference.__name__)
def test_each_intended_difference_is_needed_and_documented(difference):
    others = [other for other in DIFFERENCES if other is not difference]
    assert any(twins.against_recording(BY_NAME[NEEDED_BY[difference.__name__]], "native", others))
    page = Path(__file__).parents[2] / "docs" / "from-tinygo.md"
    assert f"`{difference.__name__}`" in page.read_text(encoding="utf-8")
