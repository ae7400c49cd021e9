"""What can be wrong with an input, and how a place in it is named."""

import difflib
import json
import re
from collections.abc import Iterable, Mapping

# The keys and list indexes that lead from a document's root to one value.
FieldPath = tuple[str | int, ...]

HELM_RELEASE = "this is a Helm release: give its manifest, as helm template prints it"

_PLAIN_KEY = re.compile(r"[\w-]{1,80}", re.ASCII)
_SHOWN_CHARACTERS = 80


class TextError(Exception):
    """The text of a file is wrong at a line."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


class FieldError(Exception):
    """A decoded value is wrong at a path."""

    def __init__(self, path: FieldPath, problem: str) -> None:
        super().__init__(problem)
        self.path = path


def quote(text: str) -> str:
    """Show a user's text on one line, cut short, with nothing a terminal would act on."""
    shown = json.dumps(text[:_SHOWN_CHARACTERS], ensure_ascii=not text.isprintable())
    return shown + "..." if len(text) > _SHOWN_CHARACTERS else shown


def format_path(path: FieldPath) -> str:
    """Write a path as in `spec.containers[0].resources.limits["nvidia.com/gpu"]`."""
    text = ""
    for step in path:
        if isinstance(step, int):
            text += f"[{step}]"
        else:
            text += f".{step}" if _PLAIN_KEY.fullmatch(step) else f"[{quote(step)}]"
    return text.removeprefix(".")


def describe(value: object) -> str:
    if isinstance(value, str):
        return f"the text {quote(value)}"
    if isinstance(value, bool):
        return f"the boolean {str(value).lower()}"
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    if isinstance(value, int | float):
        return f"the number {value}"
    if isinstance(value, Mapping):
        return "a mapping"
    if isinstance(value, list | tuple):
        return "a list"
    return "nothing" if value is None else f"a {type(value).__name__}"


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name most like `name`, whatever their case, if it is at least that alike."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[close[0]] if close else None


def hint(name: str, known: Iterable[str]) -> str:
    close = nearest(name, known)
    return f" (did you mean {quote(close)}?)" if close else ""


def wrong_type(path: FieldPath, expected: str, value: object, fix: str = "") -> FieldError:
    problem = f"expected {expected}, found {describe(value)}"
    return FieldError(path, f"{problem}: {fix}" if fix else problem)
