import json

import pytest

from kubesched_host.host import MAX_RECORDS, Host, HostPanic
from kubesched_host.records import Call, LogLine, Reference
from kubesched_scheduler.cluster import Store
from support.shim import node, pod


def host(export="filter", severity=0, nodes=(), **arguments):
    made = Host(Store(nodes), severity=severity)
    made.call = Call("p", export, **arguments)
    return made


def test_maps_are_sorted_and_lists_are_not():
    values = {"b": 2, "a": -1}
    assert host("postfilter", values=values).node_to_status_map() == b'{"a":-1,"b":2}'
    assert host("normalizescore", values=values).node_score_list() == b'{"a":-1,"b":2}'
    assert host("prescore").filtered_node_list() == b"[]"
    asked = host("prescore")
    asked.call.nodes = ["b", "a"]
    assert asked.filtered_node_list() == b'["b","a"]'


def test_what_a_hook_was_not_given_is_empty():
    asked = host("postfilter", values={"a": 2})
    assert asked.node_score_list() == b"{}"
    assert asked.target_pod() == asked.current_node_name() == asked.node("gone") == b""


def test_node_list_is_a_protobuf_list_with_empty_metadata():
    large = node("large", {"key": "x" * 60, "other": "y" * 60})
    size = len(large.data)
    assert 128 <= size < 2**14
    header = bytes.fromhex("0a060a0012001a00 12") + bytes([size & 0x7F | 0x80, size >> 7])
    assert host(nodes=[large]).node_list() == header + large.data


def test_image_states_count_nodes_and_keep_the_first_size():
    first = node("a", status={"images": [{"names": ["web:1", "alias"], "sizeBytes": 10}]})
    second = node("b", status={"images": [{"names": ["web:1", "web:1"], "sizeBytes": 99}]})
    asked = host(nodes=[first, second, node("bare")])
    assert asked.node_image_states("a") == (
        b'{"alias":{"Size":10,"NumNodes":1,"Nodes":null},'
        b'"web:1":{"Size":10,"NumNodes":2,"Nodes":null}}'
    )
    assert json.loads(asked.node_image_states("b"))["web:1"]["Size"] == 10
    assert asked.node_image_states("bare") == b"{}"
    assert asked.node_image_states("gone") == b"null"


@pytest.mark.parametrize(
    ("setting", "plain", "structured"),
    [(0, [0], [0, 2]), (1, [0], [2]), (2, [0, 2], [2]), (3, [0, 2], [])],
)
def test_which_severities_reach_the_log(setting, plain, structured):
    asked = host(severity=setting)
    for severity in range(4):
        asked.log(severity, "plain")
        asked.logs(severity, "no pairs", "")
        asked.logs(severity, "structured", "k\0v\0")

    def written(message):
        return [line.severity for line in asked.call.logs if line.message == message]

    assert written("plain") == written("no pairs") == plain
    assert written("structured") == structured


def test_an_empty_string_shifts_the_pairs():
    asked = host()
    asked.logs(0, "m", "a\0\0b\0c\0unterminated")
    assert asked.call.logs == [LogLine(0, "m", (("a", "b"), ("c", "(MISSING)")))]


def test_a_flood_of_log_lines_is_cut_off():
    asked = host()
    for _ in range(MAX_RECORDS + 1):
        asked.log(0, "again")
    assert len(asked.call.logs) == len(asked.call.host_calls) == MAX_RECORDS


def test_events_are_formatted_and_unknown_types_dropped():
    asked = host()
    event = {"RegardingReference": {"Kind": "Pod", "name": "web"}, "Note": "100%% full"}
    asked.eventf(json.dumps({**event, "eventType": "Warning", "RelatedReference": None}))
    asked.eventf(json.dumps({**event, "Eventtype": "PreScore"}))
    [kept], [dropped] = asked.call.events, asked.call.dropped_events
    assert (kept.type, kept.note) == ("Warning", "100% full%!(EXTRA <nil>)")
    assert (kept.regarding, kept.related) == (Reference("Pod", name="web"), Reference())
    assert dropped.type == "PreScore"


@pytest.mark.parametrize("method", ["eventf", "set_normalized_score_list"])
@pytest.mark.parametrize("text", ["{", "[]", '{"Note": 1.5}', "[" * 100_000], ids=lambda t: t[:9])
def test_malformed_json_panics(method, text):
    asked = host()
    with pytest.raises(HostPanic):
        getattr(asked, method)(text)
    assert asked.call.fault


def test_no_names_means_all_nodes():
    asked = host("prefilter")
    asked.set_node_names("\0")
    assert asked.call.node_names is None


def test_a_waiting_pod_can_be_read_and_rejected_once():
    asked, waiting = host(), pod("held")
    asked.cluster.waiting["held"] = waiting
    assert asked.get_waiting_pod("held") == waiting.data
    assert asked.reject_waiting_pod("held")
    assert not asked.reject_waiting_pod("held")
    assert asked.get_waiting_pod("held") == b""


def test_there_is_no_pod_during_start():
    with pytest.raises(HostPanic, match="current_pod is only available inside a hook"):
        host("start").current_pod()
