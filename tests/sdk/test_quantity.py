import copy
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubesched import Quantity


@pytest.mark.parametrize(
    ("text", "value", "milli", "printed"),
    [
        ("129e6", 129_000_000, 129_000_000_000, "129e6"),
        ("1e3", 1000, 10**6, "1e3"),
        ("1E3", 1000, 10**6, "1E3"),
        ("1E", 10**18, 10**21, "1E"),
        ("1Ki", 1024, 1_024_000, "1Ki"),
        ("1.5Gi", 1_610_612_736, 1_610_612_736_000, "1536Mi"),
        ("500m", 1, 500, "500m"),
        ("0.5", 1, 500, "500m"),
        ("2000m", 2, 2000, "2"),
        ("1500u", 1, 2, "1500u"),
        ("1n", 1, 1, "1n"),
        ("0.1n", 1, 1, "1n"),
        ("-1.5", -2, -1500, "-1500m"),
        ("0Gi", 0, 0, "0"),
        ("9007199254740993", 2**53 + 1, (2**53 + 1) * 1000, "9007199254740993"),
        ("16Ei", 2**63 - 1, (2**63 - 1) * 1000, "9223372036854775807"),
        ("1000E", 10**21, 10**24, "1e21"),
        ("1e-999999999999", 1, 1, "1e-9"),
        ("0e999999999999", 0, 0, "0"),
    ],
)
def test_known_amounts(text, value, milli, printed):
    quantity = Quantity(text)
    assert (quantity.value, quantity.milli_value, str(quantity)) == (value, milli, printed)


@pytest.mark.parametrize(
    "text", ["1K", "1ki", "1mi", "1GB", "NaN", "", "1 Gi", "1,5", "1_000", "1e", "1\n", "\u0663"]
)
def test_malformed_text_is_refused(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        Quantity(text)


@pytest.mark.parametrize("text", ["1e999999999", "9" * 10**6], ids=["exponent", "digits"])
def test_huge_amounts_are_refused(text):
    with pytest.raises(ValueError, match="1000"):
        Quantity(text)


@pytest.mark.parametrize("amount", [0.1, True, None, b"1"])
def test_only_text_and_integers_make_one(amount):
    with pytest.raises(TypeError, match="500m"):
        Quantity(amount)


def test_arithmetic_is_exact():
    assert sum([Quantity("100m")] * 3) == Quantity("0.3")
    assert str(sum([Quantity("1Gi"), Quantity("512Mi")])) == "1536Mi"
    assert str(Quantity("1Gi") - Quantity("1Mi")) == "1023Mi"
    assert 1 - Quantity("250m") == Quantity("750m") == abs(Quantity("250m") - 1)
    assert 3 * Quantity("1n") == Quantity("1n") * 3 == Quantity("3n")
    assert Quantity("290m") * 100 // Quantity(1) == 29
    assert Quantity("1Gi") / Quantity("4Gi") == 0.25


@pytest.mark.parametrize(
    "mistake",
    [lambda q: q * 0.5, lambda q: q + 0.5, lambda q: "1" - q, lambda q: q < "1Gi", lambda q: q / 2],
)
def test_floats_and_text_do_not_mix_in(mistake):
    with pytest.raises(TypeError):
        mistake(Quantity(1))


def test_equal_amounts_are_one_key():
    assert len({Quantity("1Ki"), Quantity("1024"), Quantity("1024000m"), 1024}) == 1
    assert 0 < Quantity("999m") <= 1 <= Quantity(1) < Quantity("1k") < Quantity("1Ki")
    assert not Quantity("0m")


def test_it_is_an_immutable_value():
    quantity = Quantity("1.5Gi")
    with pytest.raises(AttributeError):
        quantity.value = 1
    assert repr(copy.deepcopy(quantity)) == "Quantity('1536Mi')"
    assert pickle.loads(pickle.dumps(quantity)) == quantity
    assert f"{quantity:>8}" == "  1536Mi"


@given(st.integers(-(10**15), 10**15), st.sampled_from(["n", "m", "", "Ki", "Gi", "e7", "E"]))
def test_printing_loses_nothing(number, suffix):
    quantity = Quantity(f"{number}{suffix}")
    assert Quantity(str(quantity)) == quantity
