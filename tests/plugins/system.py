"""Plugins that show what the shim gives a guest: a timer, limits and raw scores."""

import os
import socket
import sys
import time

from kubesched import FilterPlugin, ScoreExtensions, ScorePlugin, Status


def sleep():
    began = time.monotonic()
    time.sleep(0.2)
    return time.monotonic() - began >= 0.2


def oversleep():
    time.sleep(3600)


def outside():
    errors = []
    for attempt in (socket.socket, lambda: os.listdir("/")):  # noqa: PTH208
        try:
            attempt()
        except OSError as error:
            errors.append(type(error).__name__)
    return errors, os.write(1, b"unseen"), sys.stdin.read()


def spin():
    if sys.platform == "wasi":
        os.write(2, b"last words")
    while True:
        pass


def hoard():
    kept = []
    for _ in range(1024):
        kept.append(b"x" * 2**20)
        time.sleep(0.001)


class Probe(FilterPlugin):
    """Runs the function that has the node's name, and gives its result as the reason."""

    def __init__(self, config: str, handle):
        self.calls = 0

    def filter(self, state, pod, node_info):
        self.calls += 1
        if node_info.name == "calls":
            return Status.unschedulable(str(self.calls))
        return Status.unschedulable(repr(globals()[node_info.name]()))


class Memory(ScorePlugin, ScoreExtensions):
    def score(self, state, pod, node_info):
        return int(node_info.node.metadata.labels["bytes"])

    def normalize_score(self, state, pod, scores):
        highest = max(scores.values())
        for name, score in scores.items():
            scores[name] = score * 100 // highest
