"""WASI 0.2 for a component, with the answers that its lowered form gets from preview 1.

Nothing here has state of its own, so one resource type stands for all: subscribing to a timer
sleeps, every pollable is ready, and both output streams are one.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from wasmtime import StoreContext
from wasmtime.component import ResourceAny, ResourceHost, ResourceType, Variant

from kubesched_host.guests._preview1 import Exit
from kubesched_host.guests._system import MONOTONIC_RESOLUTION, WALL_RESOLUTION, System
from kubesched_host.host import HostPanic

_RESOURCE = 1
RESOURCE_TYPE = ResourceType.host(_RESOURCE)
_WRITE_ALLOWANCE = 1 << 20


def _handle(*_: object) -> ResourceHost:
    return ResourceHost.own(1, _RESOURCE)


def _datetime(nanoseconds: int) -> SimpleNamespace:
    seconds, nanoseconds = divmod(nanoseconds, 10**9)
    return SimpleNamespace(seconds=seconds, nanoseconds=nanoseconds)


def _sleep(system: System, nanoseconds: int) -> ResourceHost:
    system.sleep(nanoseconds)
    return _handle()


def _sleep_until(system: System, instant: int) -> ResourceHost:
    return _sleep(system, instant - system.monotonic_time())


def _exit(status: Variant) -> None:
    raise Exit(int(status.tag != "ok"))


def _write(system: System, _stream: object, data: bytes) -> Variant:
    system.write(data)
    return Variant("ok")


def functions(system: System) -> dict[str, Callable[..., Any]]:
    """Return the functions by "interface#name", without the package's "wasi:" or its version."""
    return {
        "cli/environment#get-arguments": list,
        "cli/environment#get-environment": list,
        "cli/exit#exit": _exit,
        "cli/stdin#get-stdin": _handle,
        "cli/stdout#get-stdout": _handle,
        "cli/stderr#get-stderr": _handle,
        "cli/terminal-stdin#get-terminal-stdin": lambda: None,
        "cli/terminal-stdout#get-terminal-stdout": lambda: None,
        "cli/terminal-stderr#get-terminal-stderr": lambda: None,
        "clocks/wall-clock#now": lambda: _datetime(system.wall_time()),
        "clocks/wall-clock#resolution": lambda: _datetime(WALL_RESOLUTION),
        "clocks/monotonic-clock#now": system.monotonic_time,
        "clocks/monotonic-clock#resolution": lambda: MONOTONIC_RESOLUTION,
        "clocks/monotonic-clock#subscribe-instant": partial(_sleep_until, system),
        "clocks/monotonic-clock#subscribe-duration": partial(_sleep, system),
        "filesystem/preopens#get-directories": list,
        "io/poll#[method]pollable.block": lambda _: None,
        "io/poll#poll": lambda pollables: list(range(len(pollables))),
        "io/streams#[method]input-stream.subscribe": _handle,
        "io/streams#[method]input-stream.read": lambda *_: None,  # The error `closed`.
        "io/streams#[method]output-stream.subscribe": _handle,
        "io/streams#[method]output-stream.check-write": lambda _: _WRITE_ALLOWANCE,
        "io/streams#[method]output-stream.write": partial(_write, system),
        "io/streams#[method]output-stream.blocking-flush": lambda _: Variant("ok"),
        "random/random#get-random-bytes": system.random,
        "sockets/instance-network#instance-network": _handle,
        "sockets/tcp-create-socket#create-tcp-socket": lambda _: "access-denied",
        "sockets/udp-create-socket#create-udp-socket": lambda _: "access-denied",
        "sockets/ip-name-lookup#resolve-addresses": lambda *_: "access-denied",
    }


def call(name: str, function: Callable[..., Any] | None, store: StoreContext, *args: Any) -> Any:
    if function is None:
        raise HostPanic(f"the guest called wasi:{name}, which the host does not have")
    # A borrowed handle must be given back before the call returns.
    for arg in args:
        for item in arg if isinstance(arg, list) else (arg,):
            if isinstance(item, ResourceAny):
                item.drop(store)
    return function(*args)
