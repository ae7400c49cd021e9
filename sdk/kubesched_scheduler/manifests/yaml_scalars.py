"""What an unquoted YAML scalar means to kubectl.

kubectl reads YAML 1.1 with its own selection of rules, which is not PyYAML's: `y` and `n` are
booleans and `1e3` is a number, while `12:30` and dates stay text.
"""

import math
import re

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    spelling: value
    for value, words in (
        (True, ("y", "yes", "true", "on")),
        (False, ("n", "no", "false", "off")),
        (None, ("", "~", "null")),
    )
    for word in words
    for spelling in (word, word.capitalize(), word.upper())
}
_WORDS |= dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan)
_WORDS |= {
    f"{sign}.{word}": float(f"{sign}inf")
    for sign in ("", "+", "-")
    for word in ("inf", "Inf", "INF")
}

_INTEGER = re.compile(
    r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]*)|[1-9][0-9]{,19})"
)
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


def resolve(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text if text[0] == "." else text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        integer = int(digits, 8 if match[1] else 0)
        if -(2**63) <= integer < 2**64:
            return integer
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text


def key_text(key: str | int | float | bool) -> str:
    """kubectl turns YAML into JSON, whose keys are text: the key `on` becomes "true"."""
    if isinstance(key, bool):
        return str(key).lower()
    return str(key).removesuffix(".0") if isinstance(key, float) else str(key)
