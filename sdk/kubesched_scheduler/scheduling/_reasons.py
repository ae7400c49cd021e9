"""Says in words what a pod waits for."""

from collections.abc import Collection, Iterable

from kubesched_scheduler.scheduling._attempt import Attempt
from kubesched_scheduler.scheduling._groups import Groups
from kubesched_scheduler.scheduling._pods import WAITING, Record
from kubesched_scheduler.scheduling._queue import Failure, Job, Queue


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
    why, lack, member, *_ = found.failure
    if not (job.group and lack):
        return why
    about = "" if member is None else f"; for {job.members[member].pod.name}, {why}"
    return f'group "{job.name}" needs nodes for {job.need} members{lack}{about}'


def failure(attempt: Attempt, avoided: Collection[str], limited: bool) -> Failure:
    job, failed = attempt.job, attempt.failed[-1]
    why = failed.status.reason
    if attempt.domain and not job.group:
        why = f"its group runs within {attempt.domain}, where {why}"
    notes = [attempt.obstacle] * bool(attempt.obstacle)
    notes += [f"the pods of {attempt.foreign} are not evicted"] * bool(attempt.foreign)
    notes += [f"the scheduler refused {listed(avoided)}, which is avoided for now"] * bool(avoided)
    notes += ["its evictions wait for the rate limit"] * limited
    if notes:
        why = "; ".join([why.removesuffix("."), *notes] if failed.refused else notes)
    member = [each.pod.uid for each in job.members].index(failed.pod.uid)
    by_stock = not (notes or failed.failures or job.reads or job.ruled_out[1])
    return Failure(why, _lack(attempt), member, by_stock)


def _lack(attempt: Attempt) -> str:
    """Say how far a group falls short."""
    fit, where = len(attempt.placed), attempt.domain
    gave_up = ", in the best arrangement found before the search gave up" * attempt.gave_up
    if where:
        return f" within one {listed(attempt.within)}, and {fit} fit in the best, {where}{gave_up}"
    return f", and {fit} fit{gave_up}"


def warnings(attempt: Attempt, groups: Groups, nodes: Collection[str]) -> dict[str, None]:
    """Return what is wrong with the way in which a group's members describe it."""
    first, found = attempt.job.members[0], []
    if not (group := first.answers.group):
        return {}
    if attempt.job.group and (minimums := groups.minimums(group.key))[1:]:
        found.append(disagreement(minimums))
    if (
        attempt.within
        and (labels := sorted({x.within or "none" for x in groups.stated(group.key)}))[1:]
    ):
        found.append(f"its members disagree on `within` ({listed(labels)}), so all of them hold")
    for label in (*attempt.within, *group.near):
        if not any(map(attempt.stock.label_values((label,)).__getitem__, nodes)):
            found.append(f"no node has the label {label}")
    if group.restart_after is not None and not first.ours.having("evictable"):
        found.append("restart_after has no effect unless the plugin is a PreemptionPlugin")
    return dict.fromkeys(f'group "{group.key[1]}": {text}' for text in found)


def kept_room(job: Job) -> str:
    nodes = [each.room.node for each in job.members if each.room]
    if not nodes:
        return "waiting for its group to leave, and to start again"
    return f"waiting for pods to leave {listed(nodes)}, where room is kept"


def listed(names: Iterable[str]) -> str:
    each = list(dict.fromkeys(names))
    return ", ".join(each[:3]) + (f" and {len(each) - 3} more" if each[3:] else "")


def disagreement(minimums: list[int]) -> str:
    stated = " and ".join(map(str, minimums))
    return f"its members disagree on the minimum ({stated}), so the largest holds"
