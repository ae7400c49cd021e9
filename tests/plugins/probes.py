"""A filter that runs the probe named by the node, and gives its result as the reason."""

import collections
import datetime
import gc
import importlib
import json
import logging
import os
import select
import socket
import sys
import time
import traceback
import uuid
import warnings
import zlib
from pathlib import Path

from kubesched import FilterPlugin, Status

PROBES = {}


def probe(function):
    PROBES[function.__name__] = function
    return function


class Probe(FilterPlugin):
    """The node's name is `probe` or `probe argument`."""

    def __init__(self, config: str, handle):
        if config:
            raise ValueError(config)

    def filter(self, state, pod, node_info):
        name, *arguments = node_info.name.split(" ")
        result = PROBES[name](*arguments)
        return None if result is None else Status.unschedulable(str(result))


# What the standard library imports late


@probe
def most_common():
    return collections.Counter("abb").most_common(1)


@probe
def strptime():
    return datetime.datetime.strptime("2024-02-29 7", "%Y-%m-%d %H").isoformat()


@probe
def uuid5():
    return uuid.uuid5(uuid.NAMESPACE_DNS, "example.com")


@probe
def huge_integers():
    return (7**40_000 // 3**20_000) % 1000


@probe
def codecs():
    names = "utf-16", "latin-1", "cp1252", "unicode_escape", "idna", "utf-8-sig"
    return ["é".encode(name).hex() for name in names], "é".encode("ascii", "namereplace")


@probe
def own_late_import():
    import statistics

    return statistics.median([1, 5, 9])


@probe
def optional_import():
    try:
        import not_installed_anywhere
    except ImportError:
        return "fell back"
    return not_installed_anywhere


@probe
def computed_import(name):
    try:
        return importlib.import_module(name)
    except ImportError:  # Unguarded, the build would refuse it.
        raise


# Mistakes


@probe
def recursion():
    return recursion()


@probe
def recursion_in_c():
    nested = []
    for _ in range(100_000):
        nested = [nested]
    return repr(nested)


@probe
def recursion_through_c():
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(10**6)

    def descend(_=None):
        return sorted([1], key=descend)

    try:
        return descend()
    finally:
        sys.setrecursionlimit(limit)


def _chain(link):
    chain = None
    for _ in range(10**6):
        chain = link(chain)
    return chain


@probe
def free_long_chains():
    for link in (lambda x: (x,), lambda x: [x], lambda x: {0: x}, lambda x: lambda: x):
        _chain(link)


@probe
def compare_long_chains():
    return _chain(lambda x: (x,)) == _chain(lambda x: (x,))


@probe
def recursion_in_json():
    return json.loads("[" * 10**6)


@probe
def exhaustion():
    kept = []
    while True:
        kept.append(bytes(2**22))


@probe
def fetch_with_no_memory(getter):
    kept = []
    for size in (2**22, 2**16):
        try:
            while True:
                kept.append(bytes(size))
        except MemoryError:
            pass
    return fetch(getter)


@probe
def name_lookup():
    return socket.getaddrinfo("localhost", 80)


@probe
def show_traceback():
    try:
        return 1 // 0
    except ZeroDivisionError:
        return traceback.format_exc()


@probe
def output():
    print("printed")
    logging.getLogger("probe").error("logged")
    warnings.warn("warned", stacklevel=1)
    os.write(1, b"raw\n")


@probe
def wait():
    time.sleep(0.001)
    select.select([], [], [], 0.001)


PROBES.update(
    sys_exit=lambda: sys.exit(3),
    os_exit=lambda: os._exit(3),
    abort=lambda: os.abort(),
    read=lambda: Path(__file__).read_text(),
    write=lambda: Path("/tmp/probe").write_text("text"),
    list_folder=lambda: list(Path().iterdir()),
    tcp=socket.socket,
    udp=lambda: socket.socket(type=socket.SOCK_DGRAM),
    input=input,
    arguments=lambda: sys.argv,
    frozen=lambda: gc.get_freeze_count() > 10_000,
    nothing=lambda: None,
)


# The host's functions, as the SDK gets them


def _host():
    return sys.modules["wit_world.imports.host"]


@probe
def fetch(getter, *arguments):
    data = getattr(_host(), getter)(*arguments)
    return len(data), zlib.crc32(data)


@probe
def call(function, arguments):
    """The arguments are JSON, in which a list of lists stands for a list of tuples."""
    values = [list(map(tuple, v)) if isinstance(v, list) else v for v in json.loads(arguments)]
    return repr(getattr(_host(), function)(*values))
