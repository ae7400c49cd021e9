"""The scheduler: `handle` takes one event, and returns the effects that follow from it.

It does no I/O and reads no clock. Read from the top, this file follows one pod: `_follow` gives the
pod a record, `_catch_up` asks the queue's hooks and files the pod as a job, and `_try` ends in the
effect `Start`, in `Evict`, or with the job parked.

No code path reports a wake-up. `_catch_up` reads them all from the store's journal.
"""

import math
from collections.abc import Collection, Iterable
from itertools import count, filterfalse

from kubesched import Pod
from kubesched_host.records import UNSCHEDULABLE, Verdict
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.cycle import Profile
from kubesched_scheduler.scheduling import _events as events
from kubesched_scheduler.scheduling import _hints, _reasons
from kubesched_scheduler.scheduling._asking import (
    Answers,
    GroupKey,
    Rank,
    not_past,
)
from kubesched_scheduler.scheduling._attempt import Attempt
from kubesched_scheduler.scheduling._backfill import Backfill
from kubesched_scheduler.scheduling._changes import has_same_labels, is_same, read_changes
from kubesched_scheduler.scheduling._groups import Groups
from kubesched_scheduler.scheduling._holdings import Holdings
from kubesched_scheduler.scheduling._options import (
    Options,
    Profiles,
    is_unschedulable,
    reason_to_skip,
)
from kubesched_scheduler.scheduling._outlook import Outlook, outlooks
from kubesched_scheduler.scheduling._placement import MakeCycle, Placement
from kubesched_scheduler.scheduling._pods import (
    DEPARTING,
    MOST_WASTED_STARTS,
    WAITING,
    BackOff,
    Pods,
    Record,
    State,
)
from kubesched_scheduler.scheduling._preemption import Preemption
from kubesched_scheduler.scheduling._questions import Questions
from kubesched_scheduler.scheduling._queue import Failure, Job, Queue
from kubesched_scheduler.scheduling._rooms import Rooms
from kubesched_scheduler.scheduling._transaction import Transaction, chosen
from kubesched_scheduler.scheduling._usage import ledger_of

RETRY_SECONDS = 300
"""`Retry` takes up a pod that has gone untried for this long, as kube-scheduler's flush does."""
_AFTER_A_FAILURE = 10
"""The seconds until a server tries a pod for which a hook has raised, whatever pods come and go."""


