"""What hooks return, and what the host is told."""

import copy
import sys
from datetime import timedelta

from fakes import Started, raises

from kubesched import (
    ActionType,
    ClusterEvent,
    Code,
    NominatingMode,
    PostFilterResult,
    PreFilterResult,
    Resource,
    Status,
)
from kubesched._runtime.hooks import HOOKS


def answering(export, answer):
    """Call one export of a plugin whose hook returns `answer()`."""
    interface = HOOKS[export].interface
    methods = dict.fromkeys(
        {*interface.__abstractmethods__, HOOKS[export].method}, lambda self, *args: answer()
    )
    plugin = Started(type("Plugin", (interface,), {**methods, "__module__": __name__}))
    return getattr(plugin, export)(), plugin


def test_none_and_success_send_no_reason():
    for status in (None, Status.success(), Status(Code.SUCCESS, "fine")):
        result, plugin = answering("filter", lambda status=status: status)
        assert (result, plugin.host.sent) == (0, [])


def test_a_status_sends_its_reason_as_text():
    for reason, sent in (("no", "no"), ("нет\0", "нет\0"), ("\ud800", "\\ud800")):
        result, plugin = answering("filter", lambda reason=reason: Status.unschedulable(reason))
        assert (result, type(result), plugin.reason) == (2, int, sent)


def test_a_status_checks_its_parts():
    with raises(TypeError, "status code"):
        Status(2**31)
    with raises(TypeError, "reason is a str"):
        Status.unschedulable(None)
    with raises(TypeError, "timedelta"):
        Status.wait(5)
    with raises(ValueError, "negative"):
        Status.wait(timedelta(seconds=-1))
    assert repr(Status.unschedulable("no")) == "Status(Code.UNSCHEDULABLE, 'no')"
    assert Status.skip() == Status(Code.SKIP) != Status.success()


def test_a_status_can_be_made_in_any_way_that_its_signature_allows():
    class Own(Status):
        pass

    expected = Status(Code.UNSCHEDULABLE, "no")
    assert Status.unschedulable(reason="no") == copy.deepcopy(expected) == Own(2, "no") == expected
    assert Status.unschedulable_and_unresolvable() == Status(3)
    assert len({Status.unschedulable("no"), expected}) == 1
    result, plugin = answering("filter", lambda: Own(2, "no"))
    assert (result, plugin.reason) == (2, "no")
    with raises(TypeError):
        Status.unschedulable("one", "two")
    with raises(AttributeError):
        expected.reason = "yes"


def test_negative_and_unknown_codes_pass_through():
    for code in (-(2**31), -1, 6, 2**31 - 1):
        assert answering("filter", lambda code=code: Status(code, "odd"))[0] == code
        assert answering("score", lambda code=code: Status(code, "odd"))[0] == code % 2**32


def test_an_exception_is_an_error_with_file_and_line():
    def fail():
        return {}["zone"]

    result, plugin = answering("filter", fail)
    line = fail.__code__.co_firstlineno + 1
    assert result == Code.ERROR
    assert plugin.reason == f"KeyError: 'zone' (test_results.py:{line} in fail)"
    ((severity, _, pairs),) = plugin.host.got("logs")
    assert severity == 2
    assert 'return {}["zone"]' in pairs


def test_no_export_lets_anything_escape():
    class UnprintableError(Exception):
        def __str__(self):
            raise ValueError

    def unprintable():
        raise UnprintableError

    def recurse():
        recurse()

    def exhaust():
        raise MemoryError

    failures = {
        sys.exit: "SystemExit",
        unprintable: "UnprintableError",
        recurse: "RecursionError",
        exhaust: "MemoryError",
        object: "returned object",
    }
    for export in HOOKS.keys() - {"normalizescore"}:
        for failure, text in failures.items():
            result, plugin = answering(export, failure)
            expected = {"permit": 1 << 32}.get(export, 1 if HOOKS[export].result else None)
            assert result == expected, (export, text)
            assert text in plugin.host.got("logs")[0][2], (export, text)


def test_scores_cover_int32_and_never_wrap():
    for score in (-(2**31), -1, 0, 100, 2**31 - 1):
        assert answering("score", lambda score=score: score)[0] == score << 32
    for score in (-(2**31) - 1, 2**31, 32 * 2**30, 10**5000):
        result, plugin = answering("score", lambda score=score: score)
        assert result == Code.ERROR
        assert "int32 limit" in plugin.reason


def test_a_score_of_the_wrong_type_names_the_fix():
    for score, text in ((1.5, "round()"), (None, "returned None"), (True, "bool"), ("1", "str")):
        result, plugin = answering("score", lambda score=score: score)
        assert result == Code.ERROR
        assert text in plugin.reason
        assert "test_results.py:" in plugin.reason


def test_node_names():
    result, plugin = answering("prefilter", lambda: PreFilterResult({"b", "a"}))
    assert (result, plugin.host.got("set_node_names")) == (0, ["a\0b\0"])
    for names in ([], [""], ["a\0b"]):
        result, plugin = answering("prefilter", lambda names=names: PreFilterResult(names))
        assert (result, plugin.host.got("set_node_names")) == (3, [])
    with raises(TypeError, "collection of str"):
        PreFilterResult("node-1")


def test_post_filter():
    result, plugin = answering("postfilter", lambda: PostFilterResult("n2"))
    assert (result, plugin.host.got("set_nominated_node_name")) == (1 << 32, ["n2"])
    keep = PostFilterResult("", NominatingMode.NOOP, Status.unschedulable("no"))
    assert answering("postfilter", lambda: keep)[0] == 2
    result, plugin = answering("postfilter", lambda: None)
    assert result == Code.ERROR
    assert "let preemption run" in plugin.reason


def test_permit_timeouts_round_up_and_saturate():
    for timeout, milliseconds in (
        (timedelta(), 0),
        (timedelta(microseconds=1), 1),
        (timedelta(seconds=10), 10_000),
        (timedelta.max, 2**32 - 1),
    ):
        result, _ = answering("permit", lambda timeout=timeout: Status.wait(timeout))
        assert result == 4 << 32 | milliseconds


def test_cluster_events_use_the_hosts_bits():
    events = [
        ClusterEvent(Resource.NODE, ActionType.ADD | ActionType.UPDATE_NODE_TAINT),
        ClusterEvent(Resource.ANY, ActionType.ALL),
        ClusterEvent(Resource.POD, ActionType.UPDATE),
    ]
    _, plugin = answering("enqueue", lambda: iter(events))
    assert plugin.host.got("set_cluster_events") == [[(1, 17), (10, 8191), (0, 8188)]]
    with raises(TypeError, "Resource"):
        ClusterEvent(4, ActionType.ADD)
