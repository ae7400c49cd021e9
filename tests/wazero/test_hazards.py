"""The hazards in docs/abi.md: the Go host has each, and a plugin of our SDK is safe from it."""

import random

import pytest

from kubesched import Code
from kubesched_scheduler.manifests import from_manifest
from support import naive, stage

pytestmark = pytest.mark.go

NAMES = [f"n{digit}" for digit in range(10)]
IN_ORDER = [{"name": name, "score": int(name[-1])} for name in NAMES]


def pod(name="web", **annotations):
    manifest = stage.pod(name, annotations)
    manifest["metadata"] |= {"uid": f"uid-{name}", "namespace": "default"}
    return manifest


def call_all(plugin, pod, *hooks):
    results = plugin.calls({"hook": hook, "pod": pod, "node": "n1"} for hook in hooks)
    assert [result.trap + result.panic for result in results] == [""] * len(hooks)
    return results


def said(result):
    """Return the pairs of the one line that a call logged."""
    [line] = result.logs
    return dict(zip(line["pairs"][::2], line["pairs"][1::2], strict=True))


class TestNormalizing:
    def test_the_host_shuffles_scores(self, load_bytes):
        plugin = load_bytes(naive.last_digit_scorer())
        lists = [plugin.call("normalizescore", pod(), scores=IN_ORDER).scores for _ in range(5)]
        assert all(sorted(each, key=lambda s: s["name"]) == IN_ORDER for each in lists)
        assert any(each != IN_ORDER for each in lists)

    def test_the_host_panics_after_a_trap(self, load_bytes):
        plugin = load_bytes(naive.last_digit_scorer("unreachable"))
        assert "0 scores came back" in plugin.call("normalizescore", pod(), scores=IN_ORDER).panic

    def test_scores_reach_the_right_nodes(self, load):
        plugin = load("hazards:LastDigit")
        plugin.call("prefilter", pod())
        plugin.call("prescore", pod(), nodes=NAMES)
        scores = [{"name": n, "score": plugin.call("score", pod(), node=n).score} for n in NAMES]
        assert plugin.call("normalizescore", pod(), scores=scores).scores == IN_ORDER

    def test_a_list_of_another_length_is_an_error(self, load):
        plugin = load("hazards:LastDigit")
        plugin.call("prefilter", pod(drop=""))
        result = plugin.call("prescore", pod(drop=""), nodes=NAMES)
        assert (result.code, result.panic) == (Code.ERROR, "")
        assert 'removed the node "n9"' in result.reason

    def test_score_without_prescore_names_the_fix(self, load):
        _, result = call_all(load("hazards:LastDigit"), pod(), "prefilter", "score")
        assert result.code == Code.ERROR
        assert "do not disable it at preScore" in result.reason


class TestPostFilter:
    def test_the_host_answers_success_for_a_missing_export(self, load_bytes):
        assert load_bytes(naive.exporting("filter")).call("postfilter", pod()).code == Code.SUCCESS

    def test_a_filter_leaves_preemption_on(self, load):
        result = load("hazards:Picky").call("postfilter", pod())
        assert (result.code, result.mode, result.nominated) == (Code.UNSCHEDULABLE, 0, "")

    @pytest.mark.parametrize(("name", "owner"), [("first", "first"), ("second", "nobody")])
    def test_it_sees_only_its_own_pods_state(self, load, name, owner):
        plugin = load("hazards:Ledger")
        call_all(plugin, pod("first"), "prefilter", "filter")
        assert said(plugin.call("postfilter", pod(name))) == {"pod": name, "owner": owner}


