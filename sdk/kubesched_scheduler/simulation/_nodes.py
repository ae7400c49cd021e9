"""When nodes fail, leave and join."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from kubesched._internal import InputError
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.manifests.problems import quote
from kubesched_scheduler.simulation._resources import Amounts, capacity_of
from kubesched_scheduler.simulation._times import milliseconds, parse_arrival

EVENTS = "kubesched.io/events"
_VERBS = ("fail", "leave", "join")


class NodeEvent(NamedTuple):
    time: int
    verb: str
    node: ApiObject
    capacity: Amounts


def events_of(node: ApiObject, cluster: Store, origin: int, file: str) -> list[NodeEvent]:
    """Read an annotation such as `fail 2d, join 2d4h`."""
    if not (text := node.view.metadata.annotations.get(EVENTS)):
        return []
    capacity = capacity_of(cluster, node.name)
    try:
        return [
            NodeEvent(max(time, 0), verb, node, capacity) for time, verb in _parsed(text, origin)
        ]
    except ValueError as error:
        raise InputError(f"{file}: node {quote(node.name)}: {EVENTS}: {error}") from error


def _parsed(text: str, origin: int) -> Iterator[tuple[int, str]]:
    last: tuple[int, str] | None = None
    for part in filter(None, map(str.strip, text.split(","))):
        verb, _, when = part.partition(" ")
        if verb not in _VERBS:
            raise ValueError(
                f"{quote(part)} is not an event: write fail, leave or join, and then a time, as in"
                ' "fail 2d, join 2d4h"'
            )
        at = parse_arrival(when)
        time = milliseconds(at) - origin if isinstance(at, datetime) else at
        if last and (time <= last[0] or (verb == "join") == (last[1] == "join")):
            raise ValueError(
                f"{quote(part)} cannot follow the event before it: write the events in order of"
                " time, with one join after each fail or leave"
            )
        yield (last := (time, verb))
