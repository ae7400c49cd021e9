"""Comparisons with the binaries in a checkout of upstream."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import upstream
from support.conformance import recordings, references, scenarios, twins
from support.conformance.compare import mismatches
from support.conformance.pairs import PAIRS

pytestmark = pytest.mark.upstream

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=8)
NAMES = st.sampled_from(["bad", "wait", "n1", "n2", "web-1", "n٣"]) | TEXT
IMAGES = st.sampled_from(["app", "app:latest", "db:1", "example.com:5000/db", 'a"b:<1>'])
PADDING = st.sampled_from([0, 2000, 5000]).map(lambda size: "x" * size)


@st.composite
def generated(draw):
    names = draw(st.lists(NAMES, min_size=1, max_size=4, unique=True))
    images = st.dictionaries(IMAGES, st.integers(0, 2**33), max_size=3)
    nodes = [scenarios.node(name, draw(images), pad=draw(PADDING)) for name in names]
    wanted = st.sampled_from(["", "gone", *names])
    pods = st.builds(scenarios.pod, NAMES, wanted, st.lists(IMAGES, min_size=1), pad=PADDING)
    codes = st.dictionaries(st.sampled_from(names), st.integers(-1, 6), min_size=1)
    raw = st.lists(st.integers(-(10**7), 10**7), min_size=len(names), max_size=len(names))
    cycles = st.one_of(
        st.builds(scenarios.bound, pods, st.permutations(names), raw),
        st.builds(scenarios.preempting, pods, codes, pods),
        st.builds(scenarios.unreserved, pods, st.sampled_from(names)),
    )
    steps = [step for cycle in draw(st.lists(cycles, min_size=1, max_size=3)) for step in cycle]
    return scenarios.Scenario(steps, nodes, waiting=[steps[0].pod] * draw(st.booleans()))


@pytest.mark.parametrize("guest", recordings.GUESTS)
def test_the_recording_is_what_the_checkout_does(guest):
    live = recordings.record(upstream.checkout(), guest)
    committed = recordings.path(guest).read_text(encoding="utf-8")
    # The first line may name another commit.
    assert live.splitlines()[1:] == committed.splitlines()[1:]


@pytest.mark.parametrize("pair", [p for p in PAIRS if not p.hook], ids=lambda pair: pair.name)
def test_generated_pods_and_nodes(pair):
    checkout = upstream.checkout()

    @settings(max_examples=settings().max_examples // 4)
    @given(generated())
    def compare(scenario):
        reference = references.trace(checkout, pair, scenario)
        for kind in ("native", "core"):
            twin = twins.trace(pair, kind, scenario)
            assert list(mismatches(pair, scenario, reference, twin)) == []

    compare()
