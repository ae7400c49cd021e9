"""A scheduler's cycle around a plugin with `keep_nodes`, on nodes that change under it."""

from datetime import timedelta
from typing import NamedTuple

from fakes import Started, api_object, field

from kubesched import FilterPlugin, PreFilterPlugin, ScorePlugin, Status

NAMES = ("n0", "n1", "n2", "n3")
SECONDS = 5


class Plugin(FilterPlugin, ScorePlugin):
    keep_nodes = timedelta(seconds=SECONDS)

    def filter(self, state, pod, node_info):
        if node_info.node.metadata.labels["open"] == "True":
            return None
        return Status.unschedulable("closed")

    def score(self, state, pod, node_info):
        return int(node_info.node.metadata.labels["since"])


class Reusing(Plugin, PreFilterPlugin):
    """Gives every pod one key, which is wrong: each pod also `avoids` nodes of its own."""

    avoids = frozenset()

    def __init__(self, config, handle):
        self.handle = handle

    def pre_filter(self, state, pod):
        self.handle.reuse_results("the same")

    def filter(self, state, pod, node_info):
        if node_info.name in self.avoids:
            return Status.unschedulable("avoided")
        return super().filter(state, pod, node_info)


class Arrival(NamedTuple):
    """A pod, and the cluster that it meets."""

    closed: frozenset = frozenset()
    """The nodes that the plugin would refuse."""
    full: frozenset = frozenset()
    """Those that an earlier filter refuses, until a pod is evicted."""
    unwanted: frozenset = frozenset()
    """Those that a later filter refuses."""
    order: tuple = NAMES
    choice: int = 0
    after_seconds: int = 0
    preemption_first: bool = False
    avoided: frozenset = frozenset()
    """The nodes that `Reusing` refuses for this pod, though the nodes have not changed."""


class Scheduler:
    def __init__(self, plugin_class=Plugin):
        self.plugin_class = type("Plugin", (plugin_class,), {})
        self.plugin = Started(self.plugin_class)
        self.host = self.plugin.host
        self.now = self.pods = self.retries = self.oldest = 0

    def new_pod(self, tried=False):
        metadata = field(5, f"uid-{self.pods}") + field(8, field(1, 10**9 + self.now))
        conditions = field(2, field(1, "PodScheduled")) if tried else b""
        self.host.pod = field(1, metadata) + field(3, conditions)

    def call(self, export, name):
        self.host.node_name = name
        return getattr(self.plugin, export)()

    def place(self, arrival):
        """Return what became of the pod, and on which node."""
        self.now += arrival.after_seconds
        self.pods += 1
        self.plugin_class.avoids = arrival.avoided
        self.host.nodes = {
            name: api_object(
                name, labels={"open": str(name not in arrival.closed), "since": str(self.now)}
            )
            for name in NAMES
        }
        self.new_pod()
        outcome = self._attempt(arrival)
        if outcome[0] == "retried":
            self.retries += 1
            self.new_pod(tried=True)
            outcome = self._attempt(arrival)
        return outcome

    def _attempt(self, arrival):
        assert self.plugin.prefilter() == 0
        asked = [name for name in arrival.order if name not in arrival.full]
        passed = [name for name in asked if self.call("filter", name) == 0]
        if feasible := [name for name in passed if name not in arrival.unwanted]:
            for name in feasible:
                self.oldest = max(self.oldest, self.now - (self.call("score", name) >> 32))
            chosen = feasible[arrival.choice % len(feasible)]
            return {0: "bound", 1: "retried"}[self.call("reserve", chosen)], chosen
        steps = self._preempt, self._post_filter
        for step in steps if arrival.preemption_first else reversed(steps):
            outcome = step(arrival)
            if outcome == "stopped":
                # The pod's new status wakes it only for a plugin that refused a node.
                return "retried" if passed != asked else "pending", None
            if outcome:
                return "evicted", outcome
        return "pending", None

    def _post_filter(self, arrival):
        return {2: None, 3: "stopped"}[self.plugin.postfilter()]

    def _preempt(self, arrival):
        failed = False
        for name in filter(arrival.full.__contains__, arrival.order):
            if self.call("removepod", name):
                failed = True
            elif self.call("filter", name) == 0 and name not in arrival.unwanted:
                return name
        return "stopped" if failed else None


def check(arrivals, plugin_class=Plugin):
    """Hold each pod's fate to what fresh nodes would have given. Return the scheduler."""
    scheduler = Scheduler(plugin_class)
    for arrival in arrivals:
        suitable = set(NAMES) - arrival.closed - arrival.unwanted - arrival.avoided
        outcome, name = scheduler.place(arrival)
        if suitable - arrival.full:
            assert outcome == "bound", (outcome, arrival)
            assert name in suitable - arrival.full, (name, arrival)
        elif suitable:
            assert outcome == "evicted", (outcome, arrival)
            assert name in suitable, (name, arrival)
        else:
            assert outcome == "pending", (outcome, arrival)
    assert scheduler.oldest < SECONDS
    return scheduler
