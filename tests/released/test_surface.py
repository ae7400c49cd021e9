import ast
from pathlib import Path

from released.surface import surface


def test_nothing_that_was_released_is_gone_or_changed():
    released = Path(__file__).with_name("surface.txt").read_text(encoding="utf-8").splitlines()
    today = surface()
    assert sorted(fact for fact in set(released) - today if not asks_less(fact, today)) == []


def asks_less(fact, today):
    """An interface may make a method optional: every class that defined it still works."""
    name, asks, methods = fact.partition(" asks for ")
    return bool(asks) and any(
        set(ast.literal_eval(each.removeprefix(name + asks))) < set(ast.literal_eval(methods))
        for each in today
        if each.startswith(name + asks)
    )
