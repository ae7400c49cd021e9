"""A filter that makes the ordinary mistake named by the pod's `mistake` annotation."""

import json
import logging
import os
import socket
import sys
import time
from pathlib import Path

from kubesched import FilterPlugin, Status


def recurse():
    return recurse()


def recurse_through_c():
    return sorted([1], key=lambda _: recurse_through_c())


def hoard():
    kept = []
    while True:
        kept.append(bytearray(2**20))


def hoard_small_objects():
    kept = []
    while True:
        kept.append([bytes(400) for _ in range(100)])


def free_a_long_chain():
    chain = None
    for _ in range(10**6):
        chain = (chain,)


MISTAKES = {
    "recursion": recurse,
    "recursion through C": recurse_through_c,
    "deep JSON": lambda: json.loads("[" * 10**6),
    "sys.exit": lambda: sys.exit(3),
    "one huge allocation": lambda: bytearray(2**31 - 2**20),
    "many allocations": hoard,
    "many small allocations": hoard_small_objects,
    "open": lambda: Path("settings.json").read_text(),
    "write": lambda: Path("out.txt").write_text("text"),
    "socket": socket.socket,
    "input": input,
    "lone surrogate": lambda: Status.error("\ud800"),
    "wrong type": lambda: 7,
    "print": lambda: print("printed"),
    "logging": lambda: logging.getLogger("mine").error("logged"),
    "long chain": free_a_long_chain,
    "raw write": lambda: os.write(2, b"raw\n") and None,
    "sleep": lambda: time.sleep(0.01),
    "": lambda: None,
}


class Mistaken(FilterPlugin):
    def filter(self, state, pod, node_info):
        return MISTAKES[pod.metadata.annotations.get("mistake", "")]()
