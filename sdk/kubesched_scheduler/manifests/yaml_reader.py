"""YAML documents as plain values, with the line of each.

Values are built from the parser's events with an explicit stack. PyYAML's own loader is several
times slower, overflows the C stack on deep input, lets a repeated key win silently and puts no
bound on aliases.
"""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import yaml

from kubesched_scheduler.manifests import limits
from kubesched_scheduler.manifests.problems import FieldPath, TextError, duplicate_key, quote
from kubesched_scheduler.manifests.yaml_scalars import Scalar, key_text, resolve

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = {None, "!", _TAG + "str", _TAG + "timestamp"}
_VALUE_TAGS = {_TAG + name for name in ("int", "float", "bool", "null")}

# What the next value is for, besides a key that is waiting for it.
_ITEM, _KEY, _MERGE = object(), object(), object()

# The id of a list or mapping -> the lines of its entries, in order.
_Lines = dict[int, "array[int]"]


@dataclass(frozen=True, slots=True)
class _Anchored:
    value: Any
    characters: int
    height: int


def read_yaml(text: str) -> Iterator[tuple[Any, "partial[int]"]]:
    """Yield each document's value, and a function from a path in it to a line."""
    try:
        yield from _Reader(text).documents()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(text, error) from error
    except yaml.reader.ReaderError as error:
        character = chr(error.character) if isinstance(error.character, int) else error.character
        line = text.count("\n", 0, max(text.find(character), 0)) + 1
        raise TextError(line, f"remove the control character {quote(character)}") from error


class _Reader:
    def __init__(self, text: str) -> None:
        self._parser = _Parser(text)
        # A dump repeats most scalars, so each is resolved once and then shared.
        self._plain: dict[str, Scalar] = {}
        self._aliased = 0

    def documents(self) -> Iterator[tuple[Any, "partial[int]"]]:
        while (event := self._parser.get_event()) is not None:
            if isinstance(event, yaml.DocumentStartEvent):
                lines: _Lines = {}
                holder = self._document(lines)
                yield holder[0], partial(_line, holder, lines)

    def _document(self, lines: _Lines) -> list[Any]:
        """Return a list that holds the document. This loop runs once for each token of a dump."""
        next_event, plain = self._parser.get_event, self._plain
        anchors: dict[str, _Anchored] = {}
        stack: list[tuple[Any, ...]] = []
        holder: list[Any] = []
        container: Any = holder
        entry_lines = lines[id(container)] = array("I")
        slot: Any = _ITEM
        merged: dict[str, int] | None = None
        height = key_line = 0
        while True:
            event = next_event()
            kind = type(event)
            if kind is yaml.ScalarEvent:
                value = event.value
                if event.tag is not None:
                    value = _tagged(event)
                elif not event.style:
                    try:
                        value = plain[value]
                    except KeyError:
                        value = plain[event.value] = resolve(value)
                if event.anchor is not None:
                    anchors[event.anchor] = _Anchored(value, len(event.value) + 1, 0)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                if len(stack) >= limits.MAX_DEPTH:
                    raise TextError(event.start_mark.line + 1, limits.TOO_DEEP)
                stack.append(
                    (container, entry_lines, slot, key_line, merged, height, event, self._aliased)
                )
                container, slot = ({}, _KEY) if kind is yaml.MappingStartEvent else ([], _ITEM)
                entry_lines = lines[id(container)] = array("I")
                merged, height = None, 0
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                value, own_height, end = container, height + 1, event.end_mark
                container, entry_lines, slot, key_line, merged, height, event, aliased = stack.pop()
                if own_height > height:
                    height = own_height
                if event.anchor is not None:
                    characters = end.index - event.start_mark.index + self._aliased - aliased
                    anchors[event.anchor] = _Anchored(value, characters, own_height)
            elif kind is yaml.AliasEvent:
                anchored = self._follow(event, anchors, len(stack))
                value, height = anchored.value, max(height, anchored.height)
            else:
                return holder

            if slot is _KEY:
                key_line = event.start_mark.line + 1
                slot = value if type(value) is str else _key(value, key_line)
                if slot == "<<" and kind is yaml.ScalarEvent and not event.style:
                    slot = _MERGE
            elif slot is _ITEM:
                container.append(value)
                entry_lines.append(event.start_mark.line + 1)
            elif slot is _MERGE:
                merged = merged or {}
                merged |= _merge(container, entry_lines, value, key_line)
                slot = _KEY
            else:
                if slot not in container:
                    entry_lines.append(key_line)
                elif merged and slot in merged:
                    entry_lines[merged.pop(slot)] = key_line
                else:
                    raise duplicate_key(key_line, slot, entry_lines[list(container).index(slot)])
                container[slot] = value
                slot = _KEY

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


def _tagged(event: Any) -> Scalar:
    text: str = event.value
    if event.tag in _TEXT_TAGS:
        return text
    if event.tag in _VALUE_TAGS:
        return resolve(text)
    raise TextError(
        event.start_mark.line + 1,
        f"unknown YAML tag {quote(event.tag)}: put quotes around text that starts with !",
    )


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


def _line(holder: list[Any], lines: _Lines, path: FieldPath) -> int:
    value: Any = holder
    line = 1
    for step in (0, *path):
        if isinstance(value, dict) and step in value:
            line = lines[id(value)][list(value).index(step)]
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            line = lines[id(value)][step]
        else:
            break
        value = value[step]
    return line


def _syntax_error(text: str, error: yaml.MarkedYAMLError) -> TextError:
    mark, context = error.problem_mark, error.context_mark
    line = mark.line + 1 if mark else 1
    if "nesting depth" in str(error.problem):
        # Looking ahead, libyaml can reach its own limit before we see the first bracket.
        return TextError(line, limits.TOO_DEEP)
    problem = f"not valid YAML: {error.problem}"
    if context and context.line + 1 != line:
        problem += f" ({error.context} that starts at line {context.line + 1})"
    *above, source = text.split("\n", line)[:line]
    if source.startswith("```"):
        return TextError(line, f"{problem}: remove the Markdown fence")
    if "\t" in source[: len(source) - len(source.lstrip())]:
        return TextError(line, f"{problem}: indent with spaces, not tabs")
    if any("\xa0" in near for near in (source, *above[-1:])):
        return TextError(line, f"{problem}: replace the no-break spaces with plain ones")
    return TextError(line, f"{problem}: check the indentation and quotes")
