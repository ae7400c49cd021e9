"""JSON documents as plain values. Lines are worked out only when a message needs one."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from kubesched_scheduler.manifests import limits
from kubesched_scheduler.manifests.problems import FieldPath, TextError, duplicate_key

_SPACE = re.compile(r"[ \t\n]*")
_PUNCTUATION = re.compile(r"[ \t\n:,]*")
_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|[][{}]')


class JsonSyntaxError(TextError):
    """The text is not JSON, though it may be YAML."""


class _RepeatedKey(Exception):
    pass


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) != len(pairs):
        raise _RepeatedKey
    return mapping


def _integer(text: str) -> int | float:
    # Kubernetes reads what no int64 holds as a float; int() would refuse thousands of digits.
    return int(text) if len(text) <= 20 else float(text)


_decode = json.JSONDecoder(object_pairs_hook=_mapping, parse_int=_integer).raw_decode


def read_json(text: str) -> Iterator[tuple[Any, "partial[int]"]]:
    """Yield each of the values that follow one another in `text`, and its paths' lines."""
    lines = _Lines(text)
    start = _skip(_SPACE, text, 0)
    while start < len(text):
        try:
            value, end = _decode(text, start)
        except json.JSONDecodeError as error:
            problem = error.msg.removesuffix(" at").removesuffix(" starting")
            if text.startswith(("//", "/*"), error.pos):
                problem = "remove the comment"
            raise JsonSyntaxError(
                error.lineno,
                f"not valid JSON at column {error.colno}: {problem[0].lower()}{problem[1:]}",
            ) from error
        except (_RepeatedKey, RecursionError):
            raise lines.first_fault(start) from None
        if limits.too_deep(value):
            raise lines.first_fault(start)
        yield value, partial(lines.of, start)
        start = _skip(_SPACE, text, end)


def _skip(pattern: re.Pattern[str], text: str, offset: int) -> int:
    match = pattern.match(text, offset)
    return match.end() if match else offset


class _Lines:
    def __init__(self, text: str) -> None:
        self._text = text
        # A container's offset -> each key or index -> the offsets of that entry and its value.
        self._entries: dict[int, dict[str | int, tuple[int, int]]] = {}

    def of(self, start: int, path: FieldPath) -> int:
        entry = value = start
        for step in path:
            if value not in self._entries:
                self._entries[value] = dict(self._scan(value))
            if step not in self._entries[value]:
                break
            entry, value = self._entries[value][step]
        return self._at(entry)

    def first_fault(self, start: int) -> TextError:
        """Find the repeated key or the excess nesting that the decoder met without saying where."""
        open_containers: list[dict[str, int]] = []
        offset = start
        for token in _TOKEN.finditer(self._text, start):
            offset = token.start()
            if token[2]:
                key = json.loads(token[1])
                first = open_containers[-1].setdefault(key, offset)
                if first != offset:
                    return duplicate_key(self._at(offset), key, self._at(first))
            elif token[0] in ("[", "{"):
                open_containers.append({})
                if len(open_containers) > limits.MAX_DEPTH:
                    break
            elif not token[1]:
                open_containers.pop()
        return TextError(self._at(offset), limits.TOO_DEEP)

    def _at(self, offset: int) -> int:
        return self._text.count("\n", 0, offset) + 1

    def _scan(self, start: int) -> Iterator[tuple[str | int, tuple[int, int]]]:
        text = self._text
        if text[start] not in "[{":
            return
        index, end = 0, start + 1
        while text[entry := _skip(_PUNCTUATION, text, end)] not in "]}":
            step, value = index, entry
            if text[start] == "{":
                step, end = _decode(text, entry)
                value = _skip(_PUNCTUATION, text, end)
            yield step, (entry, value)
            index, end = index + 1, _decode(text, value)[1]
