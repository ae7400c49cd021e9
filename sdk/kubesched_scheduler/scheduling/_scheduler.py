"""The scheduler: `handle` takes one event, and returns the effects that follow from it.

It does no I/O and reads no clock. Read from the top, this file follows one pod: `_follow` gives the
pod a record, `_catch_up` asks the queue's hooks and files the pod as a job, and `_try` ends in the
effect `Start`, in `Evict`, or with the job parked.

No code path reports a wake-up. `_catch_up` reads them all from the store's journal.
"""

import math
from collections.abc import Collection, Iterable
from itertools import count

from kubesched import Pod
from kubesched_host.records import UNSCHEDULABLE, Verdict
from kubesched_scheduler.cluster import ApiObject, Cluster
from kubesched_scheduler.cycle import Profile
from kubesched_scheduler.plugins import MEMBERS
from kubesched_scheduler.scheduling import _events as events
from kubesched_scheduler.scheduling import _hints, _reasons
from kubesched_scheduler.scheduling._asking import (
    FAILURE,
    QUARANTINED,
    QUEUE_HOOKS,
    Answers,
    GroupKey,
    Membership,
    Rank,
    ask,
)
from kubesched_scheduler.scheduling._attempt import Attempt
from kubesched_scheduler.scheduling._changes import is_same, read_changes
from kubesched_scheduler.scheduling._groups import Groups
from kubesched_scheduler.scheduling._options import (
    Options,
    Profiles,
    is_unschedulable,
    reason_to_skip,
)
from kubesched_scheduler.scheduling._placement import MakeCycle, Nodes, Placement
from kubesched_scheduler.scheduling._pods import (
    DEPARTING,
    STAYING,
    WAITING,
    BackOff,
    Pods,
    Record,
    State,
)
from kubesched_scheduler.scheduling._preemption import Preemption
from kubesched_scheduler.scheduling._queue import Failure, Job, Queue
from kubesched_scheduler.scheduling._transaction import Transaction, chosen

RETRY_SECONDS = 300
"""`Retry` takes up a pod that has gone untried for this long, as kube-scheduler's flush does."""
BURST_SECONDS = 5
"""The rate limit lets this many seconds' worth of evictions go at once."""


