"""The documents of a YAML or JSON file, each able to say where its values stand."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from kubesched._errors import InputError
from kubesched_scheduler.manifests.json_reader import JsonSyntaxError, read_json
from kubesched_scheduler.manifests.problems import FieldPath, TextError, format_path
from kubesched_scheduler.manifests.text import read_text, source_name
from kubesched_scheduler.manifests.yaml_reader import read_yaml

_OPENS_LIKE_JSON = re.compile(r"\s*[\[{]")
_READS_LIKE_JSON = re.compile(r'[\s\[{]*["/]')


@dataclass(frozen=True)
class Document:
    """One document: dicts with text keys, lists, text, numbers, booleans and None."""

    file: str
    value: Any
    _line: Callable[[FieldPath], int] = field(repr=False)

    def line(self, *path: str | int) -> int:
        """The line of the value at `path`, or of its nearest ancestor that exists."""
        return self._line(path)

    def where(self, *path: str | int) -> str:
        return f"{self.file}:{self.line(*path)}"

    def error(self, path: FieldPath, problem: str) -> InputError:
        """An error that reads `file:line: path: problem`."""
        return InputError(
            ": ".join(part for part in (self.where(*path), format_path(path), problem) if part)
        )


def load_documents(path: str | os.PathLike[str]) -> list[Document]:
    """Read the documents that are not empty. The path "-" is standard input."""
    file = source_name(path)
    try:
        found = _read(read_text(path))
    except TextError as error:
        raise InputError(f"{file}:{error.line}: {error}") from error
    return [Document(file, value, line) for value, line in found if value is not None]


def _read(text: str) -> list[tuple[Any, Callable[[FieldPath], int]]]:
    if not _OPENS_LIKE_JSON.match(text):
        return list(read_yaml(text))
    try:
        return list(read_json(text))
    except JsonSyntaxError as json_error:
        # As for kubectl, it may be YAML in flow style, or JSON documents between --- lines.
        try:
            return list(read_yaml(text))
        except TextError as yaml_error:
            if _READS_LIKE_JSON.match(text) and json_error.line >= yaml_error.line - 1:
                raise json_error from None
            raise
