"""JSON documents as plain values. Lines are worked out only when a message needs one.

The standard library decodes each value. Only a document's own mapping and its lists of objects
are walked here, so that a dump is never in memory at once.
"""

import json
import re
from collections.abc import Generator, Iterator
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from kubesched_scheduler.manifests import limits
from kubesched_scheduler.manifests.documents import (
    UNTYPED,
    Document,
    Flaw,
    Lines,
    item_type,
    may_hold_objects,
)
from kubesched_scheduler.manifests.json_places import Places, find_repeats
from kubesched_scheduler.manifests.problems import FieldPath, TextError
from kubesched_scheduler.manifests.text import Text

_TOKEN_START = re.compile(r"[^ \t\n]|\Z")
# A number, a word or an escape that the end of the buffer cuts short starts within this.
_MARGIN = 32


class JsonSyntaxError(TextError):
    """The text is not JSON, though it may be YAML."""


class _Value(NamedTuple):
    value: Any
    lines: Lines
    flaws: list[Flaw]


def read_json(text: Text, split: bool) -> Iterator[Document]:
    """Yield each of the values that follow one another in `text`."""
    return _Reader(text).documents(split)


def _integer(text: str) -> int | float:
    # Kubernetes reads what no int64 holds as a float; int() would refuse thousands of digits.
    return int(text) if len(text) <= 20 else float(text)


def _line_within(line: int, entries: dict[Any, tuple[int, Lines]], path: FieldPath) -> int:
    if not path or path[0] not in entries:
        return line
    line, lines = entries[path[0]]
    return lines(path[1:]) if path[1:] else line


class _Reader:
    def __init__(self, text: Text) -> None:
        self._text = text
        self._buffer, self._at, self._ended = "", 0, False
        # The line at `_at`, and how much of the buffer's first line is gone.
        self._line, self._column = 1, 0
        self._repeated = False
        self._commas = 0
        """Those of the current object. They stand in for its values, and are quick to count."""
        self._decode = json.JSONDecoder(object_pairs_hook=self._dict, parse_int=_integer).raw_decode

    def documents(self, split: bool) -> Iterator[Document]:
        while first := self._peek():
            if split and first == "{":
                found = yield from self._mapping()
            elif split and first == "[":
                found = yield from self._list({}, ())
            else:
                found = self._value(0)
            yield Document(self._text.name, *found)
            self._next_object()

    def _next_object(self) -> None:
        self._commas = self._text.in_object = 0

    def _mapping(self) -> Generator[Document, None, _Value]:
        mapping: dict[str, Any] = {}
        entries: dict[str, tuple[int, Lines]] = {}
        whole = _Value(mapping, partial(_line_within, self._line, entries), [])
        for _ in self._members("}"):
            if self._peek() != '"':
                raise self._error(self._at, "expecting property name enclosed in double quotes")
            line, key = self._line, self._value(1).value
            self._expect(":")
            listed = self._peek() == "["
            found = (yield from self._list(mapping, (key,))) if listed else self._value(1)
            if key in entries:
                whole.flaws.append(Flaw.repeat(line, key, entries[key][0], 1))
            mapping[key], entries[key] = found.value, (line, found.lines)
            whole.flaws.extend(found.flaws)
        return whole

    def _list(self, holder: dict[str, Any], path: FieldPath) -> Generator[Document, None, _Value]:
        entries: dict[int, tuple[int, Lines]] = {}
        whole = _Value([], partial(_line_within, self._line, entries), [])
        implied = None
        for index in self._members("]"):
            item = self._value(len(path) + 1)
            if index == 0:
                implied = item_type(holder, path[0], item.value) if path else UNTYPED
            if implied is not None:
                yield Document(self._text.name, *item, (*path, index), implied)
            else:
                whole.value.append(item.value)
                entries[index] = item.lines(()), item.lines
                whole.flaws.extend(item.flaws)
            if implied is not None or may_hold_objects(holder, path[0]):
                self._next_object()
        return whole

    def _members(self, closer: str) -> Iterator[int]:
        self._at += 1
        for index in count():
            if self._peek() == closer:
                break
            if index:
                self._expect(",")
            yield index
        self._at += 1

    def _value(self, depth: int) -> _Value:
        """Decode the next value, which stands inside `depth` lists and mappings."""
        self._peek()
        self._repeated = False
        while True:
            try:
                value, end = self._decode(self._buffer, self._at)
                if self._ended or end < len(self._buffer) - _MARGIN:
                    break
            except json.JSONDecodeError as error:
                cut = error.pos >= len(self._buffer) - _MARGIN or "Unterminated" in error.msg
                if self._ended or not cut:
                    problem = error.msg.removesuffix(" at").removesuffix(" starting")
                    raise self._error(error.pos, problem[0].lower() + problem[1:]) from error
            except RecursionError:
                find_repeats(self._buffer[self._at :], self._line, depth)
                raise TextError(self._line, limits.TOO_DEEP) from None
            self._count_commas(len(self._buffer))
            self._read_on()
        self._commas = self._count_commas(end) + 1
        source, line = self._buffer[self._at : end], self._line
        self._advance(end)
        faulty = self._repeated or limits.too_deep(value, limits.MAX_DEPTH - depth)
        flaws = find_repeats(source, line, depth) if faulty else []
        return _Value(value, Places(source, line).line, flaws)

    def _count_commas(self, end: int) -> int:
        commas = self._commas + self._buffer.count(",", self._at, end)
        if commas > limits.MAX_OBJECT_VALUES:
            raise TextError(self._line, limits.TOO_MANY)
        return commas

    def _dict(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) != len(pairs):
            self._repeated = True
        return mapping

    def _peek(self) -> str:
        """Skip space, and return the next character; nothing at the end."""
        while token := _TOKEN_START.search(self._buffer, self._at):
            self._advance(token.start())
            if token[0] or self._ended:
                break
            self._read_on()
        return self._buffer[self._at : self._at + 1]

    def _expect(self, delimiter: str) -> None:
        if self._peek() != delimiter:
            raise self._error(self._at, f"expecting '{delimiter}' delimiter")
        self._at += 1

    def _advance(self, end: int) -> None:
        self._line += self._buffer.count("\n", self._at, end)
        self._at = end

    def _read_on(self) -> None:
        """Double what is unread, so that decoding a long value again and again stays linear."""
        self._column = self._column_of(self._at)
        pieces = [self._buffer[self._at :]]
        # Reading far past the end of an object would count later objects towards its length.
        room = limits.MAX_OBJECT_CHARACTERS - self._text.in_object
        wanted = max(min(len(pieces[0]), room), 0)
        while wanted >= 0 and not self._ended:
            pieces.append(self._text.read())
            wanted, self._ended = wanted - len(pieces[-1]), not pieces[-1]
        self._buffer, self._at = "".join(pieces), 0

    def _column_of(self, offset: int) -> int:
        start = self._buffer.rfind("\n", 0, offset) + 1
        return offset - start if start else self._column + offset

    def _error(self, offset: int, problem: str) -> JsonSyntaxError:
        if self._buffer.startswith(("//", "/*"), offset):
            problem = "remove the comment"
        return JsonSyntaxError(
            self._line + self._buffer.count("\n", self._at, offset),
            f"not valid JSON at column {self._column_of(offset) + 1}: {problem}",
        )
