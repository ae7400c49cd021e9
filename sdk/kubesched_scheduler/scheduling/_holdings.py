"""What each pod holds, for whose account, since when and until when at the latest."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.manifests import claimed_devices, quota_name
from kubesched_scheduler.scheduling._pods import Pods, State, started
from kubesched_scheduler.scheduling._usage import Ledger
from kubesched_scheduler.stock import NEWEST, template_of


class Holding(NamedTuple):
    node: str
    amounts: Mapping[str, int]
    since: float
    end: float = math.inf
    account: str | None = None
    """None until the pod is bound, and for the pod of another scheduler."""


Move = tuple[str, Holding | None, Holding | None]
"""A pod's UID, what it held, and what it holds now."""


class Holdings(dict[str, Holding]):
    """By UID. A pod that is only nominated holds nothing on its node."""

    def __init__(
        self, cluster: Store, pods: Pods, ledger: Ledger | None, serves: Callable[[str], bool]
    ) -> None:
        self._cluster, self._pods, self._ledger, self._serves = cluster, pods, ledger, serves

    def follow(self, uids: Iterable[str], now: float) -> list[Move]:
        """Bring these pods and the ledger up to date, and return what has changed."""
        changed = []
        for uid in uids:
            old = self.pop(uid, None)
            if new := self._of(uid, old.since if old and old.amounts else now):
                self[uid] = new
            if old != new:
                changed.append((uid, old, new))
                counted = old and old.account is not None
                self._count(old, -1, now)
                self._count(new, 1, new.since if new and not counted else now)
        return changed

    def recount(self) -> None:
        """Tell a ledger that has started again what is held."""
        for each in self.values():
            self._count(each, 1, each.since)

    def _count(self, holding: Holding | None, sign: int, since: float) -> None:
        if self._ledger and holding and holding.account is not None:
            self._ledger.hold(holding.account, holding.amounts, sign, since)

    def _of(self, uid: str, seen: float) -> Holding | None:
        cluster, record = self._cluster, self._pods.records.get(uid)
        if not (record and (pod := cluster.pods.get(uid))):
            room = cluster.nominations.get(uid)
            return room and Holding(room.node, {}, seen)
        bound = record.state is not State.STARTING and not cluster.is_assumed(uid)
        start = _start(pod) if bound else math.inf
        # A timestamp has whole seconds.
        since = start if 1 <= abs(start - seen) < math.inf else seen
        end = since + record.answers.limit
        if deletion := pod.view.metadata.deletion_timestamp:
            end = min(end, deletion.timestamp())
        account = record.account if bound and self._serves(record.scheduler) else None
        return Holding(cluster.node_of(uid), held_by(cluster, pod), since, end, account)


def held_by(cluster: Store, pod: ApiObject) -> dict[str, int]:
    """Return a pod's requests and devices. CPU is in millicores."""
    devices = {quota_name(name): x for name, x in claimed_devices(cluster, pod).items()}
    return {**template_of(pod).needs.when_placed(NEWEST), **devices, "pods": 1}


def _start(pod: ApiObject) -> float:
    """Return when a pod started, or else when it was bound, or else infinity."""
    if (start := started(pod)) < math.inf:
        return start
    bound = (
        x for x in pod.view.status.conditions if (x.type, x.status) == ("PodScheduled", "True")
    )
    return next(
        (x.last_transition_time.timestamp() for x in bound if x.last_transition_time), start
    )
