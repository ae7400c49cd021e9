from pathlib import Path

from released.surface import surface


def test_nothing_that_was_released_is_gone_or_changed():
    released = Path(__file__).with_name("surface.txt").read_text(encoding="utf-8").splitlines()
    assert sorted(set(released) - surface()) == []
