"""What the server may ask of the plugin's process, and the types of the answers.

A stage is the part of a pod's scheduling cycle that one of the scheduler's requests asks for. Pods
are passed as the JSON that the scheduler sent. Any stage may raise `RequestFailed`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from kubesched_extender.shared.orders import Orders, Planned
from kubesched_extender.shared.protocol import Answer, Verb
from kubesched_host.records import Event, Verdict
from kubesched_scheduler.cluster import ApiObject


class Filtered(NamedTuple):
    feasible: list[str]
    refused: dict[str, Verdict]
    promised: bool = False
    """Whether the pod already holds its room on the one feasible node."""


class Found(NamedTuple):
    node: str = ""
    """A node outside the sample that passes the plugin's filter and the stock filters."""
    worth_retrying: bool = False
    """Whether another sample could help the pod, if only by preemption."""


class Wait(NamedTuple):
    seconds: float
    expired: str
    """The reason to give if they pass."""


class Ready(NamedTuple):
    pod: ApiObject | None
    """As the store counts it."""
    annotations: dict[str, str]


@dataclass
class News:
    """What a stage did beside its answer."""

    events: list[Event] = field(default_factory=list)
    allowed: list[str] = field(default_factory=list)
    """The UIDs of pods that waited at /bind, and may now go on."""
    rejected: dict[str, str] = field(default_factory=dict)
    """Why each of these pods may not, by UID. They have been unreserved."""
    retry_at: dict[str, float] = field(default_factory=dict)
    """By UID, the Unix time at which a pod that was refused is to be tried again."""
    orders: Orders | None = None


class Stages(Protocol):
    """`plugin_process.stages.PluginStages` implements these methods."""

    def nothing(self) -> None:
        """Run no hook. The job still delivers the cluster's changes, and returns `News`."""

    def warm(self) -> bool:
        """Fill some of the caches that a request would have to. Return whether all are full."""

    def filter(self, pod: bytes, names: Sequence[str]) -> Filtered:
        """Start the pod's cycle, and run PreFilter and Filter over these nodes."""

    def choose(self, pod: bytes, names: Sequence[str]) -> Filtered:
        """Filter, and pass only one node, which has the plugin's best score."""

    def search(self, uid: str, tried: Sequence[str]) -> Found:
        """Filter the nodes that the pod's last `filter` was not given, until one fits."""

    def score(self, verb: Verb, uid: str, pod: bytes, listed: bytes) -> Answer:
        """Score the nodes of a JSON list, and return the encoded answer for the scheduler."""

    def preempt(self, pod: bytes, victims: Mapping[str, Sequence[str]]) -> list[str]:
        """Return the nodes that pass without their victims, which are given by UID."""

    def reserve(self, uid: str, pod: bytes, node: str, allowed: bool = False) -> Wait | None:
        """Run Reserve and Permit. `allowed` says that the pod has already done its waiting."""

    def reserve_to_bind(self, uid: str, pod: bytes, node: str) -> Wait | Ready:
        """Run `reserve`, and then `pre_bind` unless the pod waits."""

    def assume(self, pod: ApiObject) -> None:
        """Count a pod on its node until the watch shows it there."""

    def expire(self, uid: str) -> None:
        """Reject a pod that waits at Permit, unless it has just been allowed."""

    def pre_bind(self, uid: str) -> Ready:
        """Run PreBind for a reserved pod."""

    def post_bind(self, uid: str) -> None:
        """Run PostBind, and end the pod's reservation."""

    def unreserve(self, uid: str) -> None:
        """Run Unreserve, and end the pod's reservation."""


class PlannerStages(Protocol):
    """What the server may also ask if the plugin has a queue hook, or preempts."""

    def plan(self, refreshes: int, quarantined: Collection[str]) -> Planned:
        """Plan for a moment. `quarantined` are the addresses of pods for which a hook ran away."""

    def adopt(self, scheduler_names: Collection[str]) -> None:
        """Hear whose pods to plan for, since no request may have told this process."""

    def recall(self, doomed: Collection[str], quarantined: Collection[str]) -> None:
        """Tell a new process the UIDs of the pods that the server is evicting."""

    def dump_usage(self) -> bytes:
        """Return the usage history as JSON."""

    def load_usage(self, data: bytes) -> str:
        """Replace the usage history. Return what is wrong with the data, if it starts afresh."""

    def spare(self, victims: Collection[str], preemptors: Collection[str], reason: str) -> None:
        """Hear that these pods could not be evicted. Both lists hold UIDs."""
