"""Filters that read the date or ask for random bytes, in each way that Python offers."""

import logging
import os
import random
import secrets
import sqlite3
import time
import uuid
from collections import defaultdict
from contextlib import closing, suppress
from datetime import UTC, date, datetime, timedelta
from functools import partial

from dateutil import parser, rrule

from kubesched import FilterPlugin, Status

UNTIL = "example.com/maintenance-until"
SINCE = "example.com/maintenance-since"
TABLE = {"now": time.time}
FIRST_SEEN = defaultdict(time.time)
UNSEEDED, SEEDED = random.Random(), random.Random(7)


class Window(FilterPlugin):
    def filter(self, state, pod, node_info):
        notes = node_info.node.metadata.annotations
        since, until = (datetime.fromisoformat(notes[key]) for key in (SINCE, UNTIL))
        return (
            Status.unschedulable("in maintenance") if since <= datetime.now(UTC) < until else None
        )


class Holder:
    clock = time.time


def sql(expression):
    with closing(sqlite3.connect(":memory:")) as database:
        return database.execute(f"select {expression}").fetchone()[0]


sql("random()")  # SQLite's own generator would now have its seed.


def swallowed():
    with suppress(BaseException):
        return time.time()
    return 0


def logged():
    logging.getLogger("dated").error("logged")
    return logging.Formatter("%(asctime)s").format(logging.makeLogRecord({}))[:4]


DATES = {
    "now": lambda: datetime.now(UTC).timestamp(),
    "today": lambda: datetime.combine(date.today(), datetime.min.time()).timestamp(),
    "table": lambda: TABLE["now"](),
    "partial": partial(time.time),
    "attribute": lambda: Holder().clock(),
    "default": lambda: FIRST_SEEN["pod"],
    "nanoseconds": lambda: time.time_ns() / 10**9,
    "clock_gettime": lambda: time.clock_gettime(time.CLOCK_REALTIME),
    "localtime": lambda: time.mktime(time.localtime(None)),
    "strftime": lambda: int(time.strftime("%s")),
    "dependency": lambda: rrule.rrule(rrule.DAILY)[0].timestamp(),
    "parser": lambda: parser.parse("12:00").timestamp(),
    "sql": lambda: sql("strftime('%s', 'now')"),
    "swallowed": swallowed,
}
"""Each gives the present in seconds, to within a day."""
SECURE = {
    "urandom": lambda: os.urandom(16),
    "uuid4": uuid.uuid4,
    "secrets": secrets.token_hex,
    "SystemRandom": random.SystemRandom().random,
    "randomblob": lambda: sql("hex(randomblob(16))"),
}
PLAIN = {
    "random": random.random,
    "made at import": UNSEEDED.random,
    "new": lambda: random.Random().random(),
    "SQL's random": lambda: sql("abs(random())"),
}
OTHERS = {
    "seeded": SEEDED.random,
    "logging": logged,
    "given": lambda: (datetime(*time.gmtime(0)[:3]) + timedelta(1)).strftime("%F"),
    "accepted": lambda: time.time(),  # kubesched: ignore
}


class Asks(FilterPlugin):
    """Calls the function that has the node's name, and gives its result as the reason."""

    def filter(self, state, pod, node_info):
        return Status.unschedulable(str((DATES | SECURE | PLAIN | OTHERS)[node_info.name]()))


class AsksAtStart(Asks):
    def __init__(self, config: str, handle):
        self.started = time.time()
