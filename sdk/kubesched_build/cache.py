"""Built files, named by a hash of their inputs. Two builds of one source never match in bytes.

A file stays until the folder outgrows its bound, and then the least recently used go first.
"""

import hashlib
import os
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs
from filelock import FileLock

LARGEST_SIZE = 1 << 30
_RECENT_SECONDS = 600
"""A file used this lately is never evicted: another process may be about to read it."""


def cache_dir() -> Path:
    chosen = os.environ.get("KUBESCHED_CACHE_DIR")
    return Path(chosen).absolute() if chosen else platformdirs.user_cache_path("kubesched")


def key(*parts: str | bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        data = os.fsencode(part)
        digest.update(len(data).to_bytes(8) + data)
    return digest.hexdigest()[:32]


def fetch(name: str, make: Callable[[], bytes]) -> tuple[Path, bool]:
    """Return the file of that name, made if need be, and whether it was there already."""
    folder = cache_dir() / "builds"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / name
    # Processes that want the same file take turns. Sharing 256 locks keeps their number bounded.
    with FileLock(folder / f"{name[:2]}.lock"):
        if found := path.exists():
            os.utime(path)
        else:
            write_whole(path, make())
            _evict(folder)
    return path, found


def write_whole(path: Path, content: bytes) -> None:
    """Replace the file in one step, so that it is never seen half written."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _evict(folder: Path) -> None:
    entries = []
    for path in folder.iterdir():
        with suppress(OSError):
            if path.suffix != ".lock":
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
    total = 0
    for used, size, path in sorted(entries, reverse=True):
        total += size
        if total > LARGEST_SIZE and used < time.time() - _RECENT_SECONDS:
            with suppress(OSError):
                path.unlink()
