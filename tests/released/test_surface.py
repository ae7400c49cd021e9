import ast
from pathlib import Path

import pytest

from released.surface import compared, surface
from support.cluster import program

FACTS = set(Path(__file__).with_name("surface.txt").read_text(encoding="utf-8").splitlines())
COMPARED = {fact for fact in FACTS if fact.startswith("compare.json ")}


@pytest.mark.cluster
def test_the_json_of_compare_keeps_its_keys():
    for name in ("etcd", "kube-apiserver", "kube-scheduler"):
        program(name)
    assert COMPARED
    assert sorted(COMPARED - compared()) == []


def test_nothing_that_was_released_is_gone_or_changed():
    released = FACTS - COMPARED
    today = surface()
    assert sorted(fact for fact in released - today if not asks_less(fact, today)) == []


def asks_less(fact, today):
    """An interface may make a method optional: every class that defined it still works."""
    name, asks, methods = fact.partition(" asks for ")
    return bool(asks) and any(
        set(ast.literal_eval(each.removeprefix(name + asks))) < set(ast.literal_eval(methods))
        for each in today
        if each.startswith(name + asks)
    )
