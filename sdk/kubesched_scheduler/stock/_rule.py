"""What each of the stock rules can do, and what it may read."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from kubesched_host.records import UNRESOLVABLE, UNSCHEDULABLE, Verdict
from kubesched_scheduler.cluster import Store
from kubesched_scheduler.stock._census import census_of
from kubesched_scheduler.stock._memos import Memos
from kubesched_scheduler.stock._objects import Objects
from kubesched_scheduler.stock._settings import Settings
from kubesched_scheduler.stock._template import Candidate
from kubesched_scheduler.stock._verdicts import PodVerdict
from kubesched_scheduler.stock._version import Version

Check = Callable[[str], Verdict | None]
"""Takes a node's name, and returns the node's refusal if it has one."""
Scores = dict[str, int]

FILTERING = ("preFilter", "filter")
SCORING = ("preScore", "score")


class Facts(NamedTuple):
    """What a profile needs to know of a plugin, in one version of Kubernetes."""

    points: tuple[str, ...]
    """The extension points that it implements."""
    weight: int = 1
    enabled: bool = True
    """Whether the default profile has it."""
    prepared: tuple[str, ...] = ()
    """Of "filter" and "score", those where it fails unless it has run at the point before."""


class Rule:
    """One of kube-scheduler's plugins. Its class has the plugin's name.

    A rule overrides only the methods that it needs. It keeps nothing about a pod between calls.
    """

    about_volumes = False
    """Whether the rule passes every pod that has no claim and no attached disk."""
    node_local = False
    """Whether the rule's refusal of a node lasts until that node, or a pod on it, changes."""

    @staticmethod
    def facts(version: Version) -> Facts | None:
        """Return None for a version that lacks the plugin."""
        raise NotImplementedError

    def __init__(self, cluster: Store, settings: Settings, memos: Memos, objects: Objects):
        self.name = type(self).__name__
        self.cluster, self.census = cluster, census_of(cluster)
        self.settings, self.memos, self.objects = settings, memos, objects
        self.version = settings.version

    def pre_filter(self, pod: Candidate) -> PodVerdict | set[str] | None:
        """Return a refusal of the pod, or the only nodes that it may have."""
        return None

    def checks(self, pod: Candidate) -> Iterable[Check]:
        """Return what a node must pass, in order. They hold until the store next changes."""
        return ()

    def scores(self, pod: Candidate, names: Sequence[str]) -> Scores | None:
        """Return each node's score from 0 to 100, or None if the plugin skips this pod."""
        return None

    def slots(self, pod: Candidate, names: Sequence[str], empty: bool) -> dict[str, int] | None:
        """Return how many such pods each node could take at most: now, or if it were `empty`."""
        return None

    def undecided(self, pod: Candidate) -> Iterable[str]:
        """Return what the real plugin would check for this pod, and this rule cannot."""
        return ()

    def unschedulable(self, reason: str) -> Verdict:
        """Return a refusal that evicting pods might lift."""
        return Verdict(UNSCHEDULABLE, reason, self.name)

    def unresolvable(self, reason: str) -> Verdict:
        """Return a refusal that no eviction would lift."""
        return Verdict(UNRESOLVABLE, reason, self.name)

    def refuse_pod(self, reason: str) -> PodVerdict:
        return PodVerdict(UNRESOLVABLE, reason, self.name)


def refusing_all(verdict: Verdict) -> Check:
    return lambda _: verdict


def read_all(results: dict[str, int], names: Sequence[str]) -> Scores:
    """Return a memo's results for these nodes, as a new dict."""
    return dict(zip(names, map(results.__getitem__, names), strict=True))
