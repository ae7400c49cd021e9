"""YAML documents as plain values, with the line of each.

Values are built from the parser's events with an explicit stack. PyYAML's own loader is several
times slower, overflows the C stack on deep input, lets a repeated key win silently and puts no
bound on aliases.
"""

import base64
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import yaml

from kubesched_scheduler.manifests import limits
from kubesched_scheduler.manifests.documents import (
    UNTYPED,
    Document,
    Flaw,
    ItemType,
    item_type,
    may_hold_objects,
)
from kubesched_scheduler.manifests.problems import HELM_RELEASE, FieldPath, TextError, quote
from kubesched_scheduler.manifests.text import Text
from kubesched_scheduler.manifests.yaml_scalars import Scalar, key_text, resolve

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = {None, "!", _TAG + "str", _TAG + "timestamp"}
_VALUE_TAGS = {_TAG + name for name in ("int", "float", "bool", "null")}
_MOST_SCALARS = 10_000
_MOST_FLAWS = 100

# What the next value is for, besides a key that is waiting for it.
_ITEM, _KEY, _MERGE = object(), object(), object()

# The id of a list or mapping -> the lines of its entries, in order.
_Lines = dict[int, "array[int]"]


@dataclass(frozen=True, slots=True)
class _Anchored:
    value: Any
    characters: int
    values: int
    height: int


def read_yaml(text: Text, split: bool) -> Iterator[Document]:
    try:
        yield from _Reader(text, split).documents()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(text.recent_lines(), error) from error
    except yaml.reader.ReaderError as error:
        character = chr(error.character) if isinstance(error.character, int) else error.character
        line = next((n for n, source in text.recent_lines().items() if character in source), 1)
        raise TextError(line, f"remove the control character {quote(character)}") from error


class _Reader:
    def __init__(self, text: Text, split: bool) -> None:
        self._text, self._file, self._split = text, text.name, split
        self._parser = _Parser(text)
        # A dump repeats most scalars, so each is resolved once and then shared.
        self._plain: dict[str, Scalar] = {}
        self._aliased = 0
        # The latest list that may be one of objects, what it holds, and its items so far.
        self._list: object = None
        self._implied: ItemType | None = None
        self._index = count()

    def documents(self) -> Iterator[Document]:
        while (event := self._parser.get_event()) is not None:
            if isinstance(event, yaml.DocumentStartEvent):
                yield from self._document()

    def _document(self) -> Iterator[Document]:
        """This loop runs once for each token of a dump."""
        next_event, plain = self._parser.get_event, self._plain
        # An item that is given out takes `lines` and `flaws` with it.
        lines: _Lines = {}
        first_lines = lines
        flaws: list[Flaw] = []
        anchors: dict[str, _Anchored] = {}
        stack: list[tuple[Any, ...]] = []
        holder: list[Any] = []
        container: Any = holder
        entry_lines = array("I")
        slot: Any = _ITEM
        merged: dict[str, int] | None = None
        height = key_line = 0
        # The keys and values that the current object has had so far.
        values, most_values = 0, limits.MAX_OBJECT_VALUES
        while True:
            event = next_event()
            kind = type(event)
            if kind is yaml.ScalarEvent:
                value = event.value
                if event.tag is not None:
                    value = _tagged(event, flaws)
                elif not event.style:
                    try:
                        value = plain[value]
                    except KeyError:
                        if len(plain) > _MOST_SCALARS:
                            plain.clear()
                        value = plain[event.value] = resolve(value)
                if event.anchor is not None:
                    anchors[event.anchor] = _Anchored(value, len(event.value) + 1, 0, 0)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                if len(stack) >= limits.MAX_DEPTH:
                    raise TextError(event.start_mark.line + 1, limits.TOO_DEEP)
                sizes = self._aliased, values
                stack.append((container, entry_lines, slot, key_line, merged, height, event, sizes))
                container, slot = ({}, _KEY) if kind is yaml.MappingStartEvent else ([], _ITEM)
                entry_lines = lines[id(container)] = array("I")
                merged, height = None, 0
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                value, own_height, end = container, height + 1, event.end_mark
                container, entry_lines, slot, key_line, merged, height, event, sizes = stack.pop()
                if own_height > height:
                    height = own_height
                if event.anchor is not None:
                    characters = end.index - event.start_mark.index + self._aliased - sizes[0]
                    inside = max(values - sizes[1], 0)
                    anchors[event.anchor] = _Anchored(value, characters, inside, own_height)
            elif kind is yaml.AliasEvent:
                anchored = self._follow(event, anchors, len(stack))
                value, height = anchored.value, max(height, anchored.height)
                values += anchored.values
            else:
                where = partial(_line, holder[0], entry_lines[0], first_lines | lines)
                yield Document(self._file, holder[0], where, flaws)
                return

            if (values := values + 1) > most_values:
                raise TextError(event.start_mark.line + 1, limits.TOO_MANY)
            if slot is _KEY:
                key_line = event.start_mark.line + 1
                slot = value if type(value) is str else _key(value, key_line)
                if slot == "<<" and kind is yaml.ScalarEvent and not event.style:
                    slot = _MERGE
            elif slot is _ITEM:
                line = event.start_mark.line + 1
                if len(stack) <= 2 and (place := self._place(stack, container, value)):
                    where = partial(_line, value, line, lines)
                    yield Document(self._file, value, where, flaws, *place)
                    lines, flaws, values = {}, [], 0
                else:
                    container.append(value)
                    entry_lines.append(line)
                    if len(stack) == 2 and may_hold_objects(stack[1][0], stack[1][2]):
                        values = self._text.in_object = 0
            elif slot is _MERGE:
                merged = merged or {}
                merged |= _merge(container, entry_lines, value, key_line)
                slot = _KEY
            else:
                if slot not in container:
                    entry_lines.append(key_line)
                elif merged and slot in merged:
                    entry_lines[merged.pop(slot)] = key_line
                elif len(flaws) < _MOST_FLAWS:
                    first = entry_lines[list(container).index(slot)]
                    flaws.append(Flaw.repeat(key_line, slot, first, len(stack)))
                container[slot] = value
                slot = _KEY

    def _place(
        self, stack: list[tuple[Any, ...]], container: list[Any], item: object
    ) -> tuple[FieldPath, ItemType] | None:
        """The path and the type of an item, if it is to be a document of its own."""
        if not (stack and self._split):
            return None
        holder, _, key, *_ = stack[-1]
        top = len(stack) == 1
        if container is not self._list and (top or isinstance(key, str)):
            self._list, self._index = container, count()
            self._implied = UNTYPED if top else item_type(holder, key, item)
        if container is not self._list or self._implied is None:
            return None
        index = next(self._index)
        return (index,) if top else (key, index), self._implied

    def _follow(self, alias: Any, anchors: dict[str, _Anchored], depth: int) -> _Anchored:
        line = alias.start_mark.line + 1
        anchored = anchors.get(alias.anchor)
        if anchored is None:
            raise TextError(
                line,
                f"the alias {quote('*' + alias.anchor)} has no anchor that ends before it in this "
                "document: define it first, or put quotes around text that starts with *",
            )
        if depth + anchored.height > limits.MAX_DEPTH:
            raise TextError(line, limits.TOO_DEEP)
        self._aliased += anchored.characters
        if self._aliased > limits.MAX_ALIAS_CHARACTERS:
            raise TextError(
                line,
                f"aliases expand to more than {limits.MAX_ALIAS_CHARACTERS >> 20} MiB, "
                "which is the limit: use fewer aliases inside anchors",
            )
        return anchored


