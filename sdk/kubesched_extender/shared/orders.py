"""What the planner, in the plugin's process, asks the server to do to the cluster."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from kubesched import Pod
from kubesched_extender.shared.protocol import PodHeader
from kubesched_scheduler.cluster import ApiObject, Nomination

PROMISED = "kubesched.io/RoomKept"
"""A pod condition. The scheduler clears `nominatedNodeName` at will, so a restart reads this."""
_PROMISE = "room is kept on node {}, from pods of priority {} or lower"
EVICTED = "DisruptionTarget", "PreemptionByScheduler"
"""The type and the reason of a victim's condition, as the stock scheduler writes them."""
OUR_EVICTION = "kubesched: preempted by "
"""How the message of that condition begins."""


class Claim(NamedTuple):
    """Room that is kept for a pod on a node. With no node, the pod's room is kept no longer."""

    pod: PodHeader
    node: str = ""
    priority: int = 0

    @classmethod
    def of(cls, nomination: Nomination) -> Self:
        return cls(header(nomination.pod), nomination.node, nomination.priority)

    @property
    def message(self) -> str:
        return _PROMISE.format(self.node, self.priority)


class Victim(NamedTuple):
    pod: PodHeader
    node: str
    preemptor: PodHeader | None
    """None for the rest of a group whose eviction an earlier server began."""
    why: str


class Preemption(NamedTuple):
    """Write the claims, and only then evict."""

    claims: list[Claim]
    victims: list[Victim]
    dry_run: bool = False


class Wake(NamedTuple):
    """Have the scheduler try a pod now."""

    pod: PodHeader
    nominate: str | None = None
    """The node for the scheduler to try first. An empty name clears an earlier one."""


class QueueState(NamedTuple):
    pods: int
    oldest: float
    """When its oldest pod was created, in Unix time."""


class Planned(NamedTuple):
    """How far the planner has come."""

    busy: bool
    """Whether more jobs are ready to be tried."""
    outstanding: int
    """How many things it will do by itself, with no further change to the cluster."""
    promised: int
    queues: dict[str, QueueState] | None
    """By the name of each strict queue, and "" for all other pods. None if not counted anew."""


@dataclass
class Orders:
    preemptions: list[Preemption] = field(default_factory=list)
    wakes: list[Wake] = field(default_factory=list)
    ungate: list[PodHeader] = field(default_factory=list)
    """The pods from which to remove our scheduling gate."""
    faulty: list[str] = field(default_factory=list)
    """The addresses of pods for which a hook ran away."""


def header(pod: ApiObject) -> PodHeader:
    return PodHeader(pod.namespace, pod.name, pod.uid)


def written_claim(pod: Pod) -> tuple[str, int] | None:
    """Return the node and the priority of the claim that a server has written to a pod."""
    for condition in pod.status.conditions:
        if (condition.type, condition.status) == (PROMISED, "True") and (
            found := re.fullmatch(_PROMISE.format(r"(\S+)", r"(-?\d{1,10})"), condition.message)
        ):
            return found[1], int(found[2])
    return None
