"""Reading a file or standard input as text, a piece at a time."""

import io
import json
import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from kubesched._internal import InputError
from kubesched_scheduler.manifests import limits
from kubesched_scheduler.manifests.container_logs import without_logs
from kubesched_scheduler.manifests.problems import TextError

Source = str | os.PathLike[str]

STANDARD_INPUT = "-"
PIECE_CHARACTERS = 1 << 20

_KEPT_PIECES = 4
_UNDECODED = re.compile("[\udc80-\udcff]")
_SAVE_AS_TEXT = "save the file as UTF-8 text, and unpack it first if it is compressed"


def source_name(path: Source) -> str:
    return "<stdin>" if os.fspath(path) == STANDARD_INPUT else os.fspath(path)


@contextmanager
def open_text(path: Source) -> Iterator["Text"]:
    """Errors in reading the text become InputError, with the file's name."""
    name, piped = source_name(path), os.fspath(path) == STANDARD_INPUT
    try:
        with open(sys.stdin.fileno() if piped else path, "rb", closefd=not piped) as file:
            # A container's log may hold any bytes, so wrong ones count only once logs are gone.
            decoded = io.TextIOWrapper(file, json.detect_encoding(file.peek()), "surrogateescape")
            with decoded:
                yield Text(decoded, name)
    except UnicodeDecodeError as error:
        raise InputError(f"{name}: not valid {error.encoding.upper()}: {_SAVE_AS_TEXT}") from error
    except OSError as error:
        raise InputError(f"{name}: cannot read it: {error.strerror or error}") from error
    except TextError as error:
        raise InputError(f"{name}:{error.line}: {error}") from error


class Text:
    """Text with "\\n" line ends and no byte order marks. Only the last few pieces are kept."""

    def __init__(self, file: TextIO, name: str) -> None:
        self.name, self.size = name, os.fstat(file.fileno()).st_size if file.seekable() else 0
        """`size` is in bytes, and 0 for a pipe."""
        self.undivided = 0
        """The characters read since a reader last gave out a document, and reset this."""
        self.in_object = 0
        """The same since a reader last reached the end of an object."""
        self._file = file
        self._count = 0
        # Each piece with the number of its first line.
        self._kept: deque[tuple[int, str]] = deque(maxlen=_KEPT_PIECES)
        self._again: list[str] = []
        self._pieces = without_logs(self._whole_lines())

    @property
    def share_read(self) -> float:
        """How much of the file has been read, from 0 to 1. A pipe has no size to divide by."""
        return self._file.buffer.tell() / self.size

    def read(self, _size: int = -1) -> str:
        """Return the next piece, whatever size is asked for. It is empty only at the end."""
        if self._again:
            return self._again.pop(0)
        line, piece = next(self._pieces, (0, ""))
        if piece:
            if not piece.isascii() and (wrong := _UNDECODED.search(piece)):
                encoding = self._file.encoding.upper().removesuffix("-SIG")
                raise TextError(
                    line + piece.count("\n", 0, wrong.start()),
                    f"byte 0x{ord(wrong[0]) & 0xFF:02x} is not valid {encoding}: {_SAVE_AS_TEXT}",
                )
            self._kept.append((line, piece))
            self._count += 1
            self.undivided += len(piece)
            if self.undivided > limits.MAX_DOCUMENT_CHARACTERS:
                raise TextError(line + piece.count("\n"), limits.LIST_TOO_LONG)
            # The new piece may be mostly later objects, so it counts only from the next read on.
            if self.in_object > limits.MAX_OBJECT_CHARACTERS:
                raise TextError(line, limits.TOO_LONG)
            self.in_object += len(piece)
        return piece

    def rewind(self) -> bool:
        """Start again, if the start is still kept."""
        if self._count > _KEPT_PIECES:
            return False
        self._again = [piece for _, piece in self._kept]
        return True

    def recent_lines(self) -> dict[int, str]:
        lines = "".join(piece for _, piece in self._kept).split("\n")
        return dict(enumerate(lines, self._kept[0][0]))

    def _whole_lines(self) -> Iterator[str]:
        """Yield pieces that end with a line, unless the line is longer than a piece."""
        length = 0
        while piece := self._file.read(PIECE_CHARACTERS):
            piece += self._file.readline(PIECE_CHARACTERS)
            length += len(piece)
            if max(self.size, length) > limits.MAX_FILE_BYTES:
                raise InputError(
                    f"{self.name}: larger than the limit of {limits.MAX_FILE_BYTES >> 20:,} MiB: "
                    "narrow it down, as with kubectl get --selector or --namespace"
                )
            # Joining files leaves a mark at the start of each.
            yield piece.removeprefix("\ufeff").replace("\n\ufeff", "\n")
