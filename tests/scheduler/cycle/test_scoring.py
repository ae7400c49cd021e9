import pytest

from kubesched import Status
from support.shim import answers, called, plugin, run, wat_plugin

TWO = ("n1", "n2")


def scoring(name="p", *, normalize=None, **scores):
    hooks = {"normalize_score": normalize} if normalize else {}
    return plugin(name, score=lambda state, pod, node_info: scores[node_info.name], **hooks)


def to_percent(state, pod, scores):
    highest = max(scores.values())
    scores.update({name: score * 100 // highest for name, score in scores.items()})


@pytest.mark.parametrize("score", [-8, 101])
def test_a_score_out_of_range_names_plugin_node_and_value(score):
    cycle = run(scoring(n1=5, n2=score), nodes=TWO)
    assert (cycle.status.name, cycle.node) == ("Error", None)
    assert f'plugin "p" returns an invalid score {score} for node "n2"' in cycle.status.reason


def test_0_and_100_pass():
    cycle = run(scoring(n1=0, n2=100), nodes=TWO)
    assert (cycle.node, cycle.totals["n1"], cycle.totals["n2"]) == ("n2", 0, 100)


@pytest.mark.parametrize("raw", [802, 32 * 2**30])
def test_a_large_raw_score_normalizes(raw):
    cycle = run(scoring(n1=raw // 2, n2=raw, normalize=to_percent), nodes=TWO)
    assert cycle.scores == {"p": {"n1": 50, "n2": 100}}


def test_a_score_beyond_int32_never_wraps():
    status = run(scoring(n1=32 * 2**30, n2=0), nodes=TWO).status
    assert status.name == "Error"
    assert str(2**31 - 1) in status.reason


def test_scores_add_up_and_the_first_of_a_tie_wins():
    cycle = run(scoring("a", n1=10, n2=60, n3=30), scoring("b", n1=10, n2=0, n3=30))
    assert (cycle.node, cycle.weighted("n3")) == ("n2", {"a": 30, "b": 30})


def test_skip_at_pre_score_skips_that_plugin_only():
    skipping = plugin("a", pre_score=lambda *_: Status.skip(), score=lambda *_: 100)
    cycle = run(skipping, scoring("b", n1=1, n2=2), nodes=TWO)
    assert called(cycle, "score") == ["b.score(n1)", "b.score(n2)"]
    assert cycle.weighted("n2") == {"b": 2}


@pytest.mark.parametrize("export", ["prescore", "score", "normalizescore"])
def test_a_rejection_while_scoring_is_an_error(export):
    with wat_plugin(answers(**{"score": 0, export: 2})) as guest:
        status = run(guest).status
    assert status.name == "Error"
    assert status.reason.endswith(f"{export} cannot answer Unschedulable")


def normalizing(text):
    quoted = text.replace('"', r"\"")
    return wat_plugin(
        '(import "k8s.io/scheduler" "result.normalized_score_list" (func $set (param i32 i32)))',
        f'(data (i32.const 0) "{quoted}")',
        f"""(func (export "normalizescore") (result i32)
          (call $set (i32.const 0) (i32.const {len(text)})) i32.const 0)""",
        answers(score=7 << 32),
    )


def test_the_normalizescore_export_is_applied_by_name_with_a_warning():
    with normalizing('{"n2":100,"n1":1}') as guest:
        cycle = run(guest, nodes=TWO)
    assert cycle.raw_scores == {"wat": {"n1": 7, "n2": 7}}
    assert cycle.scores == {"wat": {"n1": 1, "n2": 100}}
    assert "wrong nodes" in "".join(cycle.warnings)


def test_no_normalized_scores_keeps_the_raw_ones():
    with normalizing("null") as guest:
        cycle = run(guest, nodes=TWO)
    assert (cycle.scores, cycle.warnings) == ({"wat": {"n1": 7, "n2": 7}}, {})


def test_too_few_normalized_scores_is_an_error():
    with normalizing('{"n1":1}') as guest:
        assert "other nodes than the 2" in run(guest, nodes=TWO).status.reason
