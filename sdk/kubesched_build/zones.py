"""Packs this machine's time zones, which a native run reads, for `guest/zone_files.py`."""

import json
import zlib
import zoneinfo
from base64 import b64encode
from importlib.resources import files
from pathlib import Path

READERS = {"zoneinfo", "dateutil"}
"""A plugin that imports one gets every zone: a name may come from a label or guestConfig."""


def on_system() -> bool:
    """Without the system's files there is the tzdata package, in a form that dateutil misreads."""
    return any(Path(folder, "UTC").is_file() for folder in zoneinfo.TZPATH)


def archive() -> bytes:
    indices: dict[bytes, int] = {}
    # `localtime` is this machine's setting, and no zone.
    names = sorted(zoneinfo.available_timezones() - {"localtime"})
    keys = {key: indices.setdefault(_read(key), len(indices)) for key in names}
    contents = [b64encode(zlib.compress(content, 9)).decode() for content in indices]
    return json.dumps({"keys": keys, "contents": contents}).encode()


def _read(key: str) -> bytes:
    for folder in zoneinfo.TZPATH:
        if Path(folder, key).is_file():
            return Path(folder, key).read_bytes()
    return files("tzdata").joinpath(f"zoneinfo/{key}").read_bytes()
