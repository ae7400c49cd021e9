"""What the C twin of Quantity must match. tests/oracle compares the arithmetic with Go's."""

import copy

from fakes import raises

from kubesched import Quantity


def test_quantities_compare_with_each_other_and_with_integers():
    ascending = [Quantity("-1"), 0, Quantity("1n"), Quantity("999m"), True, Quantity("1Ki"), 2**70]
    for left, low in enumerate(ascending):
        for right, high in enumerate(ascending):
            assert (low < high, low <= high, low == high) == (
                left < right,
                left <= right,
                left == right,
            )
            assert (low > high, low >= high, low != high) == (
                left > right,
                left >= right,
                left != right,
            )


def test_other_types_do_not_compare():
    assert Quantity(1) != "1"
    with raises(TypeError, "'Quantity' and 'float'"):
        _ = Quantity(1) < 1.5


def test_equal_quantities_hash_alike_and_copy():
    assert len({Quantity("1Ki"), Quantity(1024), copy.deepcopy(Quantity("1024000m")), 1024}) == 1
    assert str(sum([Quantity("1Gi"), Quantity("512Mi")])) == "1536Mi"
