"""How far each group is from its minimum."""

from collections import Counter
from collections.abc import Collection, Container

from kubesched_scheduler.scheduling._asking import GroupKey
from kubesched_scheduler.scheduling._pods import STAYING, WAITING, Pods, Record, State


class Groups:
    def __init__(self, pods: Pods) -> None:
        self._deleted_successes: Counter[GroupKey] = Counter()
        """Members that succeeded and are gone. They count for as long as their group has others."""
        self._pods = pods

    def note_deletion(self, key: GroupKey, succeeded: bool) -> None:
        self._deleted_successes[key] += succeeded
        if key not in self._pods.members:
            del self._deleted_successes[key]

    def key_of(self, uid: str) -> GroupKey | None:
        record = self._pods.records.get(uid)
        return record.group if record else None

    def members(self, key: GroupKey, states: Container[State]) -> list[Record]:
        return [x for x in self._pods.members.get(key, {}).values() if x.state in states]

    def admitted(self, key: GroupKey) -> list[Record]:
        """Return the pending members that `pre_enqueue` lets start."""
        return [each for each in self.members(key, WAITING) if not each.answers.gate]

    def minimums(self, key: GroupKey) -> list[int]:
        """Return each minimum that a member states, in order. The largest is the one that holds."""
        stated = (each.answers.group for each in self._pods.members[key].values())
        return sorted({each.minimum for each in stated if each})

    def standing(self, key: GroupKey) -> int:
        """Return how many members count towards the minimum."""
        return len(self.members(key, _COUNTED)) + self._deleted_successes[key]

    def lacking(self, key: GroupKey) -> int:
        return self.minimums(key)[-1] - self.standing(key) if key in self._pods.members else 0

    def is_forming(self, key: GroupKey) -> bool:
        """Return whether the members that the group needs hold room, and are not yet bound."""
        return any(each.essential and each.group == key for each in self._pods.starting.values())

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


_COUNTED = STAYING | {State.SUCCEEDED}


def is_extra(member: Record) -> bool:
    """Return whether a member is starting beyond the minimum. Its start may yet fail."""
    return member.state is State.STARTING and not member.essential