class Scheduler:
    def __init__(
        self, profiles: Profiles, cluster: Cluster, options: Options, make_cycle: MakeCycle
    ) -> None:
        self.pods, self.queue = Pods(cluster), Queue()
        self.groups = Groups(self.pods)
        self.placement = Placement(cluster, self.groups, options, make_cycle)
        self.idle = True
        """Whether the last `Step` or `Retry` found no job to try."""
        self.missed_wakeups = 0
        """How many jobs only a `Retry` has helped. Each is a fault of a hint, or of the plugin."""
        self._cluster, self._profiles, self.options = cluster, profiles, options
        self._make_cycle = make_cycle
        self._preemption = Preemption(cluster, self.pods, self.groups, self.placement)
        every = list(profiles.values()) if isinstance(profiles, dict) else [profiles]
        self._plugins = [plugin for each in every for plugin in each.at("preFilter")]
        self._grouping = any(each.having("group") for each in every)
        self._has_steady_filter = any(each.filters and _hints.is_steady(each) for each in every)
        self._adopted: set[str] = set()
        self._quarantined: Collection[str] = ()
        self._now, self._arrivals = 0.0, count()
        self._effects: list[events.Effect] = []
        self._unasked: dict[str, Record] = {}
        self._outdated: set[str] = set()
        """The kinds that have changed since every running pod that reads them was last asked."""
        self._displaced: list[Record] = []
        """Pods whose kept room a higher pod may have taken. They are planned again first."""
        self._resting: list[Record] = []
        """Offline, pods whose start has failed. They stay back until the cluster next changes."""
        self._unwoken = False
        """Whether pods have arrived or started since the queue was last woken."""
        self._evict_from = -math.inf
        """When the rate limit next lets a plan evict."""
        cluster.journal()
        for pod in (
            cluster.objects("v1", "Pod").values() if options.preempt or self._grouping else ()
        ):
            if (pod := cluster.pods.get(pod.uid, pod)).view.spec.node_name:
                self._follow(pod)

    def handle(self, event: events.Event, now: float) -> list[events.Effect]:
        self._now = max(self._now, now)
        if self._resting and isinstance(event, events.Put | events.Delete | events.Bound):
            self._end_rest()
        match event:
            case events.Step():
                self._step()
            case events.Put(new, listed):
                self._put(new, listed)
            case events.Delete(old, succeeded):
                self._delete(old, succeeded)
            case events.Bound(uid):
                self._follow(self._cluster.pods[uid])
            case events.CatchUp():
                self._catch_up()
            case events.Retry(uid):
                self._retry(uid)
            case events.Failed(uids, reason, back_off, refused):
                for record in self.pods.each(uids):
                    self._take_back(record, reason, back_off, refused.get(record.pod.uid, ""))
            case events.Reserved(pod):
                for record in self.pods.each([pod.uid]):
                    if record.state in WAITING:
                        self._hold_room([record], essential=False)
            case events.Offered(uid, nodes):
                for record in filter(self.placement.is_unchecked, self._waiting([uid])):
                    if record.job and not set(nodes).issubset(record.offered):
                        self.queue.activate(record.job)
                    record.offered = nodes
            case events.RoomKept(nomination):
                if record := self.pods.records.get(nomination.pod.uid):
                    record.room = nomination if nomination.node else None
                    record.top_victim = nomination.priority if nomination.node else None
                    self._cluster.nominate(*nomination)
                    self._ask_again(record)
            case events.Evicted(uids):
                self._evict(uids)
            case events.Spared(victims, preemptors, reason):
                self._spare(victims, preemptors, reason)
            case events.Stuck(uid) if uid in self.pods.leaving:
                self.pods.move(self.pods.leaving[uid], State.STUCK)
                self.queue.wake(None)
            case events.Adopt(name) if name not in self._adopted:
                self._adopted.add(name)
                for record in [x for x in self.pods.records.values() if x.state is State.FOREIGN]:
                    self._follow(record.pod)
            case events.Refresh(only_failures):
                self._unasked |= self.pods.readers(FAILURE, waiting=True)
                self._unasked |= self.pods.readers(FAILURE, waiting=False)
                if not only_failures:
                    self._unasked |= self.pods.records if self._grouping else self.pods.waiting
                    self.queue.wake(None)
            case events.Quarantine(addresses):
                table = self._cluster.objects("v1", "Pod")
                changed = filter(None, map(table.get, set(addresses) ^ set(self._quarantined)))
                self._quarantined = addresses
                self._unasked |= {x.pod.uid: x for x in self.pods.each(x.uid for x in changed)}
        effects, self._effects = self._effects, []
        return effects

    def reason(self, uid: str) -> str:
        """Return why a pod waits, or an empty string if it is not in the queue."""
        record = self.pods.waiting.get(uid)
        return _reasons.reason(record, self.groups, self.queue) if record else ""

    def is_stale(self, uid: str) -> bool:
        """Return whether a pod's reason may be out of date. `Retry` brings it up to date."""
        record = self.pods.waiting.get(uid)
        found = record and not record.room and self.queue.class_of(record.job)
        return bool(found and found.stale and found.hint is not _hints.no_change)

    def serves(self, scheduler_name: str) -> bool:
        if isinstance(self._profiles, dict):
            return scheduler_name in self._profiles
        return not self.options.served or scheduler_name in self._adopted

    def profile_of(self, pod: Pod) -> Profile | None:
        profiles = self._profiles
        return profiles.get(pod.spec.scheduler_name) if isinstance(profiles, dict) else profiles

    # From an event to a record

    def _put(self, new: ApiObject, listed: bool) -> None:
        if not _is_pod(new):
            return self._cluster.put(new)
        old = self._cluster.objects("v1", "Pod").get(new.address)
        if old and old.uid != new.uid:
            self._delete(old, False)
        self._cluster.put(new)
        return self._follow(new, listed)

    def _delete(self, old: ApiObject, succeeded: bool) -> None:
        self._cluster.delete(old)
        if _is_pod(old) and (record := self.pods.records.get(old.uid)):
            group, succeeded = record.answers.group, succeeded or record.state is State.SUCCEEDED
            self._leave_queue(record, State.GONE, "it was deleted")
            if group:
                self.groups.note_deletion(record.pod, group, succeeded)

    def _follow(self, pod: ApiObject, listed: bool = False) -> None:
        """Bring a pod's record up to date with what the API server shows."""
        view, record = pod.view, self.pods.records.get(pod.uid)
        profile = self.profile_of(view)
        state = self._observe(pod, view, profile)
        if record is None:
            if state is not State.GONE:
                rank = self._arrival(view, listed)
                created = rank[0] if rank[1:] else self._now
                record = Record(pod, profile, view.spec.priority or 0, rank, created, self._now)
                self.pods.move(record, state)
                self._ask_again(record)
            return
        old, record.pod = record.pod, pod
        if state not in (State.NEW, State.FOREIGN):
            if record.state in WAITING or (self._grouping and not _has_same_metadata(old, pod)):
                self._ask_again(record)
            # A victim's deletion takes a moment to show, and a stuck pod is still terminating.
            if record.state not in DEPARTING or state not in (State.RUNNING, State.LEAVING):
                self._leave_queue(record, state, "it was deleted, or bound by another")
        elif record.state in WAITING or record.state is State.FOREIGN:
            if record.room and record not in self._displaced:
                self._cluster.nominate(pod, *record.room[1:])  # Whatever its status says.
            refused = record.state is State.DELEGATED and is_unschedulable(view)
            if refused or record.state is State.FOREIGN or not is_same(old, pod):
                self.pods.move(record, state)
                self._ask_again(record)
        elif record.state is not State.STARTING and not self._cluster.is_assumed(pod.uid):
            self.pods.move(record, State.GONE)  # A test has taken the pod off its node.
            self._follow(pod)

    def _arrival(self, pod: Pod, listed: bool) -> Rank:
        """The versions of listed pods tell their order. Those of watched pods would mislead."""
        if not self.options.served or pod.spec.node_name:
            return (next(self._arrivals),)
        created, version = pod.metadata.creation_timestamp, pod.metadata.resource_version
        place = int(version) if listed and version.isdecimal() else math.inf
        return created.timestamp() if created else self._now, place, next(self._arrivals)

    def _observe(self, pod: ApiObject, view: Pod, profile: Profile | None) -> State:
        if view.spec.node_name and pod.uid in self._cluster.pods:
            return State.LEAVING if view.metadata.deletion_timestamp else State.RUNNING
        if self._grouping and view.status.phase == "Succeeded":
            return State.SUCCEEDED
        if reason_to_skip(view, profile):
            return State.GONE
        return State.NEW if self.serves(view.spec.scheduler_name) else State.FOREIGN

    def _leave_queue(self, record: Record, state: State, why: str) -> None:
        if record.state is State.STARTING:
            self._effects.append(events.Stop(record.pod.uid, why))
        self.queue.remove(record.job)
        self._release(record)
        self.pods.move(record, state)
        record.back_off, record.offered = None, ()
        if state is State.GONE:
            self._unasked.pop(record.pod.uid, None)

    def _ask_again(self, record: Record) -> None:
        """The pod's job, if it has one, is made anew and so is tried again."""
        self.queue.remove(record.job)
        self._unasked[record.pod.uid] = record

    # From a record to a job

    def _catch_up(self) -> None:
        """Read the store's changes, ask the hooks whose answers they outdate, and wake jobs."""
        changes = read_changes(self._cluster, whole_nodes=self._has_steady_filter)
        for kind in changes.kinds:
            self._unasked |= self.pods.readers(kind, waiting=True)
            if self.pods.readers(kind, waiting=False):
                self._outdated.add(kind)
        for kind, namespace in changes.objects:
            running = self.pods.readers(kind, waiting=False) if kind != "Node" else {}
            self._unasked |= {
                x: y for x, y in running.items() if namespace in ("", y.pod.namespace)
            }
        self._ask_hooks()
        # The members that were asked first have not seen those that joined after them.
        for key in self.pods.changed_groups if self.pods.readers(MEMBERS, waiting=True) else ():
            readers = self.groups.members(key, WAITING)
            self._unasked |= {x.pod.uid: x for x in readers if MEMBERS in x.answers.kinds_read}
        self._ask_hooks()
        while self.pods.changed_groups:
            self._regroup(self.pods.changed_groups.popitem()[0])
        self.queue.expire(self._now)
        if changes.anywhere or changes.freed or any(self._is_read(x) for x, _ in changes.objects):
            self._unwoken = False
            self.queue.wake(None if changes.anywhere else changes.freed)
        elif not self._unwoken:
            self._unwoken = any(map(self._is_read, changes.kinds))

    def _is_read(self, kind: str) -> bool:
        """Return whether a plugin's answers may depend on a kind. A node shows its pods too."""
        return kind == "Node" or any(kind in plugin.kinds_read for plugin in self._plugins)

    def _ask_hooks(self) -> None:
        unasked, self._unasked = self._unasked, {}
        for record in unasked.values():
            if record.state not in (State.GONE, State.FOREIGN):
                self._file(record)

    def _file(self, record: Record) -> None:
        old, new = record.answers, self._ask(record)
        self.pods.answer(record, new)
        if record.state not in WAITING:
            self._unwoken |= old.gate != new.gate
            return
        if new.gate or old.group != new.group:
            self.queue.remove(record.job)
        if new.gate:
            self._hold(record)
        elif new.group:
            if record.job is None:
                self.pods.changed_groups[new.group.key] = None
        elif self.options.served and not (
            record.needs_plan or record.room or is_unschedulable(record.pod.view)
        ):
            self.queue.remove(record.job)
            self.pods.move(record, State.DELEGATED)
            self._effects.append(events.Delegate(record.pod))
        else:
            self._enqueue([record])

    def _ask(self, record: Record) -> Answers:
        waits, old = record.state in WAITING, record.answers
        hooks = QUEUE_HOOKS if waits else ("group",)

        def join(group: Membership | None) -> None:
            self.pods.answer(record, old._replace(group=group))

        if record.pod.address in self._quarantined and (waits or self._grouping):
            new = QUARANTINED
        elif record.profile and any(map(record.profile.having, hooks)):
            cycle = self._make_cycle(record.profile, self._cluster, record.pod)
            new = ask(cycle, join, only_group=not waits, served=self.options.served)
            record.calls = cycle.calls if waits and not new.gate else ()
            if new.gate and new.gate != old.gate:
                cycle.status = new.gate
                self._effects.append(events.Report(cycle))
        else:
            return Answers()
        # A running member whose hook now fails still counts towards its group.
        return new._replace(group=old.group) if new.gate and not waits else new

    def _regroup(self, key: GroupKey) -> None:
        """A run starts whole. While it lasts, or beyond the minimum, each member goes alone."""
        groups = self.groups
        members = sorted(groups.admitted(key), key=lambda each: each.rank)
        lacking, running = groups.lacking(key), groups.is_running(key)
        self._unwoken |= running  # It may now have pods to spare.
        groups.below_minimum.pop(key, None)
        if lacking > 0 and running:
            groups.below_minimum[key] = lacking
        need = 0 if running else lacking
        for each in groups.members(key, [State.STARTING]) if need > 0 else ():
            self._effects.append(events.Stop(each.pod.uid, f'group "{key[1]}" has lost a member'))
        if 0 < need <= len(members):
            self._enqueue(members, need, key)
            return
        self.queue.remove(self.queue.job_of(key))
        for each in members:
            if need > 0:
                self.queue.remove(each.job)
                self._hold(each)
            else:  # A group that is below its minimum wastes its room, so its members go first.
                self._enqueue([each], first=lacking > 0)
                if each.job and each.answers.group and each.answers.group.within:
                    self.queue.activate(each.job)  # Its domain is that of the other members.

    def _hold(self, record: Record) -> None:
        self.pods.move(record, State.HELD)
        self._release(record)

    def _enqueue(
        self,
        members: list[Record],
        need: int = 1,
        group: GroupKey | None = None,
        first: bool = False,
    ) -> None:
        self.queue.file(members, need, group, (not first, *members[0].rank))
        for each in members:
            self.pods.move(each, State.QUEUED)

    # From a job to an effect

    def _step(self) -> None:
        self._catch_up()
        job = None
        while self._displaced and job is None:
            job = self._displaced.pop(0).job
        job = job or self.queue.pop()
        if job is None and self._unwoken:
            # A new pod seldom helps another, so that is checked only when all else is done.
            self._unwoken = False
            self.queue.wake({})
            job = self.queue.pop()
        self.idle = job is None
        if job:
            self._try(job)

    def _retry(self, uid: str) -> None:
        """The safety net. It waits until all is done, so a success shows a missed wake-up."""
        self._step()
        record = self.pods.waiting.get(uid) if uid else next(iter(self.pods.waiting.values()), None)
        if not (self.idle and record and (uid or record.tried + RETRY_SECONDS <= self._now)):
            return
        self.idle, leaving = False, len(self.pods.leaving)
        self._note_try([record])
        self._unasked[record.pod.uid] = record
        self._catch_up()
        if record.job and not self.queue.blocker(record.job):
            resting = record.back_off is not None
            if resting:
                self._end_rest()
            self._try(record.job)
            helped = record.state is State.STARTING or len(self.pods.leaving) > leaving
            self.missed_wakeups += helped and not resting

    def _try(self, job: Job) -> None:
        cluster, attempt = self._cluster, self.placement.attempt(job)
        self._note_try(job.members)
        if self._must_wait(attempt):
            return None
        rooms = (cluster.nominations.get(x.pod.uid) or x.room for x in job.members)
        own = {each.pod.uid: each.node for each in rooms if each}
        transaction, plan = Transaction(cluster), None
        with transaction.trial():
            for each in job.members if own else ():
                cluster.nominate(each.pod, "")
            if self.placement.place(transaction, attempt, own):
                transaction.commit()
            elif self._may_evict(attempt):
                if attempt.resolvable and self._preemption.could_make_room(job):
                    if self._outdated:  # The victims' groups must be known as they are now.
                        return self._ask_running_again(job)
                    plan = self._preemption.plan(transaction, attempt, own)
                attempt.evicts_lower = plan is None and self._preemption.goes_by_priority(job)
        if not (attempt.fits or plan) and self._restart_time(job) <= self._now:
            plan = self._preemption.restart(transaction, job.members[0])
        (attempt.placed if attempt.fits else attempt.failed)[-1].warnings |= self._warnings(attempt)
        return self._start(attempt) if attempt.fits else self._fail(attempt, plan)

    def _must_wait(self, attempt: Attempt) -> bool:
        """Park a job that is not to be tried now, and return whether it is one."""
        job, first, now = attempt.job, attempt.job.members[0], self._now
        back_offs = [each.back_off for each in job.members if each.back_off]
        for each in back_offs:
            each.avoided = {node: end for node, end in each.avoided.items() if end > now}
        latest = max(back_offs, key=lambda each: each.until, default=None)
        hint, until, lack = _hints.any_change, math.inf, ""
        if latest and latest.until > now:
            again = "about to try again, because " if self.options.served else ""
            why, hint, until = again + latest.reason, _hints.no_change, latest.until
        elif first.group and not job.group and self.groups.is_forming(first.group):
            why = "waiting until its group has reached its minimum"
        elif job.group and self._has_unchecked(job.members) and self._is_giving_devices():
            why = f'group "{job.name}" waits while another group is given its devices'
        elif attempt.within and not self.placement.scopes(attempt):
            why, hint = f"no node has the label {_reasons.listed(attempt.within)}", _hints.no_change
            cycle = self._make_cycle(first.ours, self._cluster, first.pod)
            cycle.status, cycle.warnings = Verdict(UNSCHEDULABLE, why), self._warnings(attempt)
            self._effects.append(events.Report(cycle))
        elif job.need > 1 and 0 < (room := self.placement.room_when_empty(attempt)) < job.need:
            where = f" within one {_reasons.listed(attempt.within)}" * bool(attempt.within)
            why = lack = f"{where}, and even an empty cluster has room for only {room}"
            hint = _hints.no_change
        else:
            return False
        for member in job.members:
            if lack or member.pod.uid not in self._cluster.nominations:
                self._release(member)
        self.queue.park(job, Failure(why, lack), hint, until=until)
        return True

    def _warnings(self, attempt: Attempt) -> dict[str, None]:
        first = attempt.job.members[0]
        if not (group := first.answers.group):
            return {}
        found = list(_reasons.warnings(group.key, self.groups)) if attempt.job.group else []
        for label in (*attempt.within, *group.near):
            if not any(label in attempt.stock.labels(name) for name in self._cluster.nodes):
                found.append(f"no node has the label {label}")
        if group.restart_after is not None and not first.ours.having("evictable"):
            found.append("restart_after has no effect unless the plugin is a PreemptionPlugin")
        return dict.fromkeys(f'group "{group.key[1]}": {text}' for text in found)

    def _restart_time(self, job: Job) -> float:
        """Return when a replacement that finds no node has its group evicted, if ever."""
        first, group = job.members[0], job.members[0].answers.group
        if not group or group.restart_after is None or group.key not in self.groups.below_minimum:
            return math.inf
        allowed = self.options.preempt and first.ours.having("evictable")
        return first.created + group.restart_after if allowed else math.inf

    def _may_evict(self, attempt: Attempt) -> bool:
        job, first, failed = attempt.job, attempt.job.members[0], attempt.failed[-1]
        if failed.feasible or any(cycle.failures for cycle in attempt.failed):
            return False
        # The stock scheduler would evict for one member, whether or not the rest then fit.
        has_rule = first.ours.having("evictable") or (first.ours.stock.preempts and not first.group)
        if not (self.options.preempt and has_rule and failed.may_preempt and first.may_preempt):
            return False
        for each in job.members:
            # The real scheduler has refused room that was made for it. Do no more harm.
            if each.top_victim is not None and each.back_off and each.back_off.avoided:
                return False
            if self.placement.is_unchecked(each):
                attempt.hindered = True
                if each.pod.view.status.nominated_node_name and not each.room:
                    return False  # The real scheduler has preempted for it.
        return True

    def _start(self, attempt: Attempt) -> None:
        job, placed = attempt.job, self.pods.each(cycle.pod.uid for cycle in attempt.placed)
        nodes = {cycle.pod.uid: chosen(cycle) for cycle in attempt.placed}
        for each in job.members:
            if each.room and each.room.node != nodes.get(each.pod.uid):
                self._release(each)
        self._hold_room(
            placed,
            essential=job.group is not None or job.members[0].group in self.groups.below_minimum,
        )
        self._effects.append(events.Start(attempt.placed))

    def _hold_room(self, records: list[Record], *, essential: bool) -> None:
        for each in records:
            self.queue.remove(each.job)
            self.pods.move(each, State.STARTING)
            each.essential = essential
        self._displace(records, {x.pod.uid: self._cluster.node_of(x.pod.uid) for x in records})

    def _fail(self, attempt: Attempt, plan: events.Evict | None) -> None:
        job, failed = attempt.job, attempt.failed[-1]
        avoided = {x: y for z in job.members if z.back_off for x, y in z.back_off.avoided.items()}
        why, until = failed.status.reason, min(avoided.values(), default=math.inf)
        if avoided:
            note = f"the scheduler refused {_reasons.listed([*avoided])}, which is avoided for now"
            why = f"{why.removesuffix('.')}; {note}" if failed.refused else note
        if plan and self.options.dry_run:
            self._effects.append(plan._replace(dry_run=True))
        elif plan and plan.evictions and self._evict_from > self._now:
            why, until = f"{why} Its evictions wait for the rate limit.", self._evict_from
        elif plan:
            self._keep_room(job, plan)
            hint = _hints.while_victims_leave(attempt, self.placement.scopes(attempt), self.pods)
            self.queue.park(job, Failure(_reasons.kept_room(job)), hint)
            return self._report(attempt)
        self._end_nominations(attempt)
        hint, key = _hints.after_refusal(attempt, self.placement.scopes(attempt), self.pods)
        if (restart := self._restart_time(job)) < math.inf:
            hint, key = _hints.any_change, None
            until = min(until, restart) if restart > self._now else until
        if attempt.obstacle:
            why = f"{why.removesuffix('.')}; {attempt.obstacle}"
        if attempt.domain and not job.group:
            why = f"its group runs within {attempt.domain}, where {why}"
        member = [each.pod.uid for each in job.members].index(failed.pod.uid)
        ours = attempt.obstacle or avoided or failed.failures or job.reads or job.ruled_out[1]
        failure = Failure(why, _reasons.lack(attempt), member, by_stock=not ours)
        alone = avoided or self._has_unchecked(job.members)
        self.queue.park(job, failure, hint, None if alone else key, until)
        self._report(attempt)
        if not self.options.retries:
            self.queue.remove(job)
            self.pods.move(job.members[0], State.GONE)
        return None

    def _report(self, attempt: Attempt) -> None:
        for cycle in attempt.placed:
            cycle.status = Verdict(UNSCHEDULABLE, self.reason(cycle.pod.uid))
        self._effects += map(events.Report, (*attempt.placed, *attempt.failed))

    # Kept room and its victims

    def _keep_room(self, job: Job, plan: events.Evict) -> None:
        rooms = {each.pod.uid: each for each in plan.nominations}
        before = {each.pod.uid: each.room.node for each in job.members if each.room}
        for each in job.members:
            if room := rooms.get(each.pod.uid):
                each.room = room
                each.top_victim = room.priority if plan.evictions else each.top_victim
                self._cluster.nominate(*room)
            else:
                self._release(each)
        # A plan goes whole or not at all, so a large one leaves a debt to be waited out.
        earliest = max(self._evict_from, self._now - BURST_SECONDS)
        self._evict_from = earliest + len(plan.evictions) / self.options.evictions_per_second
        self._evict(each.victim.uid for each in plan.evictions)
        self._displace(
            job.members, {x: y.node for x, y in rooms.items() if before.get(x) != y.node}
        )
        self._effects.append(plan)

    def _evict(self, uids: Iterable[str]) -> None:
        for record in self.pods.each(uids):
            if record.state in STAYING:
                record.victim = True
                self.pods.move(record, State.LEAVING)

    def _displace(self, takers: list[Record], nodes: Nodes) -> None:
        """End the nominations that these pods could ignore, so that no room is kept twice."""
        priority, taken = max(each.priority for each in takers), set(nodes.values())
        own = {each.pod.uid for each in takers}
        lower = [
            self.pods.waiting.get(uid)
            for uid, each in self._cluster.nominations.items()
            if each.node in taken and each.priority < priority and uid not in own
        ]
        for record in sorted((x for x in lower if x and x.room), key=lambda each: each.rank):
            self._cluster.nominate(record.pod, "")
            self._displaced.append(record)

    def _end_nominations(self, attempt: Attempt) -> None:
        """PostFilter may nominate a node. Preemption that finds no room ends a nomination."""
        cycles = {cycle.pod.uid: cycle for cycle in attempt.failed}
        for each in attempt.job.members:
            cycle = cycles.get(each.pod.uid)
            if self.options.preempt or not cycle or cycle.feasible or cycle.nominated_node == "":
                self._release(each)
            if cycle and cycle.nominated_node:
                self._cluster.nominate(each.pod, cycle.nominated_node)

    def _release(self, record: Record) -> None:
        self._cluster.nominate(record.pod, "")
        if record.room:
            record.room = None
            self._effects.append(events.Release(record.pod))

    # When an effect has failed

    def _take_back(self, record: Record, reason: str, back_off: bool, refused_node: str) -> None:
        if record.state not in (State.STARTING, State.LEAVING) or record.pod.view.spec.node_name:
            return
        if not self.options.retries:
            self._release(record)
            self.pods.move(record, State.GONE)
            return
        if record.room and self.options.served and not (refused_node or record.victim):
            self._cluster.nominate(*record.room)  # Its victims are not to have gone in vain.
        else:
            self._release(record)
        record.victim = False
        self.pods.move(record, State.NEW)
        self._ask_again(record)
        if not self.options.served:
            record.back_off = BackOff(until=math.inf, reason=reason)
            self._resting.append(record)
            return
        record.back_off = record.back_off or BackOff()
        if back_off:
            record.back_off.add(self._now, reason, refused_node)

    def _end_rest(self) -> None:
        while self._resting:
            record = self._resting.pop()
            record.back_off = None
            if record.job:
                self.queue.activate(record.job)

    def _spare(self, victims: Collection[str], preemptors: Collection[str], reason: str) -> None:
        for record in self.pods.each(victims):
            view = record.pod.view
            if record.state is State.LEAVING and not view.metadata.deletion_timestamp:
                record.victim = False
                self.pods.move(record, State.RUNNING if view.spec.node_name else State.STARTING)
        for record in self._waiting(preemptors):
            record.back_off = record.back_off or BackOff()
            record.back_off.add(self._now, reason)
            self._release(record)
        self.queue.wake(None)

    # Small questions

    def _waiting(self, uids: Iterable[str]) -> list[Record]:
        return [self.pods.waiting[uid] for uid in uids if uid in self.pods.waiting]

    def _note_try(self, records: list[Record]) -> None:
        for each in records:
            each.tried = self._now
            self.pods.waiting.move_to_end(each.pod.uid)

    def _ask_running_again(self, job: Job) -> None:
        while self._outdated:
            self._unasked |= self.pods.readers(self._outdated.pop(), waiting=False)
        self._displaced.insert(0, job.members[0])
        self.queue.activate(job)

    def _has_unchecked(self, records: Iterable[Record]) -> bool:
        return self.options.served and any(map(self.placement.is_unchecked, records))

    def _is_giving_devices(self) -> bool:
        return self._has_unchecked(each for each in self.pods.starting.values() if each.essential)


def _is_pod(changed: ApiObject) -> bool:
    return (changed.api_version, changed.kind) == ("v1", "Pod")


def _has_same_metadata(old: ApiObject, new: ApiObject) -> bool:
    before, after = old.view.metadata, new.view.metadata
    return before is after or (before.labels, before.annotations) == (
        after.labels,
        after.annotations,
    )
