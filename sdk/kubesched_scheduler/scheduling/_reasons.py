"""Says in words what a pod waits for."""

from kubesched_scheduler.scheduling._groups import Groups
from kubesched_scheduler.scheduling._pods import WAITING, Record
from kubesched_scheduler.scheduling._queue import Job, Queue


def reason(record: Record, groups: Groups, queue: Queue) -> str:
    job, key = record.job, record.group
    if record.answers.gate:
        return record.answers.gate.reason or "the plugin keeps it out of the queue"
    if job is None and key:
        admitted, minimums = len(groups.admitted(key)), groups.minimums(key)
        text = (
            f'group "{key[1]}": {groups.standing(key) + admitted} of {minimums[-1]} members exist'
        )
        if held := len(groups.members(key, WAITING)) - admitted:
            text += f" and may start; pre_enqueue holds back {held} more"
        return text + (f"; {disagreement(minimums)}" if minimums[1:] else "")
    if job and (head := queue.blocker(job)):
        return f"behind {head.name} in queue {job.strict}"
    if not (job and (found := queue.class_of(job))):
        return "waiting for its turn"
    why, member, fit, _ = found.failure
    if job.group is None or not (fit or member is not None):
        return why
    rest = why if member is None else f"{fit} fit; for {job.members[member].pod.name}, {why}"
    return f'group "{job.name}" needs nodes for {job.need} members, and {rest}'


def kept_room(job: Job) -> str:
    nodes = [each.room.node for each in job.members if each.room]
    return f"waiting for pods to leave {listed(nodes)}, where room is kept"


def listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")


def disagreement(minimums: list[int]) -> str:
    stated = " and ".join(map(str, minimums))
    return f"its members disagree on the minimum ({stated}), so the largest holds"
