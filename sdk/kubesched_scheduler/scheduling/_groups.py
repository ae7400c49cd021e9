"""What each group asks for, and how far it is from its minimum.

A group has *runs*. A run starts whole, and lasts while a member is running. Which successes belong
to the present run is worked out from the pods alone, so a restart of the server changes nothing.
"""

import math
from collections import deque
from collections.abc import Collection, Container

from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.scheduling._asking import GroupKey, Membership
from kubesched_scheduler.scheduling._pods import STAYING, WAITING, Pods, Record, State

_LIVE = WAITING | STAYING


class Groups:
    def __init__(self, pods: Pods) -> None:
        self.below_minimum: dict[GroupKey, int] = {}
        """How many members each running group lacks, if any."""
        self.pods = pods
        self._deleted: dict[GroupKey, deque[ApiObject]] = {}
        """Members that succeeded and are gone. They count for as long as their group has others."""

    def note_deletion(self, pod: ApiObject, group: Membership, succeeded: bool) -> None:
        if group.key not in self.pods.members:
            self._deleted.pop(group.key, None)
        elif succeeded:
            self._deleted.setdefault(group.key, deque(maxlen=group.minimum)).append(pod)

    def key_of(self, uid: str) -> GroupKey | None:
        record = self.pods.records.get(uid)
        return record.group if record else None

    def members(self, key: GroupKey, states: Container[State]) -> list[Record]:
        return [x for x in self.pods.members.get(key, {}).values() if x.state in states]

    def admitted(self, key: GroupKey) -> list[Record]:
        """Return the pending members that `pre_enqueue` lets start."""
        return [each for each in self.members(key, WAITING) if not each.answers.gate]

    def stated(self, key: GroupKey) -> list[Membership]:
        """Return what the members of the present run say about the group."""
        members = self.members(key, _LIVE) or self.pods.members.get(key, {}).values()
        return [each.answers.group for each in members if each.answers.group]

    def minimums(self, key: GroupKey) -> list[int]:
        """Return each minimum that a member states, in order. The largest is the one that holds."""
        return sorted({each.minimum for each in self.stated(key)})

    def standing(self, key: GroupKey) -> int:
        """Return how many members count towards the minimum."""
        return len(self.members(key, STAYING)) + self._successes(key)

    def lacking(self, key: GroupKey) -> int:
        return self.minimums(key)[-1] - self.standing(key) if key in self.pods.members else 0

    def is_running(self, key: GroupKey) -> bool:
        return any(x.state is State.RUNNING for x in self.pods.members.get(key, {}).values())

    def is_forming(self, key: GroupKey) -> bool:
        """Return whether the members that start a run hold room, and none is bound yet."""
        return bool(self.members(key, [State.STARTING])) and not self.is_running(key)

    def spare(self, key: GroupKey, gone: Container[str] = ()) -> int:
        """Return how many more members the group can lose, once those that are `gone` have left."""
        lost = sum(x.pod.uid in gone or is_extra(x) for x in self.members(key, STAYING))
        return -self.lacking(key) - lost

    def broken_by(self, victims: Collection[str]) -> GroupKey | None:
        """Return a group that these evictions would leave running below its minimum."""
        for key in dict.fromkeys(filter(None, map(self.key_of, victims))):
            staying = self.members(key, STAYING)
            lost = [each for each in staying if each.pod.uid in victims]
            if max(self.spare(key), 0) < sum(not is_extra(x) for x in lost) and lost != staying:
                return key
        return None

    def _successes(self, key: GroupKey) -> int:
        """Count the members of the present run that have succeeded.

        A member that started after a live member was created is one of them. So is an earlier
        member with a live member's controller, unless enough have succeeded for a whole run.
        """
        done = [*(x.pod for x in self.members(key, [State.SUCCEEDED])), *self._deleted.get(key, ())]
        if not (done and (live := self.members(key, _LIVE))):
            return len(done)
        oldest = min(_times(each.pod)[0] or math.inf for each in live)
        earlier = [pod for pod in done if max(_times(pod)) <= oldest]
        owners, minimum = {_controller(each.pod) for each in live}, self.minimums(key)[-1]
        related = sum(_controller(pod) in owners for pod in earlier)
        # A Job may have fewer completions left than a whole run needs.
        is_over = related >= minimum and ("" in owners or len(live) >= minimum)
        return len(done) - len(earlier) + (0 if is_over else related)


def is_extra(member: Record) -> bool:
    """Return whether a member is starting beyond the minimum. Its start may yet fail."""
    return member.state is State.STARTING and not member.essential


def _times(pod: ApiObject) -> list[float]:
    """Return when a pod was created and when it started, each as 0 if that is not known."""
    times = pod.view.metadata.creation_timestamp, pod.view.status.start_time
    return [each.timestamp() if each else 0 for each in times]


def _controller(pod: ApiObject) -> str:
    return next((x.uid or x.name for x in pod.view.metadata.owner_references if x.controller), "")
