"""Checks what a planning hook returned, and sends it to the host as JSON."""

import json
import math
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from kubesched._objects.quantity import Quantity
from kubesched._objects.types import Pod
from kubesched._runtime.host import encodable
from kubesched._runtime.planning import Group, half_life_of
from kubesched._runtime.reads import fields_read
from kubesched._runtime.results import AnyHook, broken, wrong_type
from kubesched._runtime.view import ViewHost


def queue_key(host: ViewHost, hook: AnyHook, result: object) -> int:
    if not isinstance(result, tuple):
        raise wrong_type(hook, result, "a tuple of numbers and strings, such as (60, 'research')")
    parts = [part.milli_value / 1000 if isinstance(part, Quantity) else part for part in result]
    for part in parts:
        if not isinstance(part, int | float | str):
            problem = f"returned a key that holds {type(part).__name__}"
            raise broken(hook, f"{problem}; use only numbers and strings")
        if isinstance(part, float) and math.isnan(part):
            raise broken(hook, "returned a key that holds nan, which has no place in an order")
    return _send(host, parts)


def strict_queue(host: ViewHost, hook: AnyHook, result: object) -> int:
    if not isinstance(result, str | None):
        raise wrong_type(hook, result, "the name of a queue, or None")
    return _send(host, result)


def time_limit(host: ViewHost, hook: AnyHook, result: object) -> int:
    if result is None:
        return 0
    if not isinstance(result, timedelta):
        raise wrong_type(hook, result, "a timedelta, or None")
    if result < timedelta():
        problem = f"returned a negative limit, {result.total_seconds():g} s"
        raise broken(hook, f"{problem}; give a timedelta that is not negative, or None")
    return _send(host, result.total_seconds())


def account(host: ViewHost, hook: AnyHook, result: object) -> int:
    if not isinstance(result, str):
        raise wrong_type(hook, result, "the name of an account, such as pod.metadata.namespace")
    return _send(host, encodable(result))


def half_life(host: Any, plugin: object) -> int:
    found = half_life_of(plugin)
    return _send(host, found and found.total_seconds())


def group(host: ViewHost, hook: AnyHook, result: object) -> int:
    if result is None:
        return 0
    if not isinstance(result, Group):
        raise wrong_type(hook, result, "Group(name, min_members), or None")
    name: object = result.name
    size: object = result.min_members
    if not (isinstance(name, str) and name):
        raise broken(hook, f"returned a group named {name!r:.100}; give it a name, as a str")
    if type(size) is not int or size < 1:
        raise broken(hook, f"returned min_members={size!r:.100}; give an int of 1 or more")
    within: object = result.within
    near: object = result.near
    after: object = result.restart_after
    if not (within is None or (isinstance(within, str) and within)):
        raise broken(hook, f"returned within={within!r:.100}; give a node label's key, or None")
    if not (isinstance(near, list | tuple) and all(isinstance(x, str) and x for x in near)):
        raise broken(hook, f"returned near={near!r:.100}; give a list of node labels' keys")
    if not (after is None or (isinstance(after, timedelta) and after >= timedelta())):
        problem = f"returned restart_after={after!r:.100}"
        raise broken(hook, f"{problem}; give a timedelta that is not negative, or None")
    return _send(host, [name, size, within, near, None if after is None else after.total_seconds()])


def evictable(host: Any, hook: AnyHook, result: object) -> int:
    if isinstance(result, Pod) or not isinstance(result, Iterable):
        raise wrong_type(hook, result, "a list of pods from node_info.pods, which may be empty")
    pods = list(result)
    for pod in pods:
        if not isinstance(pod, Pod):
            problem = f"returned a list that holds {type(pod).__name__}"
            raise broken(hook, f"{problem}; return pods from node_info.pods")
    return _send(host, [[pod.metadata.uid, pod.metadata.name] for pod in pods] or None)


def pod_reads(host: Any, pod: Pod) -> int:
    return _send(host, list(fields_read(pod)))


def _send(host: ViewHost, value: object) -> int:
    if value is not None:
        host.answer(json.dumps(value))
    return 0
