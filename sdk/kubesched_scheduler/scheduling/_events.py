"""What the scheduler is told, and what it asks its executor to do in return."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from kubesched_scheduler.cluster import ApiObject, Nomination
from kubesched_scheduler.cycle import Cycle, Eviction

# Events about the cluster


class Put(NamedTuple):
    """An object has been created or updated."""

    new: ApiObject
    listed: bool = False
    """Whether it comes from a list, which gives pods by name and not as they were created."""


class Delete(NamedTuple):
    old: ApiObject
    succeeded: bool = False


class Adopt(NamedTuple):
    """Pods with this `schedulerName` are ours."""

    scheduler_name: str


class Refresh(NamedTuple):
    """The plugin's answers may have changed: all of them, or `only_failures`."""

    only_failures: bool = False


class Quarantine(NamedTuple):
    """From now on, no hook is told of the pods with these addresses."""

    addresses: Collection[str]


class Recount(NamedTuple):
    """The ledger of usage has been loaded, and knows nothing of what pods hold."""


# Events that give the scheduler time to work


class CatchUp(NamedTuple):
    """Bring the queue up to date, and try no job."""


class Step(NamedTuple):
    """Catch up, and try the first active job."""


class Retry(NamedTuple):
    """Try a waiting pod that no change has woken. With no UID, the one untried for longest."""

    uid: str = ""


# Events that report on effects, and on what a real scheduler has done by itself


class Reserved(NamedTuple):
    """The real scheduler has brought a pod to /bind, where it now holds its room."""

    pod: ApiObject


class Bound(NamedTuple):
    uid: str


class Failed(NamedTuple):
    """These pods have given up the room with which they were starting."""

    uids: Collection[str]
    reason: str
    back_off: bool = True
    refused: Mapping[str, str] = {}
    """The node that the real scheduler would not offer, by UID."""


class Offered(NamedTuple):
    """The real scheduler's filters have passed these nodes for a pod that we then refused."""

    uid: str
    nodes: Collection[str]


class RoomKept(NamedTuple):
    """Another server has kept room for a pod, or with no node, has stopped keeping it."""

    nomination: Nomination


class Evicted(NamedTuple):
    """These pods are being evicted, under a plan that this scheduler did not make."""

    uids: Collection[str]


class Spared(NamedTuple):
    victims: Collection[str]
    preemptors: Collection[str]
    reason: str


class Stuck(NamedTuple):
    """A terminating pod has overstayed its grace period by so long that it may never go."""

    uid: str


Event = (
    (Put | Delete | Adopt | Refresh | Quarantine | Recount)
    | (CatchUp | Step | Retry)
    | (Reserved | Bound | Failed | Offered | RoomKept | Evicted | Spared | Stuck)
)

# Effects


class Start(NamedTuple):
    """Bind these pods, all or none. They hold their room until `Bound`, `Put` or `Failed`."""

    cycles: Sequence[Cycle]


class Stop(NamedTuple):
    """Undo the start that this pod is part of, unless that is too late."""

    uid: str
    reason: str


class Evict(NamedTuple):
    """Keep room for a job's pods, and evict the victims. A victim that is starting is stopped."""

    nominations: list[Nomination]
    evictions: list[Eviction]
    """Empty if the pods that are already leaving make enough room."""
    why: str
    """Why the nodes were chosen."""
    dry_run: bool = False
    stand_ins: Sequence[Nomination] = ()
    """For a group that is to start again: the room of the members that do not exist yet."""


class Release(NamedTuple):
    """Room is no longer kept for this pod."""

    pod: ApiObject


class Delegate(NamedTuple):
    """The real scheduler is to place this pod."""

    pod: ApiObject


class Report(NamedTuple):
    """A cycle has ended without a node."""

    cycle: Cycle


Effect = Start | Stop | Evict | Release | Delegate | Report
