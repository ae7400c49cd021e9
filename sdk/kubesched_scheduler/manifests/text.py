"""Reading a file or standard input as text, however it was saved, a piece at a time."""

import codecs
import io
import json
import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from kubesched._errors import InputError
from kubesched_scheduler.manifests import limits
from kubesched_scheduler.manifests.chatter import Chatter
from kubesched_scheduler.manifests.problems import TextError

Source = str | os.PathLike[str]

STANDARD_INPUT = "-"
PIECE_BYTES = 1 << 20

_KEPT_PIECES = 4
_UNDECODED = re.compile("[\udc80-\udcff]")
_BINARY_FORMATS = {
    b"\x1f\x8b": "compressed with gzip: unpack it first",
    b"PK\x03\x04": "a zip archive: unpack it first",
    b"k8s\x00": "protobuf: save it with kubectl get -o yaml or -o json",
}


def source_name(path: Source) -> str:
    return "<stdin>" if os.fspath(path) == STANDARD_INPUT else os.fspath(path)


@contextmanager
def open_text(path: Source) -> Iterator["Text"]:
    """Errors in reading the text become InputError, with the file's name."""
    name = source_name(path)
    try:
        if os.fspath(path) == STANDARD_INPUT:
            yield Text(sys.stdin.buffer, name, 0)
        else:
            with Path(path).open("rb") as file:
                yield Text(file, name, os.fstat(file.fileno()).st_size)
    except OSError as error:
        raise InputError(f"{name}: cannot read it: {error.strerror or error}") from error
    except TextError as error:
        raise InputError(f"{name}:{error.line}: {error}") from error


class Text:
    """Text with "\\n" line ends and no byte order marks. Only the last few pieces are kept."""

    def __init__(self, file: BinaryIO, name: str, size: int) -> None:
        self.name, self.size = name, size
        """`size` is 0 for a pipe."""
        self.bytes_read = 0
        self.undivided = 0
        """The characters read since a reader last gave out a document, and reset this."""
        self.in_object = 0
        """The same since a reader last reached the end of an object."""
        self.chatter: Chatter | None = None
        self._file = file
        self._line = 1
        self._count = 0
        # Each piece with the number of its first line.
        self._kept: deque[tuple[int, str]] = deque(maxlen=_KEPT_PIECES)
        self._again: list[str] = []
        self._pieces = self._decode()

    def read(self, _size: int = -1) -> str:
        """Return the next piece, whatever size is asked for. It is empty only at the end."""
        if self._again:
            return self._again.pop(0)
        if piece := next(self._pieces, ""):
            self._kept.append((self._line, piece))
            self._count += 1
            self._line += piece.count("\n")
            self.undivided += len(piece)
            if self.undivided > limits.MAX_DOCUMENT_CHARACTERS:
                raise TextError(self._line, limits.LIST_TOO_LONG)
            # The new piece may be mostly later objects, so it counts only from the next read on.
            if self.in_object > limits.MAX_OBJECT_CHARACTERS:
                raise TextError(self._kept[-1][0], limits.TOO_LONG)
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

    def _bytes(self) -> bytes:
        data = self._file.read(PIECE_BYTES)
        self.bytes_read += len(data)
        if max(self.size, self.bytes_read) > limits.MAX_FILE_BYTES:
            raise InputError(
                f"{self.name}: larger than the limit of {limits.MAX_FILE_BYTES >> 20:,} MiB: "
                "narrow it down, as with kubectl get --selector or --namespace"
            )
        return data

    def _decode(self) -> Iterator[str]:
        data = self._bytes()
        for magic, problem in _BINARY_FORMATS.items():
            if data.startswith(magic):
                raise InputError(f"{self.name}: this file is {problem}")
        encoding = json.detect_encoding(data)
        # A container's log may hold any bytes, so wrong ones count only once logs are stripped.
        decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
        decode = io.IncrementalNewlineDecoder(decoder, translate=True).decode
        rest = ""
        while True:
            try:
                text = rest + decode(data, not data)
            except UnicodeDecodeError as error:
                line = self._line + error.object.count(b"\n", 0, error.start)
                raise _wrong_byte(line, error.object[error.start], error.encoding) from error
            # Pieces end with a line, unless the line is longer than a piece.
            end = (data and text.rfind("\n") + 1) or len(text)
            # Joining files leaves a mark at the start of each.
            piece, rest = text[:end].removeprefix("\ufeff").replace("\n\ufeff", "\n"), text[end:]
            self.chatter = self.chatter or Chatter(piece)
            piece = self.chatter.strip(piece, self._line)
            if not piece.isascii() and (wrong := _UNDECODED.search(piece)):
                line = self._line + piece.count("\n", 0, wrong.start())
                raise _wrong_byte(line, ord(wrong[0]) & 0xFF, encoding)
            if piece:
                yield piece
            if not data:
                return
            data = self._bytes()


def _wrong_byte(line: int, byte: int, encoding: str) -> TextError:
    name = encoding.upper().removesuffix("-SIG")
    return TextError(line, f"byte 0x{byte:02x} is not valid {name}: save the file as UTF-8")
