from fractions import Fraction

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from kubesched._objects.quantity import Quantity, round_up_to_milli

pytestmark = pytest.mark.go
thoroughly = settings(max_examples=max(settings().max_examples, 1000))

SUFFIXES = ["", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
# From here on Go finds no suffix and prints the digits alone: 1000E as 1.
MISPRINTED_BY_GO = 10**21
SMALL_NEGATIVES = ["-1.5", "-1500u", "-2Ki"]

amounts = st.builds(
    "{}{}{}{}".format,
    st.sampled_from(["", "", "-", "+"]),
    st.integers(0, 10**4) | st.integers(0, 10**20) | st.sampled_from(["007", "1024", "3000"]),
    st.just("") | st.from_regex(r"\.[0-9]{0,12}", fullmatch=True),
    st.sampled_from(SUFFIXES) | st.from_regex(r"[eE][+-]?1?[0-9]", fullmatch=True),
)
near_misses = st.text("0123456789.+-eEinumkKMGP B_\u0663", max_size=5)


@thoroughly
@given(amounts | near_misses | st.sampled_from(SMALL_NEGATIVES))
@example("1e-1000")
@example("8Ei")
@example("0.0001Ki")
@example("Ti")
@example("Pi")
@example("e-9")
@example("e-10")
@example("E1001")
def test_parsing_printing_and_rounding(reference, text):
    expected = reference("quantity", text=text)
    if expected is None:
        with pytest.raises(ValueError, match="not a quantity"):
            Quantity(text)
        return
    quantity = Quantity(text)
    assert Fraction(quantity // Quantity("1n"), 10**9) == Fraction(expected["exact"])
    if abs(quantity) < MISPRINTED_BY_GO:
        assert str(quantity) == expected["text"]
        assert str(round_up_to_milli(quantity)) == expected["rounded"]
    # Go overflows past int64, and its big numbers lose their sign: -0.1n has the value 1.
    if 0 <= quantity.milli_value < 2**63 or text in SMALL_NEGATIVES:
        assert (quantity.value, quantity.milli_value) == (expected["value"], expected["milli"])


@thoroughly
@given(amounts, amounts, st.integers(-1000, 1000))
def test_arithmetic_and_order(reference, first, second, factor):
    a, b = Quantity(first), Quantity(second)
    assume((abs(a) + abs(b)) * max(abs(factor), 1) < MISPRINTED_BY_GO)
    assert reference("arithmetic", a=first, b=second, factor=factor) == {
        "sum": str(a + b),
        "difference": str(a - b),
        "product": str(a * factor),
        "order": (a > b) - (a < b),
    }
