import bdb
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from kubesched_host.guests import Fault
from kubesched_host.limits import Limits
from kubesched_scheduler.plugins._watchdog import watched

BRIEF = Limits(timeout=0.05)


def spin():
    while True:
        pass


def outlast_the_limit():
    end = time.monotonic() + 0.4
    while time.monotonic() < end:
        pass
    return "finished"


def test_the_error_names_the_line():
    with pytest.raises(Fault, match=r"raise --timeout \(at test_watchdog.py:\d+\)"):
        watched(spin, BRIEF)


def test_only_the_thread_at_fault_is_stopped():
    with ThreadPoolExecutor() as pool:
        looping = pool.submit(watched, spin, BRIEF)
        unlimited = pool.submit(watched, outlast_the_limit, Limits(timeout=0))
        assert isinstance(looping.exception(), Fault)
        assert unlimited.result() == "finished"


def test_catching_the_interruption_does_not_help():
    def stubborn():
        for _ in range(3):
            with suppress(BaseException):
                spin()
        return "finished"

    with pytest.raises(Fault):
        watched(stubborn, BRIEF)
    assert outlast_the_limit() == "finished"


def test_a_call_blocked_in_c_is_reported(monkeypatch):
    monkeypatch.setattr("kubesched_scheduler.plugins._watchdog._STUCK_AFTER", 0.05)
    messages, released = [], threading.Event()

    def on_stuck(message):
        messages.append(message)
        released.set()

    with pytest.raises(Fault):
        watched(lambda: released.wait(60), Limits(timeout=0.05, on_stuck=on_stuck))
    [message] = messages
    assert message.startswith("still running after 0.05 s")


def test_no_limit_applies_under_a_debugger():
    class Stepping(bdb.Bdb):
        def user_line(self, frame):
            self.set_step()

    tracer = sys.gettrace()
    try:
        assert Stepping().runcall(watched, outlast_the_limit, BRIEF) == "finished"
    finally:
        sys.settrace(tracer)


def test_a_tracer_such_as_coverage_is_no_debugger():
    def trace(*_):
        return trace

    tracer = sys.gettrace()
    sys.settrace(trace)
    try:
        with pytest.raises(Fault):
            watched(spin, BRIEF)
    finally:
        sys.settrace(tracer)


# A collection that starts on the watchdog's thread lets the watched one run on, as hypothesis's
# own callback does. Python 3.11 then crashes if the watchdog was in the midst of reading frames.
COLLECTING = """
import contextlib, gc, threading, time
from kubesched_host.guests import Fault
from kubesched_scheduler.plugins._watchdog import watched
from kubesched_host.limits import Limits

def yield_to_the_call(phase, info):
    if threading.current_thread().name == "kubesched-watchdog":
        time.sleep(0.0001)

def descend(depth):
    return descend(depth - 1) if depth else time.sleep(0)

def churn():
    while True:
        descend(900)
        time.sleep(0)

gc.callbacks.append(yield_to_the_call)
gc.set_threshold(1)
for _ in range(25):
    with contextlib.suppress(Fault):
        watched(churn, Limits(timeout=0.01))
print(gc.isenabled())
"""


def test_a_collection_on_the_watchdogs_thread_does_not_crash_python():
    done = subprocess.run(
        [sys.executable, "-c", COLLECTING], capture_output=True, text=True, timeout=120, check=False
    )
    assert (done.returncode, done.stdout) == (0, "True\n"), done.stderr
