"""Finds the line and column of a field in JSON text, for error messages."""

import json
import re
from collections.abc import Iterator

from kubesched_scheduler.manifests import limits
from kubesched_scheduler.manifests.documents import Flaw
from kubesched_scheduler.manifests.problems import FieldPath, TextError

_PUNCTUATION = re.compile(r"[ \t\n:,]*")
_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|[][{}\n]')

_decode = json.JSONDecoder(parse_int=float).raw_decode


def find_repeats(text: str, line: int, depth: int) -> list[Flaw]:
    """Raise TextError where the nesting passes the limit, counting from `depth`."""
    flaws = []
    around: list[dict[str, int]] = [{} for _ in range(depth)]
    for token in _TOKEN.finditer(text):
        if token[2]:
            key = json.loads(token[1])
            if key in around[-1]:
                flaws.append(Flaw.repeat(line, key, around[-1][key], len(around)))
            around[-1].setdefault(key, line)
        elif token[0] in ("[", "{"):
            around.append({})
            if len(around) > limits.MAX_DEPTH:
                raise TextError(line, limits.TOO_DEEP)
        elif token[0] in ("]", "}"):
            around.pop()
        line += token[0].count("\n")
    return flaws


class Places:
    def __init__(self, text: str, first_line: int) -> None:
        self._text, self._first_line = text, first_line
        # A container's offset -> each key or index -> the offsets of that entry and its value.
        self._entries: dict[int, dict[str | int, tuple[int, int]]] = {}

    def line(self, path: FieldPath) -> int:
        entry = value = 0
        for step in path:
            if value not in self._entries:
                self._entries[value] = dict(self._scan(value))
            if step not in self._entries[value]:
                break
            entry, value = self._entries[value][step]
        return self._first_line + self._text.count("\n", 0, entry)

    def _skip(self, offset: int) -> int:
        match = _PUNCTUATION.match(self._text, offset)
        return match.end() if match else offset

    def _scan(self, start: int) -> Iterator[tuple[str | int, tuple[int, int]]]:
        text = self._text
        if text[start] not in "[{":
            return
        index, end = 0, start + 1
        while text[entry := self._skip(end)] not in "]}":
            step, value = index, entry
            if text[start] == "{":
                step, end = _decode(text, entry)
                value = self._skip(end)
            yield step, (entry, value)
            index, end = index + 1, _decode(text, value)[1]
