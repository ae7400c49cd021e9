"""`--stock` gives the answers that kube-scheduler 1.34.3 gave.

`support.stock_oracle` says how they are recorded.
"""

import gzip
import json

import pytest

from kubesched_scheduler.stock import DEFAULT
from support import stock_oracle

RECORDINGS = json.loads(gzip.decompress(stock_oracle.SAMPLE.read_bytes()))


@pytest.mark.parametrize("seed", RECORDINGS)
def test_feasible_nodes_reasons_and_scores_are_equal(seed, tmp_path):
    recording = RECORDINGS[seed]
    assert stock_oracle.replay(recording, tmp_path) == recording["answers"]


def test_the_sample_exercises_every_rule():
    answers = [each for recording in RECORDINGS.values() for each in recording["answers"].values()]
    text = " ".join(reason for each in answers for reason in each["reasons"])
    reasons = [
        *("were unschedulable", "untolerated taint", "affinity/selector", "free ports"),
        *("Too many pods", "Insufficient cpu", "no available disk", "ReadWriteOncePod"),
        *("max volume count", "PersistentVolume's node affinity", "volume zone", "not found"),
        *("topology spread", "missing required label", "match pod affinity rules"),
        *("match pod anti-affinity rules", "existing pods anti-affinity"),
    ]
    assert [reason for reason in reasons if reason not in text] == []
    scores = [by for each in answers for by in each["scores"].values()]
    for plugin in dict(DEFAULT.scores).keys() - {"VolumeBinding", "DynamicResources"}:
        assert len({by[plugin] for by in scores if plugin in by}) > 3, plugin
