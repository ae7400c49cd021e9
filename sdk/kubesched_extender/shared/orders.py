"""What the planner, in the plugin's process, asks the server to do to the cluster."""

from dataclasses import dataclass, field
from typing import NamedTuple

from kubesched_extender.shared.conditions import KeptRoom, Mark
from kubesched_extender.shared.protocol import PodHeader
from kubesched_scheduler.cluster import ApiObject


class Room(NamedTuple):
    pod: PodHeader
    kept: KeptRoom | None = None
    """None if room is kept for the pod no longer."""


class Victim(NamedTuple):
    pod: PodHeader
    node: str
    why: str
    preemptor: PodHeader | None = None
    mark: Mark | None = None
    """With no preemptor, the victim has been marked before, with the rest of its group."""


class Preemption(NamedTuple):
    """Write the rooms, and only then evict."""

    rooms: list[Room]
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


class AccountState(NamedTuple):
    pods: int
    oldest: float
    usage: dict[str, float]
    """By resource, in units times seconds. Empty without `usage_half_life`."""


class Planned(NamedTuple):
    """How far the planner has come."""

    busy: bool
    """Whether more jobs are ready to be tried."""
    outstanding: int
    """How many things it will do by itself, with no further change to the cluster."""
    promised: int
    missed_wakeups: int
    queues: dict[str, QueueState] | None
    """By the name of each strict queue, and "" for all other pods. None if not counted anew."""
    broken_groups: dict[tuple[str, str], int] | None = None
    """How many members each running group lacks, by its namespace and name. Likewise."""
    accounts: dict[str, AccountState] | None = None
    """The waiting pods and the usage of each account. Likewise."""


@dataclass
class Orders:
    preemptions: list[Preemption] = field(default_factory=list)
    wakes: list[Wake] = field(default_factory=list)
    ungate: list[PodHeader] = field(default_factory=list)
    """The pods from which to remove our scheduling gate."""
    unmark: list[tuple[PodHeader, bool]] = field(default_factory=list)
    """The pods that are not to be evicted after all, and whether `DisruptionTarget` is ours."""
    explanations: list[tuple[PodHeader, list[dict[str, str]]]] = field(default_factory=list)
    """Changes to the conditions of each pod: of that version, if its header has one."""
    faulty: list[str] = field(default_factory=list)
    """The addresses of pods for which a hook ran away."""


def header(pod: ApiObject) -> PodHeader:
    return PodHeader(pod.namespace, pod.name, pod.uid)
