"""Keeps a false date and false random bytes from the plugin.

Both can be false in two places. What module-level code reads is frozen in the snapshot. And
upstream's host answers with a date in 2022 and a fixed stream. So `install` puts a check before
each of Python's ways to ask, before the plugin or a dependency can take a reference to one.
"""

import gc
import linecache
import os
import random
import sys
import time
from collections.abc import Callable
from datetime import date, datetime
from functools import update_wrapper
from types import FrameType
from typing import Any
from weakref import WeakSet

IGNORE = "# kubesched: ignore"
DATE, ENTROPY = "reads the date", "asks for secure random bytes"
_LACKING = {DATE: "clock", ENTROPY: "randomness"}

Check = Callable[[str, FrameType], None]
"""Is given DATE or ENTROPY, and the frame that asks. It raises to refuse."""


class NeedsServe(BaseException):
    """Not an Exception, so that `except Exception` cannot turn it into a wrong answer."""


def in_upstreams_host(asked: str) -> str:
    """Return the problem and the fix."""
    return (
        f"this {asked}, and the wasm scheduler has no real {_LACKING[asked]};"
        " run the plugin with `kubesched serve`"
    )


def is_accepted(file: str, line: int) -> bool:
    return IGNORE in linecache.getline(file, line)


class _State:
    check: Check | None = None
    has_clock = True


_state = _State()
_unseeded: WeakSet[random.Random] = WeakSet()
"""The generators that took their seed from the machine, and not from the plugin."""
_seeded: list[tuple[Any, ...]] = []
"""The state of `random`'s own generator at the snapshot, if the plugin seeded it."""


class _Checked:
    """Like a built-in function, and unlike a `def`, this takes no `self` as a class's attribute."""

    def __init__(
        self, function: Callable[..., Any], asked: str, when: Callable[..., bool] | None = None
    ) -> None:
        update_wrapper(self, function)
        self._function, self._asked, self._when = function, asked, when

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if _state.check and (self._when is None or self._when(*arguments, **keywords)):
            caller = sys._getframe(1)
            if caller.f_globals.get("__name__") != "logging":
                _state.check(self._asked, caller)
            elif not _state.has_clock:  # The host stamps each line itself, so 1970 will do.
                return self._function(0) if self._when else 0
        return self._function(*arguments, **keywords)

    def __reduce__(self) -> str:
        return self._function.__name__


def _has_no_time(moment: object = None, /, *_: object) -> bool:
    return moment is None


def install() -> None:
    """`time.strftime` needs no check: clock.py's version calls `time.localtime`."""
    for name in ("time", "time_ns"):
        setattr(time, name, _Checked(getattr(time, name), DATE))
    for name in ("localtime", "gmtime", "ctime", "asctime"):
        setattr(time, name, _Checked(getattr(time, name), DATE, _has_no_time))
    for name in {"clock_gettime", "clock_gettime_ns"} & vars(time).keys():
        setattr(time, name, _Checked(getattr(time, name), DATE, time.CLOCK_REALTIME.__eq__))
    for owner, name in ((datetime, "now"), (datetime, "utcnow"), (date, "today")):
        # `setattr` refuses a built-in type, and a subclass would break `isinstance`.
        (members,) = gc.get_referents(vars(owner))
        members[name] = classmethod(_Checked(members[name], DATE))
    sys._clear_type_cache()
    urandom = _Checked(os.urandom, ENTROPY)
    vars(os)["urandom"] = vars(sys.modules["posix"])["urandom"] = vars(random)["_urandom"] = urandom
    _track_seeds()


def _track_seeds() -> None:
    plain = random.Random.seed

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        (_unseeded.add if a is None else _unseeded.discard)(self)
        plain(self, a, version)

    setattr(random.Random, "seed", update_wrapper(seed, plain))  # noqa: B010
    random.seed = vars(random)["_inst"].seed
    random.seed()


def watch(check: Check | None) -> None:
    _state.check = check


def seal() -> None:
    """End the import. componentize-py seeds `random` again, even if the plugin has seeded it."""
    watch(None)
    if vars(random)["_inst"] not in _unseeded:
        _seeded.append(random.getstate())


def start(check: Check, *, has_clock: bool) -> None:
    """Leave the snapshot's date and seeds behind, as a new process would."""
    for generator in list(_unseeded):
        generator.seed()
    for state in _seeded:
        random.setstate(state)
    if logging := sys.modules.get("logging"):
        vars(logging)["_startTime"] = time.time_ns() if has_clock else 0
    _state.check, _state.has_clock = check, has_clock
