"""What a server writes to pods so that the next server can go on where it stopped.

Each record is the JSON message of a pod condition of our own, since the scheduler clears
`nominatedNodeName` at will, and the controller manager resets `DisruptionTarget`. Format 1 was an
English sentence, and had no condition of its own for a victim.
"""

import re
import sys
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

from kubesched import Pod

ROOM_KEPT, EVICTING = "kubesched.io/RoomKept", "kubesched.io/Evicting"
QUEUED = "kubesched.io/Queued"
"""Gives people a pod's place in its queue. The scheduler would overwrite `PodScheduled`."""
DISRUPTION, BY_SCHEDULER = "DisruptionTarget", "PreemptionByScheduler"
"""The type and the reason of a victim's condition, as the stock scheduler writes them."""
OUR_EVICTION = "kubesched: preempted by "
"""How the message of that condition begins."""
_FORMAT_1 = re.compile(r"room is kept on node (\S+), from pods of priority (-?\d{1,10}) or lower")

T = TypeVar("T")


class KeptRoom(msgspec.Struct, frozen=True):
    node: str
    priority: int
    """Pods of this priority or lower must leave the room free."""
    format: int = 2


class Mark(msgspec.Struct, frozen=True):
    """Says that a pod is about to be deleted."""

    scheduler: str
    """The `schedulerName` of the preemptor. Empty if it is not known."""
    members: int
    """How many pods are marked with it, if its whole group goes. Otherwise 0."""
    format: int = 2


def condition(kind: str, record: KeptRoom | Mark | None) -> dict[str, str]:
    """Return the part of a strategic merge patch that sets a condition, or removes it."""
    if record is None:
        return {"type": kind, "$patch": "delete"}
    return {"type": kind, "status": "True", "message": msgspec.json.encode(record).decode()}


def queued_condition(message: str, now: float) -> dict[str, str]:
    """Return the part of a patch that sets the condition, or with no message, removes it."""
    if not message:
        return condition(QUEUED, None)
    date = f"{datetime.fromtimestamp(now, UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {"type": QUEUED, "status": "True", "message": message, "lastProbeTime": date}


def queued(pod: Pod) -> str:
    return _message(pod, QUEUED)


def kept_room(pod: Pod) -> KeptRoom | None:
    message = _message(pod, ROOM_KEPT)
    if found := _FORMAT_1.fullmatch(message):
        return KeptRoom(found[1], int(found[2]))
    return _decoded(message, KeptRoom)


def mark(pod: Pod) -> Mark | None:
    found = _decoded(_message(pod, EVICTING), Mark)
    return found or (Mark("", sys.maxsize) if has_our_disruption(pod) else None)


def has_our_disruption(pod: Pod) -> bool:
    return _message(pod, DISRUPTION).startswith(OUR_EVICTION)


def _message(pod: Pod, kind: str) -> str:
    return next(
        (x.message for x in pod.status.conditions if (x.type, x.status) == (kind, "True")), ""
    )


def _decoded(message: str, kind: type[T]) -> T | None:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(message, type=kind)
    return None
