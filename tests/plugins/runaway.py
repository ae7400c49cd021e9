"""Plugins that run away in the manner that the pod's `runaway` annotation names."""

import itertools
import re
import time
from contextlib import suppress

from kubesched import (
    FilterPlugin,
    PreFilterPlugin,
    ScoreExtensions,
    ScorePlugin,
    Status,
    klog,
)

KEPT = []


def loop():
    while True:
        pass


def regex():
    re.match(r"^([a-z0-9]+-?)+$", "checkoutservice-production-canary-7d9f8b6c5d-x2x4z.v2")


def power(exponent=10**8):
    return 10**exponent and None


def copies():
    large = bytes(10**7)
    while True:
        bytearray(large)


def clock():
    while True:
        time.monotonic()


def catch_exception():
    while True:
        with suppress(Exception):
            loop()


def catch_and_return():
    with suppress(BaseException):
        loop()


def catch_everything():
    while True:
        try:  # noqa: SIM105
            loop()
        except BaseException:
            pass


def catch_twice():
    while True:
        with suppress(BaseException):
            catch_everything()


def loop_in_c():
    sum(itertools.count())


def leak():
    while True:
        KEPT.append(bytes(2**22))


def work():
    """Take some tens of milliseconds."""
    for _ in range(600_000):
        pass


def nap():
    time.sleep(0.025)


def chained():
    try:
        {}["price"]
    except KeyError as error:
        raise RuntimeError("bad price") from error


def run(pod):
    if name := pod.metadata.annotations.get("runaway"):
        globals()[name]()


class Filter(PreFilterPlugin, FilterPlugin):
    """Logs how many cycles it has begun."""

    def __init__(self, config: str, handle):
        if config:
            globals()[config]()
        self.cycles = 0

    def pre_filter(self, state, pod):
        self.cycles += 1
        klog.info("cycle", number=self.cycles)

    def filter(self, state, pod, node_info):
        run(pod)
        if "room" in pod.metadata.annotations:
            return Status.unschedulable(str(len(bytes(int(pod.metadata.annotations["room"])))))
        return None


class Normalized(ScorePlugin, ScoreExtensions):
    def score(self, state, pod, node_info):
        run(pod)
        return 1

    def normalize_score(self, state, pod, scores):
        if "normalizing" in pod.metadata.annotations:
            chained()
