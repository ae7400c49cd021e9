"""The documents of a file, whether it is YAML or JSON."""

import re
from collections.abc import Iterator
from itertools import islice

from kubesched_scheduler.manifests.documents import Document
from kubesched_scheduler.manifests.json_reader import JsonSyntaxError, read_json
from kubesched_scheduler.manifests.problems import TextError
from kubesched_scheduler.manifests.text import Source, Text, open_text
from kubesched_scheduler.manifests.yaml_reader import read_yaml

_OPENS_LIKE_JSON = re.compile(r"\s*[\[{]")
_READS_LIKE_JSON = re.compile(r'[\s\[{]*["/]')


def load_documents(path: Source) -> list[Document]:
    """Read the documents that are not empty, each whole. The path "-" is standard input."""
    with open_text(path) as text:
        documents = list(read_documents(text, split=False))
    for document in documents:
        document.refuse_flaws()
    return documents


def read_documents(text: Text, *, split: bool) -> Iterator[Document]:
    """With `split`, each item of a list of objects is a document."""
    for document in _read(text, split):
        text.undivided = text.in_object = 0
        if document.value is not None:
            yield document


def _read(text: Text, split: bool) -> Iterator[Document]:
    head = text.read()
    text.rewind()
    if not _OPENS_LIKE_JSON.match(head):
        yield from read_yaml(text, split)
        return
    given = 0
    try:
        for document in read_json(text, split):
            yield document
            given += 1
    except JsonSyntaxError as json_error:
        # As for kubectl, it may be YAML in flow style, or JSON documents between --- lines.
        if not text.rewind():
            raise
        try:
            yield from islice(read_yaml(text, split), given, None)
        except TextError as yaml_error:
            if _READS_LIKE_JSON.match(head) and json_error.line >= yaml_error.line - 1:
                raise json_error from None
            raise
