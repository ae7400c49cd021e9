"""`--stock` gives the answers that each version's kube-scheduler gave.

`support.stock_oracle` says how they are recorded.
"""

import gzip
import json
from functools import cache

import pytest

from kubesched_scheduler.stock import VERSIONS, defaults
from support import stock_oracle

REASONS = [
    *("were unschedulable", "untolerated taint", "affinity/selector", "free ports"),
    *("Too many pods", "Insufficient cpu", "no available disk", "ReadWriteOncePod"),
    *("max volume count", "PersistentVolume's node affinity", "volume zone", "not found"),
    *("topology spread", "missing required label", "match pod affinity rules"),
    *("match pod anti-affinity rules", "existing pods anti-affinity"),
]
NEW_REASONS = {"required features": (1, 36), "CSI driver is not installed": (1, 37)}


@cache
def recordings(version):
    return json.loads(gzip.decompress(stock_oracle.sample_of(version).read_bytes()))


@pytest.mark.parametrize(
    ("version", "seed"),
    [(version, seed) for version in VERSIONS for seed in stock_oracle.sample_seeds(version)],
    ids=str,
)
def test_feasible_nodes_reasons_and_scores_are_equal(version, seed, tmp_path):
    recording = recordings(version)[str(seed)]
    assert recording["version"] == str(version)
    assert stock_oracle.replay(recording, tmp_path) == recording["answers"]


@pytest.mark.parametrize("version", VERSIONS, ids=str)
def test_the_sample_exercises_every_rule(version):
    answers = [
        x for recording in recordings(version).values() for x in recording["answers"].values()
    ]
    text = " ".join(reason for each in answers for reason in each["reasons"])
    reasons = REASONS + [reason for reason, first in NEW_REASONS.items() if version >= first]
    assert [reason for reason in reasons if reason not in text] == []
    scores = [by for each in answers for by in each["scores"].values()]
    for plugin in dict(defaults(version).scores).keys() - set(stock_oracle.SILENT):
        assert len({by[plugin] for by in scores if plugin in by}) > 3, plugin
