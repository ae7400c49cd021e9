"""The scheduler of `simulate` and the testing kit, acting on a world."""

from kubesched_scheduler.cluster import Store
from kubesched_scheduler.cycle import Cycle, Eviction, Profile
from kubesched_scheduler.scheduling import Departure, OfflineScheduler
from support.planner.executor import Executor, Restless, kept_room
from support.planner.world import Plan, encoded

_MOST_CYCLES = 50_000


class Offline(Executor):
    CALM = 1

    def __init__(self, world, policy):
        super().__init__(world, policy)
        self.start_plugin()
        self._store = Store()
        self.scheduler = OfflineScheduler(
            Profile.of(self.plugin), self._store, stock=True, now=world.now, listener=self._hear
        )
        self.overhear(self.scheduler._scheduler, self._store)
        self._evictions, self._started, self._rooms = [], [], []
        self._cycles = 0

    @property
    def missed_wakeups(self):
        return getattr(self.scheduler, "missed_wakeups", 0)

    def reason(self, pod):
        return self.scheduler.reason(pod.name)

    def is_at_rest(self):
        return not (self.world.in_doubt() or any(x.leaves for x in self.world.pods.values()))

    def settle(self):
        world = self.world
        self.listen()
        self._cycles = 0
        while True:
            changes, world.changes = world.changes, {}
            changes = [(encoded(thing), exists) for thing, exists in changes.items()]
            self._rooms = [kept_room(self._store)]
            with self.timed():
                for thing, exists in changes:
                    (self.scheduler.put if exists else self.scheduler.delete)(thing)
                self.scheduler.settle()
            self._end_plan()
            started, self._started = self._started, []
            world.watcher.bound(started)
            if not world.changes:
                return

    def wait(self, seconds):
        end = self.world.now + seconds
        self.settle()
        while (due := self.scheduler.next_time) is not None and due <= end:
            self._advance(due)
        self._advance(end)

    def _advance(self, now):
        self.world.now = max(now, self.world.now)
        with self.timed():
            self.scheduler.advance(now)
        self.settle()

    def _hear(self, news):
        with self.timed(-1):
            self._follow(news)

    def _follow(self, news):
        """The scheduler has made each of these changes in its own store, so it is not told."""
        world = self.world
        if isinstance(news, Eviction):
            if self._evictions and not self._same_job(self._evictions[0], news):
                self._end_plan()
            self._evictions.append(news)
            self._rooms.append(kept_room(self._store))
            return
        self._end_plan()
        if isinstance(news, Departure):
            world.depart(pod := world.pods[news.pod.uid])
            del world.changes[pod]
        elif isinstance(news, Cycle) and news.node:
            world.bind(pod := world.pods[news.pod.uid], news.node)
            del world.changes[pod]
            self._started.append(pod)
        self._rooms = [self._rooms[-1], kept_room(self._store)]
        self._cycles += 1
        if self._cycles > _MOST_CYCLES:
            raise Restless(f"{_MOST_CYCLES} cycles at one instant")

    def _same_job(self, *evictions):
        first, second = (self.world.pods[each.preemptor.uid] for each in evictions)
        if first is second or not first.group or first.group != second.group:
            return first is second
        members = self.world.members(first.group)
        runs = any(each.running for each in members)
        return not runs and sum(each.succeeded for each in members) < first.minimum

    def _end_plan(self):
        world, evictions, self._evictions = self.world, self._evictions, []
        if evictions:
            victims = [world.pods[each.victim.uid] for each in evictions]
            rooms = self.resolved(*self._rooms, kept_room(self._store))
            world.plan(Plan(world.pods[evictions[0].preemptor.uid], victims, *rooms))
            for pod in victims:
                world.evict(pod)
                del world.changes[pod]