class TestPool:
    def test_the_host_leaks_an_instance_for_each_permit(self, load_bytes):
        plugin = load_bytes(naive.counts_instances())
        for number in range(20):
            call_all(plugin, pod(f"web-{number}"), "prefilter", "permit")
        assert len(plugin.stats().memory) == 20

    def test_ten_thousand_pods_leave_only_the_instances_busy_at_once(self, load):
        plugin, rng = load("hazards:Gate"), random.Random(1)
        calls, binding, peak = [], [], 0

        def finish():
            ending = rng.choice([("bind", "postbind"), ("unreserve",)])
            done = binding.pop(rng.randrange(len(binding)))
            calls.extend({"hook": hook, "pod": done} for hook in ending)

        for number in range(10_000):
            current = pod(f"web-{number}", **rng.choice([{}, {"wait": "1"}, {"refuse": ""}]))
            calls += [{"hook": hook, "pod": current} for hook in ("prefilter", "reserve", "permit")]
            binding.append(current)
            peak = max(peak, len(binding) + 1)  # `unreserve` borrows the scheduling instance
            while len(binding) > rng.randrange(6):
                finish()
        while binding:
            finish()
        results = plugin.calls(calls)
        assert not any(result.trap or result.panic or result.code == 1 for result in results)
        stats = plugin.stats()
        assert stats.binding == 0
        assert 1 < len(stats.memory) <= peak <= 7

    def overlap(self, plugin):
        """Schedule two pods before either binds."""
        for name in ("first", "second"):
            hooks = [hook for hook in ("prefilter", "reserve", "permit") if hook in plugin.hooks]
            call_all(plugin, pod(name), *hooks)
        return [plugin.call("prebind", pod(name)) for name in ("first", "second")]

    def test_the_host_panics_at_prebind_without_permit(self, load_bytes):
        _, second = self.overlap(load_bytes(naive.exporting("prebind", "bind", "postbind")))
        assert second.panic == "no instance for a binding pod"

    def test_each_binding_pod_has_its_own_instance(self, load):
        results = self.overlap(load("hazards:OnlyPreBind"))
        assert [said(result)["pod"] for result in results] == ["first", "second"]


class TestUnreserve:
    def test_the_host_uses_another_instance_after_permit(self, load_bytes):
        plugin = load_bytes(naive.remembers_reservation(wait_ms=1))
        *_, result = call_all(plugin, pod(), "prefilter", "reserve", "permit", "unreserve")
        assert result.logs[0]["message"] == "forgotten"

    def test_before_permit_it_has_the_pods_state(self, load):
        *_, result = call_all(load("hazards:Ledger"), pod(), "prefilter", "reserve", "unreserve")
        assert said(result) == {"pod": "web", "owner": "web"}

    def test_it_neither_sees_nor_disturbs_the_cycle_in_progress(self, load):
        plugin = load("hazards:Ledger")
        call_all(plugin, pod("first"), "prefilter", "reserve", "permit")
        [started] = call_all(plugin, pod("second"), "prefilter")
        [undone] = call_all(plugin, pod("first"), "unreserve")
        [resumed] = call_all(plugin, pod("second"), "filter")
        assert undone.instance == started.instance
        assert said(undone) == {"pod": "first", "owner": "nobody"}
        assert said(resumed) == {"pod": "second", "owner": "second"}


@pytest.mark.parametrize("hook", ["prebind", "bind", "postbind", "unreserve"])
def test_nodes_cannot_be_fetched_while_binding(load, hook):
    plugin = load("hazards:ReadsNodesLate")
    *_, result = call_all(plugin, pod(), "prefilter", "reserve", "permit", hook)
    assert "nodes can be read only from pre_filter to permit" in said(result)["error"]
    assert not result.imports.keys() & {"node", "nodeList", "nodeImageStates"}


@pytest.mark.parametrize("hook", ["addpod", "removepod"])
def test_state_is_read_only_during_preemption(load, hook):
    _, write, read = call_all(load("hazards:CountsVictims"), pod(), "prefilter", hook, "filter")
    assert write.code == Code.ERROR
    assert "read-only" in write.reason
    assert read.reason == "0 pods"


