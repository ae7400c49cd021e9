"""Reading a file or standard input as text, however it was saved."""

import json
import os
import sys
from pathlib import Path
from typing import BinaryIO

from kubesched._errors import InputError
from kubesched_scheduler.manifests import limits

STANDARD_INPUT = "-"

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
    return _unix_lines(_decode(data, name)).replace("\n\ufeff", "\n")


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
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = _unix_lines(error.object[: error.start].decode(error.encoding)).count("\n") + 1
        raise InputError(
            f"{name}:{line}: byte 0x{error.object[error.start]:02x} is not valid "
            f"{error.encoding.upper()}: save the file as UTF-8"
        ) from error


def _unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