class Scheduler:
    def __init__(
        self, profiles: Profiles, cluster: Store, options: Options, make_cycle: MakeCycle
    ) -> None:
        self.options, self.pods = options, Pods(cluster)
        self.groups = Groups(self.pods)
        self.placement = Placement(cluster, self.groups, options, make_cycle)
        self.idle = True
        """Whether the last `Step` or `Retry` found no job to try."""
        self.missed_wakeups = 0
        """How many jobs only a `Retry` has helped. Each is a fault of a hint, or of the plugin."""
        self._cluster, self._profiles, self._make_cycle = cluster, profiles, make_cycle
        self._effects: list[events.Effect] = []
        self._emit = emit = self._effects.append
        self._rooms = Rooms(cluster, self.pods, options, emit)
        self._preemption = Preemption(cluster, self.groups, self.placement, options, self.serves)
        every = list(profiles.values()) if isinstance(profiles, dict) else [profiles]
        self._plugins = [plugin for each in every for plugin in each.at("preFilter")]
        self.ledger = ledger = ledger_of(self._plugins)
        self._questions = Questions(cluster, self.pods, make_cycle, emit, options, ledger)
        self.queue, self._holdings = (
            Queue(self._questions.rank),
            Holdings(cluster, self.pods, ledger, self.serves),
        )
        self._backfill = Backfill(cluster, self.queue, self.placement, self._holdings)
        self._grouping = any(each.having("group") for each in every)
        self._timing = bool(ledger) or any(each.having("timelimit") for each in every)
        """Whether it matters what running pods hold, and for how long."""
        self._has_steady_filter = any(each.filters and _hints.is_steady(each) for each in every)
        self._adopted: set[str] = set()
        self._now, self._arrivals = 0.0, count()
        self._resting: list[Record] = []
        """Offline, pods whose start has failed. They stay back until the cluster next changes."""
        self._unwoken = False
        """Whether pods have arrived or started since the queue was last woken."""
        cluster.journal()
        if options.preempt or self._grouping or self._timing:
            for pod in cluster.objects("v1", "Pod").values():
                if (pod := cluster.pods.get(pod.uid, pod)).view.spec.node_name:
                    self._follow(pod)

    def handle(self, event: events.Event, now: float) -> list[events.Effect]:
        self._now = max(self._now, now)
        if self.ledger:
            self.ledger.now = self._now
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
                for record in self.pods.each([nomination.pod.uid]):
                    self._rooms.adopt(record, nomination)
                    self._ask_again(record)
            case events.Evicted(uids):
                self._rooms.evict(uids)
            case events.Spared(victims, preemptors, reason):
                self._spare(victims, preemptors, reason)
            case events.Stuck(uid) if uid in self.pods.leaving:
                self.pods.move(self.pods.leaving[uid], State.STUCK)
                self.queue.wake(None)
            case events.Adopt(name) if name not in self._adopted:
                self._adopted.add(name)
                for record in [x for x in self.pods.records.values() if x.state is State.FOREIGN]:
                    self._follow(record.pod)
                self.queue.wake(None)  # Its running pods may now be evicted.
                self._holdings.follow(list(self._holdings), self._now)
            case events.Refresh(only_failures):
                self._questions.add_failures()
                if not only_failures:
                    self._questions.add(self.pods.records.values())
                    self.queue.wake(None)
            case events.Quarantine(addresses):
                self._questions.quarantine(addresses)
            case events.Recount():
                self._holdings.recount()
                self._questions.add_usage_readers()
                self.queue.wake(None)
        effects, self._effects[:] = self._effects[:], ()
        return effects

    @property
    def next_time(self) -> float:
        """When a job could next be tried, if no event came."""
        moments = [self.queue.next_time, self._rooms.next_time, self._questions.timers.next_time]
        if self.ledger and self.options.timed and self.queue.by_usage():
            moments.append(self._questions.sampled_at + self.ledger.period)
        return min(moments)

    def expire(self, now: float) -> None:
        """End the back-offs, the kept room and the answers whose time has come."""
        if self._questions.advance(now):
            self.queue.reorder()
        self.queue.expire(now)
        self._rooms.expire(now)

    def reason(self, uid: str) -> str:
        """Return why a pod waits, or an empty string if it is not in the queue."""
        record = self.pods.waiting.get(uid)
        return _reasons.reason(record, self.groups, self.queue) if record else ""

    def outlooks(self) -> dict[str, Outlook]:
        """Return each queued pod's place and expected start, by UID."""
        return outlooks(self.pods.waiting.values(), self._questions.rank, self.expected_start)

    def expected_start(self, job: Job) -> float | None:
        return self._backfill.expected_start(job, self._now)

    def is_stale(self, uid: str) -> bool:
        """Return whether a pod's reason may be out of date. `Retry` brings it up to date."""
        record = self.pods.waiting.get(uid)
        job = record.job if record and not record.room else None
        found = job and not self.queue.blocker(job) and self.queue.class_of(job)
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
                record = Record(
                    pod,
                    profile,
                    view.spec.priority or 0,
                    rank,
                    created,
                    self._now,
                    view.spec.scheduler_name,
                )
                self.pods.move(record, state)
                self._ask_again(record)
            return
        old, record.pod = record.pod, pod
        if state not in (State.NEW, State.FOREIGN):
            relabelled = (self._grouping or self._timing) and not has_same_labels(old, pod)
            changed = self._timing and old.view.spec.node_name and not is_same(old, pod)
            if record.state in WAITING or relabelled or changed:
                self._ask_again(record)
            # A victim's deletion takes a moment to show, and a stuck pod is still terminating.
            if record.state not in DEPARTING or state not in (State.RUNNING, State.LEAVING):
                self._leave_queue(record, state, "it was deleted, or bound by another")
        elif record.state in WAITING or record.state is State.FOREIGN:
            self._rooms.restore(record)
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
            self._emit(events.Stop(record.pod.uid, why))
        self.queue.remove(record.job)
        self._rooms.release(record)
        self.pods.move(record, state)
        record.back_off, record.offered = None, ()
        if state is State.GONE:
            self._questions.drop(record)

    def _ask_again(self, record: Record) -> None:
        """The pod's job, if it has one, is made anew and so is tried again."""
        self.queue.remove(record.job)
        self._questions.add([record])

    # From a record to a job

    def _catch_up(self) -> None:
        """Read the store's changes, ask the hooks whose answers they outdate, and wake jobs."""
        self.expire(self._now)
        changes = read_changes(self._cluster, whole_nodes=self._has_steady_filter)
        self._questions.add_readers(changes)
        known = filterfalse(self._questions.has_running, changes.pods)
        moves = self._holdings.follow(known, self._now) if self._timing else []
        for record, old in self._questions.ask_all():
            self._file(record, old)
            if self._timing and record.state not in WAITING:
                moves += self._holdings.follow([record.pod.uid], self._now)
        while self.pods.changed_groups:
            self._regroup(self.pods.changed_groups.popitem()[0])
        read = any(self._is_read(kind) for kind, _ in changes.objects)
        outdated = self._backfill.outdate(
            moves, anywhere=changes.anywhere, read=read, now=self._now
        )
        if changes.anywhere or changes.freed or read or outdated:
            self._unwoken = False
            self.queue.wake(None if changes.anywhere else changes.freed)
        elif not self._unwoken:
            self._unwoken = any(map(self._is_read, changes.kinds))

    def _is_read(self, kind: str) -> bool:
        """Return whether a plugin's answers may depend on a kind. A node shows its pods too."""
        return kind == "Node" or any(kind in plugin.kinds_read for plugin in self._plugins)

    def _file(self, record: Record, old: Answers) -> None:
        new = record.answers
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
            self._emit(events.Delegate(record.pod))
        else:
            self._enqueue([record])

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
            self._emit(events.Stop(each.pod.uid, f'group "{key[1]}" has lost a member'))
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
        self._rooms.release(record)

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
        while self._rooms.displaced and job is None:
            job = self._rooms.displaced.pop(0).job
        job = job or self.queue.pop()
        if job is None and self._unwoken:
            # A new pod seldom helps another, so that is checked only when all else is done.
            self._unwoken = False
            self.queue.wake({})
            job = self.queue.pop()
        self.idle = job is None
        if job and not self._is_still_stuck(job):
            self._try(job)

    def _retry(self, uid: str) -> None:
        """The safety net. It waits until all is done, so a success shows a missed wake-up."""
        self._step()
        record = self.pods.waiting.get(uid) if uid else next(iter(self.pods.waiting.values()), None)
        if not (self.idle and record and (uid or record.tried + RETRY_SECONDS <= self._now)):
            return
        self.idle, leaving = False, len(self.pods.leaving)
        self._note_try([record])
        self._questions.add([record])
        self._catch_up()
        if record.job and (record.job.backfills or not self.queue.blocker(record.job)):
            resting = record.back_off is not None
            if resting:
                self._end_rest()
            self._try(record.job)
            helped = record.state is State.STARTING or len(self.pods.leaving) > leaving
            self.missed_wakeups += helped and not resting

    def _try(self, job: Job) -> None:
        self.queue.begin_try(job)
        job.lacked_victims = False
        self._note_try(job.members)
        self._take_retry()
        if not self._must_wait(attempt := self.placement.attempt(job)):
            (self._overtake if job.overtaking else self._place)(attempt)
        if job.group and not (job.overtaking or any(each.back_off for each in job.members)):
            self._rooms.give_up(job.group)
        leads = job.backfills and self.queue.is_head(job)
        if leads and self._backfill.is_hopeless(job, self._now):
            self.queue.set_aside(job)
            # Its hint is about full nodes, and the plugin may have refused the empty ones.
            if job.members[0].ours.filters and (found := self.queue.class_of(job)):
                found.hint = _hints.any_change
        self.queue.retry(job, self._take_retry())

    def _is_still_stuck(self, job: Job) -> bool:
        """Park a head again if a count shows that no victims could make room for its group.

        Any change wakes a job whose plugin chooses victims, and a count costs far less than a try.
        """
        found = self.queue.class_of(job)
        if not (found and job.lacked_victims and job.need > 1 and self.queue.is_head(job)):
            return False
        if job.promised or job.overtaking or not self._backfill.is_known_to_fit(job):
            return False
        self._take_retry()
        if not self._preemption.is_futile(self.placement.attempt(job)):
            return False
        self.queue.park(job, found.failure, _hints.any_change)
        self.queue.retry(job, self._take_retry())
        found.stale = True
        return True

    def _take_retry(self) -> float:
        """Return until when the answers hold that plugins have given since the last call."""
        moments = [x for plugin in self._plugins if (x := plugin.take_retry()) is not None]
        if self.ledger and self.ledger.was_read:
            self.ledger.was_read = False
            moments.append(self._now + self.ledger.period)
        return not_past(min(moments), self._now) if moments and self.options.timed else math.inf

    def _overtake(self, attempt: Attempt) -> None:
        """Start a job that is behind its head, if backfill allows. It evicts nobody."""
        job, transaction = attempt.job, Transaction(self._cluster)
        with transaction.trial():
            self._rooms.vacate(job.members[0].group, for_good=False)
            attempt, heeded = self._backfill.place(transaction, attempt, self._now)
            if attempt.fits:
                transaction.commit()
        if attempt.fits:
            return self._start(attempt)
        helps, key = _hints.after_refusal(attempt, self.placement.scopes(attempt), self.pods)
        avoided = [x for y in job.members if y.back_off for x in y.back_off.avoided.values()]
        self.queue.park(
            job,
            Failure("waiting for its turn"),
            lambda freed: any(each.stale for each in heeded) or helps(freed),
            None if attempt.is_special or avoided else key,
            min([math.inf, *avoided]),
            max((x.moment - self._now for x in heeded if x.nodes), default=-math.inf),
        )
        if self.options.timed:
            self.queue.retry(job, min((each.expires for each in heeded), default=math.inf))
        return self._report(attempt)

    def _place(self, attempt: Attempt) -> None:
        cluster, job = self._cluster, attempt.job
        transaction, own, plan = Transaction(cluster), self._rooms.nodes(job), None
        with transaction.trial():
            for each in job.members if own else ():
                cluster.nominate(each.pod, "")
            self._rooms.vacate(job.members[0].group, for_good=False)
            if self.placement.place(transaction, attempt, own):
                transaction.commit()
            elif self._preemption.is_allowed(attempt):
                # With `within`, or with kept room, only the most promising nodes have been tried.
                hopeful = attempt.resolvable or own or self.placement.has_a_domain(attempt)
                if hopeful and self._preemption.could_make_room(job):
                    if self._questions.add_outdated():  # The victims' groups must be known first.
                        return self.queue.activate(job)
                    plan = self._preemption.plan(transaction, attempt, own)
                attempt.evicts_lower = plan is None and self._preemption.goes_by_priority(job)
            elif not attempt.failed[-1].may_preempt:  # `post_filter` may yet change its mind.
                attempt.plugin_searched = True
        job.lacked_victims = attempt.plugin_searched and not (plan or attempt.by_plugin)
        if not (attempt.fits or plan) and self._preemption.restart_time(job) <= self._now:
            plan = self._preemption.restart(transaction, job.members[0])
        last = (attempt.placed if attempt.fits else attempt.failed)[-1]
        last.warnings |= _reasons.warnings(attempt, self.groups, cluster.nodes)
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
        elif attempt.within and not self.placement.scopes(attempt):
            why, hint = f"no node has the label {_reasons.listed(attempt.within)}", _hints.no_change
            cycle = self._make_cycle(first.ours, self._cluster, first.pod)
            cycle.status = Verdict(UNSCHEDULABLE, why)
            cycle.warnings |= _reasons.warnings(attempt, self.groups, self._cluster.nodes)
            self._emit(events.Report(cycle))
        elif job.need > 1 and 0 < (room := self.placement.room_when_empty(attempt)) < job.need:
            where = f" within one {_reasons.listed(attempt.within)}" * bool(attempt.within)
            why = lack = f"{where}, and even an empty cluster has room for only {room}"
            hint = _hints.no_change
        else:
            return False
        for member in job.members:
            if lack or member.pod.uid not in self._cluster.nominations:
                self._rooms.release(member)
        self.queue.park(job, Failure(why, lack, is_hopeless=bool(lack)), hint, until=until)
        return True

    def _start(self, attempt: Attempt) -> None:
        job, placed = attempt.job, self.pods.each(cycle.pod.uid for cycle in attempt.placed)
        nodes = {cycle.pod.uid: chosen(cycle) for cycle in attempt.placed}
        for each in job.members:
            if each.room and each.room.node != nodes.get(each.pod.uid):
                self._rooms.release(each)
        self._rooms.vacate(job.members[0].group, for_good=True)
        needed = job.group or job.members[0].group in self.groups.below_minimum
        self._hold_room(placed, essential=bool(needed))
        self._emit(events.Start(attempt.placed))

    def _hold_room(self, records: list[Record], *, essential: bool) -> None:
        for each in records:
            self.queue.remove(each.job)
            self.pods.move(each, State.STARTING)
            each.essential = essential
        self._rooms.displace(records, {self._cluster.node_of(x.pod.uid) for x in records})

    def _fail(self, attempt: Attempt, plan: events.Evict | None) -> None:
        job, rooms, scopes = attempt.job, self._rooms, self.placement.scopes(attempt)
        limited = bool(plan and plan.evictions and rooms.evict_from > self._now)
        if plan and self.options.dry_run:
            self._emit(plan._replace(dry_run=True))
        elif plan and not limited:
            rooms.keep(job, plan, self._now)
            hint = _hints.while_victims_leave(attempt, scopes, self.pods)
            self.queue.park(job, Failure(_reasons.kept_room(job)), hint)
            return self._report(attempt)
        rooms.release_after(attempt)
        hint, key = _hints.after_refusal(attempt, scopes, self.pods)
        avoided = {x: y for z in job.members if z.back_off for x, y in z.back_off.avoided.items()}
        if (restart := self._preemption.restart_time(job)) < math.inf:
            hint = _hints.any_change
        if avoided or restart < math.inf or any(map(self.placement.is_unchecked, job.members)):
            key = None
        moments = (*avoided.values(), restart, rooms.evict_from if limited else math.inf)
        until = min(each for each in (*moments, math.inf) if each > self._now)
        raised = self.options.served and any(cycle.failures for cycle in attempt.failed)
        hint = _hints.no_change if raised else hint
        self.queue.park(job, _reasons.failure(attempt, avoided, limited), hint, key, until)
        if raised:
            self.queue.retry(job, self._now + _AFTER_A_FAILURE)
        self._report(attempt)
        if not self.options.retries:
            self.queue.remove(job)
            self.pods.move(job.members[0], State.GONE)
        return None

    def _report(self, attempt: Attempt) -> None:
        for cycle in attempt.placed:
            cycle.status = Verdict(UNSCHEDULABLE, self.reason(cycle.pod.uid))
        self._effects += map(events.Report, (*attempt.placed, *attempt.failed))

    # When an effect has failed

    def _take_back(self, record: Record, reason: str, back_off: bool, refused_node: str) -> None:
        if record.state not in (State.STARTING, State.LEAVING) or record.pod.view.spec.node_name:
            return
        if not self.options.retries:
            self._rooms.release(record)
            self.pods.move(record, State.GONE)
            return
        keeps = bool(record.room and self.options.served and not (refused_node or record.victim))
        record.wasted_starts += keeps
        if keeps and record.wasted_starts < MOST_WASTED_STARTS:
            self._rooms.restore(record)  # Its victims are not to have gone in vain.
        else:
            self._rooms.release(record)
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
        self._rooms.spare(victims)
        for record in self._waiting(preemptors):
            record.back_off = record.back_off or BackOff()
            record.back_off.add(self._now, reason)
            self._rooms.release(record)
        self.queue.wake(None)

    # Small questions

    def _waiting(self, uids: Iterable[str]) -> list[Record]:
        return [self.pods.waiting[uid] for uid in uids if uid in self.pods.waiting]

    def _note_try(self, records: list[Record]) -> None:
        for each in records:
            each.tried = self._now
            self.pods.waiting.move_to_end(each.pod.uid)


def _is_pod(changed: ApiObject) -> bool:
    return (changed.api_version, changed.kind) == ("v1", "Pod")
