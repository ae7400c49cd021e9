"""Python guests of every kind do what upstream's guests were recorded doing."""

import pytest

from support import guests
from support.conformance import twins
from support.conformance.pairs import PAIRS


def cases():
    for pair in PAIRS:
        for kind in guests.KINDS:
            own_build = pair.twin == "imagelocality" and kind != "native"
            marks = [pytest.mark.slow] if own_build else []
            yield pytest.param(pair, kind, id=f"{pair.name}-{kind}", marks=marks)


@pytest.mark.parametrize(("pair", "kind"), list(cases()))
def test_the_host_cannot_tell_them_apart(pair, kind):
    assert list(twins.against_recording(pair, kind)) == []
