"""Keeps the time zone files in memory, where `zoneinfo` and dateutil find them as on Linux."""

import builtins
import io
import json
import os
import zlib
from binascii import a2b_base64
from functools import wraps
from typing import Any, NoReturn

_FOLDER = "/usr/share/zoneinfo"


def install(archive: str) -> None:
    """`archive` is the file that `kubesched_build.zones` made."""
    with open(archive, encoding="utf-8") as file:  # noqa: PTH123
        packed = json.load(file)
    contents = [a2b_base64(content) for content in packed["contents"]]
    files = {f"{_FOLDER}/{key}": contents[index] for key, index in packed["keys"].items()}
    real_open, real_isfile = io.open, os.path.isfile

    @wraps(real_open)
    def open_file(file: Any, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(file, str) and file in files:
            return io.BytesIO(zlib.decompress(files[file]))
        return real_open(file, *arguments, **keywords)

    @wraps(real_isfile)
    def isfile(path: Any) -> bool:
        return (isinstance(path, str) and path in files) or real_isfile(path)

    builtins.open = io.open = open_file
    os.path.isfile = isfile

    import zoneinfo  # Only now, because it keeps the `open` that it first sees.

    def not_found(key: str) -> NoReturn:
        raise zoneinfo.ZoneInfoNotFoundError(f"No time zone found with key {key}")

    zoneinfo.reset_tzpath([_FOLDER])
    zoneinfo.available_timezones = lambda: {name[len(_FOLDER) + 1 :] for name in files}
    vars(zoneinfo)["_common"].load_tzdata = not_found
