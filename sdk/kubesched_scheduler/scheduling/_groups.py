"""Which pods belong to which group, and how far each group is from its minimum."""

from collections.abc import Container
from dataclasses import dataclass, field

from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.scheduling._jobs import GroupKey, Membership


@dataclass(slots=True)
class _Group:
    minimums: dict[str, int] = field(default_factory=dict)
    """What each member says that the minimum is, by UID."""
    succeeded: set[str] = field(default_factory=set)
    gone: int = 0
    """How many members succeeded and have left the cluster."""


class Groups:
    """`leaving` has the UIDs of the pods that are terminating, which no longer count."""

    def __init__(self, cluster: Cluster, leaving: Container[str]) -> None:
        self.changed: dict[GroupKey, None] = {}
        """The groups whose jobs must be made again. The backlog clears it."""
        self.unknown: dict[str, str] = {}
        """Why the `group` hook failed for a pod that has a node, by UID."""
        self._cluster, self._leaving = cluster, leaving
        self._key_of: dict[str, GroupKey] = {}
        self._groups: dict[GroupKey, _Group] = {}

    def key_of(self, uid: str) -> GroupKey | None:
        return self._key_of.get(uid)

    def join(self, uid: str, membership: Membership | None) -> None:
        if membership is None or membership.key != self.key_of(uid):
            self.forget(uid)
        if membership:
            key = self._key_of[uid] = membership.key
            group = self._groups.setdefault(key, _Group())
            if group.minimums.get(uid) != membership.minimum:
                group.minimums[uid] = membership.minimum
                self.changed[key] = None

    def touch(self, uid: str) -> None:
        """Note that a pod has got a node, lost one, or begun to leave."""
        if key := self.key_of(uid):
            self.changed[key] = None

    def succeed(self, uid: str) -> None:
        if key := self.key_of(uid):
            self._groups[key].succeeded.add(uid)
            self.changed[key] = None

    def forget(self, uid: str, *, succeeded: bool = False) -> None:
        """Drop a member. A member that `succeeded` counts for as long as the group has others."""
        self.unknown.pop(uid, None)
        if key := self._key_of.pop(uid, None):
            group = self._groups[key]
            group.gone += succeeded
            group.succeeded.discard(uid)
            del group.minimums[uid]
            self.changed[key] = None
            if not group.minimums:
                del self._groups[key]

    def members(self, key: GroupKey) -> list[str]:
        return list(self._groups[key].minimums) if key in self._groups else []

    def all_members(self) -> list[str]:
        return list(self._key_of)

    def minimums(self, key: GroupKey) -> list[int]:
        """Return each minimum that a member states, in order. The largest is the one that holds."""
        return sorted(set(self._groups[key].minimums.values()))

    def running(self, key: GroupKey) -> list[ApiObject]:
        pods, leaving = self._cluster.pods, self._leaving
        return [pods[uid] for uid in self.members(key) if uid in pods and uid not in leaving]

    def standing(self, key: GroupKey) -> int:
        """Return how many members count towards the minimum."""
        group = self._groups[key]
        return len(self.running(key)) + len(group.succeeded) + group.gone

    def spare(self, key: GroupKey) -> int:
        """Return by how many members the group is over its minimum. Negative if it is under."""
        return self.standing(key) - self.minimums(key)[-1]

    def broken_by(self, victims: list[str]) -> GroupKey | None:
        """Return a group that these evictions would leave running below its minimum."""
        for key in dict.fromkeys(filter(None, map(self.key_of, victims))):
            running = {pod.uid for pod in self.running(key)}
            lost = len(running.intersection(victims))
            if max(self.spare(key), 0) < lost < len(running):
                return key
        return None