class TestNoNodeNames:
    def test_the_host_reads_them_as_every_node(self, load_bytes):
        result = load_bytes(naive.no_node_names()).call("prefilter", pod())
        assert (result.code, result.node_names) == (Code.SUCCESS, None)

    def test_the_pod_is_unschedulable(self, load):
        result = load("hazards:Chatty").call("prefilter", pod(nowhere=""))
        assert result.code == Code.UNSCHEDULABLE_AND_UNRESOLVABLE


class TestTraps:
    def test_the_host_keeps_a_trapped_instance(self, load_bytes):
        plugin = load_bytes(naive.exporting(filter="unreachable"))
        trapped, following = plugin.call("filter", pod()), plugin.call("prefilter", pod())
        assert "unreachable" in trapped.trap
        assert following.instance == trapped.instance

    def test_the_host_panics_at_a_trap_in_enqueue(self, load_bytes):
        assert load_bytes(naive.exporting("filter", enqueue="unreachable")).call("enqueue").panic

    def test_an_exception_in_enqueue_is_logged(self, load):
        [result] = call_all(load("hazards:BrokenEnqueue"), None, "enqueue")
        assert result.cluster_events is None
        assert said(result)["error"].startswith("KeyError: 'events' (hazards.py:")


class TestLog:
    def test_the_host_drops_lines_and_shifts_pairs(self, load_bytes):
        logs = load_bytes(naive.logs_every_level()).call("prefilter", pod()).logs
        messages = [line["message"] for line in logs]
        assert messages == ["said plain 0", "said paired 0", "said paired 2", "said shifted"]
        assert logs[-1]["pairs"] == ["a", "b", "2"]

    @pytest.mark.parametrize("severity", range(4))
    def test_each_level_from_the_setting_up_arrives(self, load, severity):
        logs = load("hazards:Chatty", severity=severity).call("prefilter", pod(log="")).logs
        text = " ".join(line["message"] for line in logs)
        arrived = [f"said {level}" in text for level in ("info", "warning", "error", "fatal")]
        assert arrived == [level >= severity for level in range(4)]

    def test_pairs_stay_aligned(self, load):
        logs = load("hazards:Chatty").call("prefilter", pod(log="")).logs
        assert logs[-1]["pairs"] == ["a", '""', "b", "2"]


class TestEvents:
    def test_the_host_formats_notes_and_drops_odd_types(self, load_bytes):
        [event] = load_bytes(naive.records_events("web")).call("prefilter", pod()).events
        assert (event["Eventtype"], event["Note"]) == ("Normal", "100%!d(<nil>)one")

    def test_a_percent_sign_stays_text(self, load):
        [event] = load("hazards:Chatty").call("prefilter", pod(note="100% done %s %")).events
        assert event["Note"] == "100% done %s %" + "%!(EXTRA <nil>)"

    def test_an_odd_type_is_an_error(self, load):
        result = load("hazards:Chatty").call("prefilter", pod(note="", type="Odd"))
        assert result.code == Code.ERROR
        assert "'Odd' is not a valid EventType" in result.reason


class TestWaitingPod:
    def peek(self, plugin, name):
        return plugin.call("prefilter", pod(peek=f"uid-{name}")).reason

    def test_pods_of_any_size_are_read_whole_and_leave_nothing_behind(self, go, load):
        plugin = load("hazards:Chatty")
        base = len(from_manifest(pod("held", pad="x" * 60_000), "Pod").data) - 60_000
        paddings = [1_400_000, *(2**16 - base + offset for offset in (1, 0, -1)), 3000, 0]
        for padding in paddings:
            held = from_manifest(pod("held", pad="x" * padding), "Pod")
            go.set_cluster([], waiting=[held])
            assert self.peek(plugin, "held") == f"saw held: {len(held.data)} bytes"
            assert self.peek(plugin, "absent") == "saw None"


def test_action_bits_are_those_of_1_33(load):
    assert load("hazards:Picky").call("enqueue").cluster_events == [[1, 8191]]
