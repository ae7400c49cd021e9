"""What the executors share: a started plugin, and a way to let the world come to rest."""

import time
from contextlib import contextmanager
from functools import cache

from kubesched_host.limits import Limits
from kubesched_scheduler.plugins import Plugin, native_guest
from kubesched_scheduler.scheduling import events


class Restless(Exception):
    """The planner does not stop."""


@cache
def _guest(policy):
    return native_guest(policy, "policy", limits=Limits(timeout=0))


def kept_room(store):
    """Return the name and the node of each pod that is nominated, and of each that is assumed."""
    nominated = {(uid, each.node) for uid, each in store.nominations.items()}
    return nominated, {(uid, store.node_of(uid)) for uid in store.pods if store.is_assumed(uid)}


class Executor:
    """Lets the planner act on a world. Change the world, and then call `settle` or `wait`."""

    CALM = 0
    """The seconds for which nothing must happen before the world counts as at rest."""
    LONGEST_REST = 7200

    def __init__(self, world, policy):
        self.world, self.policy = world, policy
        self.calls = []
        """The hook and the pod's name, for each call that the policy has noted."""
        self.plugin = None
        self.spent = 0.0
        """The seconds of processor time that the planner has taken."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.plugin.close()

    def start_plugin(self):
        if self.plugin:
            self.plugin.close()
        self.plugin = Plugin(_guest(self.policy))

    @contextmanager
    def timed(self, sign=1):
        began = time.process_time()
        try:
            yield
        finally:
            self.spent += sign * (time.process_time() - began)

    def listen(self):
        """Call this before the plugin runs: other executors share its class."""
        self.policy.calls = self.calls

    def overhear(self, scheduler, store):
        """Tell the world's watcher of each choice of nodes that is made while no room is kept."""
        handle, pods = scheduler.handle, self.world.pods

        def is_known(pod):
            return pod.name in scheduler.pods.records

        def overheard(event, now):
            kept, effects = bool(store.nominations), handle(event, now)
            for start in (x for x in effects if isinstance(x, events.Start) and not kept):
                held = {
                    (pods[x], y) for x, y in kept_room(store)[1] if x in pods and pods[x].pending
                }
                placed = {x for x in held if any(x[0].name == y.pod.uid for y in start.cycles)}
                self.world.watcher.chosen(placed, held - placed, is_known)
            return effects

        if hasattr(self.policy, "backfills"):
            scheduler.handle = overheard

    def rest(self, most_evictions=60):
        """Wait until no pod is leaving, every excuse has run out, and nothing more happens."""
        world, evicted, began = self.world, len(self.world.evicted), self.world.now
        self.settle()
        while (left := self._rests_at(began) - world.now) > 0:
            self.wait(min(left, 60))
            if (
                len(world.evicted) - evicted > most_evictions
                or world.now > began + self.LONGEST_REST
            ):
                raise Restless(f"{len(world.evicted) - evicted} evictions, and no end")

    def is_at_rest(self):
        """Return whether it is sure, without waiting, that nothing more will happen."""
        return False

    def confirmed(self, check):
        """Return the violations that `check` finds at rest."""
        return check()

    def _rests_at(self, began):
        world = self.world
        leaving = (pod.leaves for pod in world.pods.values())
        return max(began, world.acted, *leaving, *world.doubts.values()) + self.CALM

    def resolved(self, *rooms):
        """Turn results of `kept_room` into a plan's `kept` and `promised`."""
        pods = self.world.pods
        kept = {(pods[x], node) for room in rooms for part in room for x, node in part if x in pods}
        promised = {pods[x] for _, assumed in rooms for x, _ in assumed if x in pods}
        return {x for x in kept if x[0].pending}, {pod for pod in promised if pod.pending}
