"""The trace is not in the repository, so its script runs here on a few made-up rows."""

import random
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

SCRIPT = Path(__file__).parents[1] / "benchmarks" / "gpu_trace.py"
trace = SimpleNamespace(**runpy.run_path(str(SCRIPT)))


def pods(*amounts):
    return [trace.Row(f"pod-{number}", 1000, 1, gpu) for number, gpu in enumerate(amounts)]


@pytest.mark.parametrize(("memory", "expected"), [(100, 80), (3, 60)])
@pytest.mark.parametrize("policy", trace.PUBLISHED)
def test_only_pods_that_fit_count_as_allocated(policy, memory, expected):
    nodes = [trace.Row(name, 64_000, memory, 2000) for name in "ab"]
    curve = trace.run(nodes, pods(400), policy, seed=1)
    assert (curve[50], curve[130]) == (50, expected)


def test_copies_follow_the_whole_trace_up_to_the_load():
    originals = pods(0, 250, 500, 1000)
    queue = trace.arrivals(originals, 100_000, random.Random(1))
    assert sorted(queue[:4]) == originals
    assert len({pod.name for pod in queue}) == len(queue)
    assert 129_000 < sum(pod.gpu for pod in queue) <= 130_000


def test_rare_pods_are_not_typical():
    kinds = trace.typical(pods(*[500] * 60, *[1000] * 36, *[250] * 4))
    assert [(kind["gpuMilli"], kind["weight"]) for kind in kinds] == [(500, 60), (1000, 36)]


def test_a_folder_without_the_trace_is_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["gpu_trace.py", str(tmp_path)])
    with pytest.raises(SystemExit, match="2"):
        trace.main()
    assert "must hold the trace's openb_node_list_gpu_node.csv" in capsys.readouterr().err
