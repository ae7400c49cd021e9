"""Reading a file or standard input as text, however it was saved."""

import codecs
import os
import sys
from pathlib import Path
from typing import BinaryIO

from kubesched._errors import InputError
from kubesched_scheduler.manifests import limits

STANDARD_INPUT = "-"

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Without a mark, the zero bytes of the first two characters tell: both are ASCII.
_ZERO_PATTERNS = {
    (False, True, True, True): "utf-32-le",
    (True, True, True, False): "utf-32-be",
    (False, True, False, True): "utf-16-le",
    (True, False, True, False): "utf-16-be",
}
_BINARY_FORMATS = {
    b"\x1f\x8b": "compressed with gzip: unpack it first",
    b"PK\x03\x04": "a zip archive: unpack it first",
    b"k8s\x00": "protobuf: save it with kubectl get -o yaml or -o json",
}


def source_name(path: str | os.PathLike[str]) -> str:
    return "<stdin>" if os.fspath(path) == STANDARD_INPUT else os.fspath(path)


def read_text(path: str | os.PathLike[str]) -> str:
    """Return the text with "\\n" line ends and no byte order marks."""
    name = source_name(path)
    try:
        if os.fspath(path) == STANDARD_INPUT:
            data = _read_bounded(sys.stdin.buffer, name)
        else:
            if Path(path).stat().st_size > limits.MAX_FILE_BYTES:
                raise _too_large(name)
            with Path(path).open("rb") as file:
                data = _read_bounded(file, name)
    except OSError as error:
        raise InputError(f"{name}: cannot read it: {error.strerror or error}") from error
    # Joining files leaves a mark at the start of each.
    return _unix_lines(_decode(data, name)).removeprefix("\ufeff").replace("\n\ufeff", "\n")


def _read_bounded(file: BinaryIO, name: str) -> bytearray:
    data = bytearray()
    while chunk := file.read(1 << 20):
        data += chunk
        if len(data) > limits.MAX_FILE_BYTES:
            raise _too_large(name)
    return data


def _too_large(name: str) -> InputError:
    return InputError(
        f"{name}: larger than the limit of {limits.MAX_FILE_BYTES >> 20} MiB: "
        "narrow it down, as with kubectl get --selector or --namespace"
    )


def _decode(data: bytearray, name: str) -> str:
    for magic, problem in _BINARY_FORMATS.items():
        if data.startswith(magic):
            raise InputError(f"{name}: this file is {problem}")
    encoding = _encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = _unix_lines(data[: error.start].decode(encoding, "replace")).count("\n") + 1
        raise InputError(
            f"{name}:{line}: byte 0x{data[error.start]:02x} is not valid {encoding.upper()}: "
            "save the file as UTF-8"
        ) from error


def _encoding(data: bytearray) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    zeros = tuple(byte == 0 for byte in data[:4])
    return next((name for shape, name in _ZERO_PATTERNS.items() if shape == zeros), "utf-8")


def _unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
