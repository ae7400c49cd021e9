"""What loading says as it goes: warnings, each once, and progress."""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from kubesched_scheduler.manifests.checking import Checker
from kubesched_scheduler.manifests.documents import Document
from kubesched_scheduler.manifests.objects import Warn
from kubesched_scheduler.manifests.problems import FieldError
from kubesched_scheduler.manifests.schema import FIELDS_BY_KEY, Schema

Progress = Callable[[str], None]

MAX_WARNINGS = 100
PROGRESS_SECONDS = 2.0


class Notes:
    """One warning for each cause, however many objects have it."""

    def __init__(self, progress: Progress | None) -> None:
        self._messages: dict[Hashable, str] = {}
        self._counts: Counter[Hashable] = Counter()
        self._progress = progress
        self._due = time.monotonic() + PROGRESS_SECONDS

    def add(self, cause: Hashable, *parts: object) -> None:
        self._counts[cause] += 1
        if self._wants(cause):
            self._messages[cause] = ": ".join(map(str, parts))

    @contextmanager
    def checking(self, document: Document, schema: Schema = FIELDS_BY_KEY) -> Iterator[Checker]:
        """Notes the unknown fields, and gives an error its place in the document."""
        checker = Checker(schema, defaults=True)
        try:
            yield checker
        except FieldError as error:
            raise document.error(error.path, str(error)) from error
        finally:
            for field in checker.unknown:
                cause = field.message, field.path[-1]
                # Finding a line is slow, and a newer cluster has its new field in every pod.
                self.add(cause, self._wants(cause) and document.where(*field.path), field)

    def pass_flaws(self, document: Document) -> None:
        for flaw in document.flaws:
            place = f"{document.file}:{flaw.line}"
            if (cause := (place, flaw.problem)) not in self._counts:
                self.add(cause, place, flaw.problem, flaw.outcome)

    def report(self, warn: Warn) -> None:
        for cause, message in self._messages.items():
            count = self._counts[cause]
            warn(f"{message} (first of {count:,} places)" if count > 1 else message)
        if more := len(self._counts) - len(self._messages):
            warn(f"and {more:,} more about the input")

    def tick(self, line: str) -> None:
        if self._progress and time.monotonic() >= self._due:
            self._progress(line)
            self._due = time.monotonic() + PROGRESS_SECONDS

    def _wants(self, cause: Hashable) -> bool:
        return cause not in self._messages and len(self._messages) < MAX_WARNINGS
