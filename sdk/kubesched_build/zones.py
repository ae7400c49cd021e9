"""Packs this machine's time zones, which a native run reads, for `guest/zone_files.py`."""

import hashlib
import json
import re
import zlib
import zoneinfo
from base64 import b64encode
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

READERS = {"zoneinfo", "dateutil"}
"""A plugin that imports one gets every zone: a name may come from a label or guestConfig."""


def on_system() -> bool:
    """Without the system's files there is the tzdata package, in a form that dateutil misreads."""
    return any(Path(folder, "UTC").is_file() for folder in zoneinfo.TZPATH)


def may_be_read_by(paths: Iterable[Path]) -> bool:
    """Return whether any of a library's modules names a reader."""
    reader = re.compile(rf"\b({'|'.join(READERS)})\b".encode())
    modules = (path for path in paths if path.suffix == ".py" and path.is_file())
    return any(reader.search(path.read_bytes()) for path in modules)


def digest() -> bytes:
    return hashlib.sha256(ascii([(key, _read(key)) for key in _keys()]).encode()).digest()


def archive() -> bytes:
    indices: dict[bytes, int] = {}
    keys = {key: indices.setdefault(_read(key), len(indices)) for key in _keys()}
    contents = [b64encode(zlib.compress(content, 9)).decode() for content in indices]
    return json.dumps({"keys": keys, "contents": contents}).encode()


def _keys() -> list[str]:
    # `localtime` is this machine's setting, and no zone.
    return sorted(zoneinfo.available_timezones() - {"localtime"})


def _read(key: str) -> bytes:
    for folder in zoneinfo.TZPATH:
        if Path(folder, key).is_file():
            return Path(folder, key).read_bytes()
    return files("tzdata").joinpath(f"zoneinfo/{key}").read_bytes()
