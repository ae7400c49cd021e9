"""Gives the guest's `strftime` the directives that Linux has and wasi-libc lacks.

wasi-libc answers a format with any of them by an empty string.
"""

import re
import time
from functools import wraps
from typing import Any

_DIRECTIVE = r"%([-_0^#]*)(\d*)[EO]?(.)"
_SPELT = {"k": ("H", "_"), "l": ("I", "_"), "e": ("d", "_")}
"""The directive with the same number, and the padding that is the default."""
_NUMBERS = "CdGgHIjMmSUuVWwYy"
_KNOWN = f"{_NUMBERS}saAbBcDFhnpPrRtTxXzZ%"


def complete_strftime() -> None:
    """`datetime` calls `time.strftime`, so it gains them too."""
    plain = time.strftime

    @wraps(plain)
    def strftime(pattern: str, moment: Any = None, /) -> str:
        moment = time.localtime() if moment is None else moment

        def expand(match: re.Match[str]) -> str:
            flags, width, letter = match.groups()
            letter, default = _SPELT.get(letter, (letter, "0" if letter in _NUMBERS else "_"))
            if letter not in _KNOWN:
                return match[0]
            if letter == "s":
                return str(int(time.mktime(moment)))
            text = plain("%p" if letter == "P" else f"%{letter}", moment)
            if letter == "P" or ("#" in flags and letter in "pZ"):
                text = text.lower()
            elif "^" in flags or ("#" in flags and letter in "aAbBh"):
                text = text.upper()
            padding = (default + flags.replace("^", "").replace("#", ""))[-1]
            size = int(width or 0)
            if letter in _NUMBERS:
                size, text = size if padding == "-" else max(size, len(text)), str(int(text))
            return text.rjust(size, "0" if padding == "0" else " ")

        return re.sub(_DIRECTIVE, expand, pattern)

    time.strftime = strftime