def _tagged(event: Any, flaws: list[Flaw]) -> Scalar:
    text: str = event.value
    if event.tag in _VALUE_TAGS:
        return resolve(text)
    if event.tag == _TAG + "binary":
        try:
            return base64.b64decode(text).decode(errors="replace")
        except ValueError as error:
            problem = "a !!binary value is not base64: correct it, or remove the tag"
            raise TextError(event.start_mark.line + 1, problem) from error
    if event.tag not in _TEXT_TAGS and len(flaws) < _MOST_FLAWS:
        problem = f"unknown YAML tag {quote(event.tag)}"
        fix = "put quotes around text that starts with !"
        flaws.append(Flaw(event.start_mark.line + 1, problem, fix, "the text after it is kept"))
    return text


def _key(value: object, line: int) -> str:
    if isinstance(value, int | float):
        return key_text(value)
    if value is None:
        raise TextError(line, "a key is empty or null: write one, in quotes if it is ~ or null")
    raise TextError(
        line, "a key is a list or a mapping: if this is a {{ template }}, render the file first"
    )


def _merge(
    mapping: dict[str, Any], entry_lines: "array[int]", value: Any, line: int
) -> dict[str, int]:
    """Apply `<<`, which as in kubectl replaces keys above it. Return the new keys' positions."""
    added = {}
    for source in reversed(value) if isinstance(value, list) else (value,):
        if not isinstance(source, dict):
            raise TextError(line, "<< merges a mapping or a list of mappings, as in <<: *base")
        for key, item in source.items():
            if key not in mapping:
                added[key] = len(mapping)
                entry_lines.append(line)
            mapping[key] = item
    return added


def _line(value: Any, line: int, lines: _Lines, path: FieldPath) -> int:
    for step in path:
        if id(value) not in lines:
            # A scalar, or an alias of something in an item that has been given out.
            break
        if isinstance(value, dict) and step in value:
            line = lines[id(value)][list(value).index(step)]
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            line = lines[id(value)][step]
        else:
            break
        value = value[step]
    return line


def _syntax_error(lines: dict[int, str], error: yaml.MarkedYAMLError) -> TextError:
    mark, context = error.problem_mark, error.context_mark
    line = mark.line + 1 if mark else 1
    if "nesting depth" in str(error.problem):
        # Looking ahead, libyaml can reach its own limit before we see the first bracket.
        return TextError(line, limits.TOO_DEEP)
    problem = f"not valid YAML: {error.problem}"
    if context and context.line + 1 != line:
        problem += f" ({error.context} that starts at line {context.line + 1})"
    source, above = lines.get(line, ""), lines.get(line - 1, "")
    if lines.get(1, "").startswith(("//", "/*")):
        return TextError(1, "neither YAML nor JSON has such comments: remove the comment")
    if any(each.startswith("LAST DEPLOYED: ") for each in lines.values()):
        return TextError(line, HELM_RELEASE)
    if source.startswith("```"):
        return TextError(line, f"{problem}: remove the Markdown fence")
    if "\t" in source[: len(source) - len(source.lstrip())]:
        return TextError(line, f"{problem}: indent with spaces, not tabs")
    if "\xa0" in source + above:
        return TextError(line, f"{problem}: replace the no-break spaces with plain ones")
    return TextError(line, f"{problem}: check the indentation and quotes")
