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
    assert Quantity(1) not in (None, (1,), object())
    with raises(TypeError, "with str; write Quantity"):
        _ = Quantity("4Gi") == "4Gi"
    with raises(TypeError, "with str; write Quantity"):
        _ = "4Gi" != Quantity("4Gi")  # noqa: SIM300
    with raises(TypeError, "with float; write Quantity"):
        _ = Quantity("500m") == 0.5
    with raises(TypeError, "'Quantity' and 'float'"):
        _ = Quantity(1) < 1.5


def test_equal_quantities_hash_alike_and_copy():
    assert len({Quantity("1Ki"), Quantity(1024), copy.deepcopy(Quantity("1024000m")), 1024}) == 1
    assert str(sum([Quantity("1Gi"), Quantity("512Mi")])) == "1536Mi"


def test_sums_keep_the_notation_of_the_first_amount_that_is_not_zero():
    gibi, kilo = Quantity("1Gi"), Quantity("1k")
    results = gibi + gibi, Quantity() + gibi, 0 + gibi, gibi - 2**29, 3000 - kilo, kilo - kilo
    assert list(map(str, results)) == ["2Gi", "1Gi", "1Gi", "512Mi", "2k", "0"]
    with raises(TypeError):
        _ = gibi + 0.5


def test_quantities_divide_and_round_away_from_zero():
    assert (Quantity("250m") / Quantity(1), Quantity(7) // Quantity("2")) == (0.25, 3)
    assert [Quantity(text).value for text in ("1n", "0", "-1n", "2")] == [1, 0, -1, 2]
    assert [Quantity(text).milli_value for text in ("1001u", "-2")] == [2, -2000]
    assert (bool(Quantity()), bool(Quantity("1n"))) == (False, True)
    with raises(ZeroDivisionError):
        _ = Quantity(1) / Quantity()
