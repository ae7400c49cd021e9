"""Log lines, events and waiting pods."""

import json

from fakes import Started, api_object

from kubesched import Code, EventType, FilterPlugin, Pod, klog
from kubesched._runtime import log as _log


def doing(act, **settings):
    class Plugin(FilterPlugin):
        def __init__(self, config, handle):
            self.handle = handle

        def filter(self, state, pod, node_info):
            act(self.handle, pod, node_info)

    plugin = Started(Plugin, **settings)
    return plugin.filter(), plugin.host


def printed(host):
    """Return the messages that get past the real host's comparisons."""
    return [
        message
        for call, severity, message, *pairs in host.sent
        if severity in (0, 2)
        and (severity >= host.threshold if any(pairs) else severity <= host.threshold)
    ]


def test_every_level_reaches_the_log_and_none_below_the_threshold():
    def act(handle, pod, node_info):
        for pairs in ({}, {"k": 1}):
            klog.info("i", **pairs), klog.warning("w", **pairs), klog.error("e", **pairs)

    for severity, messages in enumerate(("iweiwe", "wewe", "ee", "")):
        assert "".join(printed(doing(act, severity=severity)[1])) == messages


def test_a_dropped_line_fetches_nothing():
    _, host = doing(lambda handle, pod, info: klog.info("m", pod=pod, node=info), severity=1)
    assert host.fetched == {"severity": 1}


def test_pairs_stay_aligned():
    def act(handle, pod, info):
        klog.info("m", pod=pod, node=info.node, name=info, empty="", nul="a\0b", **{"": None})

    ((_, _, pairs),) = doing(act)[1].got("logs")
    assert pairs.split("\0") == [
        *("pod", "default/web-1", "node", "n1", "name", "n1"),
        *("empty", '""', "nul", r"a\x00b", '""', "None", ""),
    ]


def test_a_line_is_the_same_the_second_time():
    """In wasm the first line of an instance is written by Python, and later ones by C."""
    values = ["text", "é", "", "a\0b", "\ud800", "x" * 1019, "x" * 5000, -7, 2**70, True, 1.5, None]

    def act(handle, pod, info):
        for value in (pod, info, info.node, Pod(b""), *values):
            _log.current.get().__init__(handle._host)
            klog.info("m", key=value, last=1)
            klog.info("m", key=value, last=1)

    code, host = doing(act)
    lines = host.got("logs")
    assert (code, len(lines)) == (0, 32)
    assert lines[::2] == lines[1::2]


def test_a_line_break_cannot_forge_a_line():
    _, host = doing(lambda *_: klog.info("a\nE0101 forged"))
    assert host.sent == [("logs", 0, "a\nE0101 forged", "\0")], "only `logs` quotes its message"


def test_an_event_keeps_percent_signs_as_text():
    def act(handle, pod, info):
        handle.record_event(pod, EventType.WARNING, "Full", "Filter", "100%s", related=info.node)

    (event,) = map(json.loads, doing(act)[1].got("eventf"))
    assert (event["Eventtype"], event["Note"]) == ("Warning", "100%%s")
    assert event["RegardingReference"]["UID"] == "uid-web-1"
    assert (event["RelatedReference"]["Kind"], event["RelatedReference"]["Name"]) == ("Node", "n1")


def test_an_event_of_a_type_that_the_scheduler_drops_is_an_error():
    code, host = doing(lambda handle, pod, _: handle.record_event(pod, "PreScore", "r", "a"))
    assert (code, host.got("eventf")) == (Code.ERROR, [])


def test_waiting_pods():
    seen = []

    def act(handle, pod, info):
        handle._host.waiting["u"] = api_object("held")
        seen.append(handle.get_waiting_pod("u").metadata.name)
        seen.extend([handle.reject_waiting_pod("u"), handle.reject_waiting_pod("u")])
        seen.append(handle.get_waiting_pod("u"))

    doing(act)
    assert seen == ["held", True, False, None]
