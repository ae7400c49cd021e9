"""Gives SQLite Python's date and randomness, and so the checks of truth.py.

Left alone, SQLite reads the date from libc, and has the same seed in every instance.
"""

import os
import random
import sys
import time
from contextlib import closing
from typing import Any

from kubesched._objects.accelerate import extension

_EPOCH = 210_866_760_000_000
"""1970, in milliseconds of the Julian calendar."""
_LARGEST = 2**63 - 1


def install() -> None:
    """Call this once the module `sqlite3` has run."""
    import sqlite3

    generator, plain_connect = random.Random(), sqlite3.connect

    class Connection(sqlite3.Connection):
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            super().__init__(*arguments, **keywords)
            self.create_function("random", 0, lambda: generator.randint(-_LARGEST, _LARGEST))
            self.create_function("randomblob", 1, lambda size: os.urandom(max(int(size or 0), 1)))

    def connect(*arguments: Any, **keywords: Any) -> Any:
        return plain_connect(*arguments, **{"factory": Connection, **keywords})

    Connection.__module__, Connection.__qualname__ = "sqlite3", "Connection"
    for name in ("sqlite3", "sqlite3.dbapi2"):
        vars(sys.modules[name]).update(Connection=Connection, connect=connect)
    with closing(connect(":memory:")) as connection:
        extension.set_sql_clock(connection, lambda: _EPOCH + time.time_ns() // 10**6)
