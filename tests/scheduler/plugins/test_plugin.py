"""The pool and the mask's defaults. Each instance of the guest counts its own calls."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from kubesched._errors import PluginError
from support.shim import answers, cluster, plugin, pod, wat_plugin

COUNTER = """(global $n (mut i32) (i32.const 0))
  (func $count (result i32) (global.set $n (i32.add (global.get $n) (i32.const 1))) global.get $n)
  (export "prefilter" (func $count)) (export "reserve" (func $count)) (export "bind" (func $count))
"""


def caller(started):
    return lambda export, name: started.call(export, pod=pod(name))


def test_permit_hands_the_instance_to_the_pod_and_postbind_returns_it():
    with wat_plugin(COUNTER, answers(permit=0, unreserve=0, postbind=0)) as started:
        call = caller(started)
        assert [call("prefilter", "a").code, call("reserve", "a").code] == [1, 2]
        call("permit", "a")
        assert call("prefilter", "b").code == 1
        assert call("bind", "a").code == 3
        call("postbind", "a")
        call("permit", "b")
        assert call("prefilter", "c").code == 4
        assert started.instances == 2


def test_unreserve_runs_on_the_scheduling_instance_and_frees_the_binding_one():
    with wat_plugin(COUNTER, answers(permit=0, unreserve=0)) as started:
        call = caller(started)
        for name in "abcdef":
            call("permit", name)
            call("unreserve", name)
        assert started.instances == 2


def test_without_postbind_every_pod_keeps_an_instance():
    with wat_plugin(answers(permit=0, bind=0)) as started:
        call = caller(started)
        for name in "abc":
            for export in ("permit", "bind", "postbind"):
                call(export, name)
        assert started.instances == 3


def test_binding_a_pod_that_nothing_scheduled_is_a_fault():
    with wat_plugin(answers(bind=0)) as started:
        assert "the real host panics" in caller(started)("bind", "a").fault


def test_a_missing_hook_answers_success_but_a_missing_partner_is_a_fault():
    with wat_plugin(answers(filter=2, reserve=0)) as started:
        call = caller(started)
        assert (call("postfilter", "a").code, call("postfilter", "a").result) == (0, None)
        assert "exports reserve without it" in call("unreserve", "a").fault


def test_threads_never_see_each_others_calls():
    started = plugin(score=lambda state, pod, node_info: int(node_info.node.metadata.name))
    names = [str(number) for number in range(200)]
    nodes = cluster(*names)
    with ThreadPoolExecutor(8) as pool:
        scores = pool.map(lambda name: started.call("score", nodes, pod(), name).value, names)
    assert list(scores) == list(range(200))


def test_a_closed_plugin_refuses_calls():
    with wat_plugin(answers(filter=0)) as started:
        pass
    with pytest.raises(PluginError, match="is closed"):
        started.call("filter")
