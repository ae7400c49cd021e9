"""`keep_nodes`. tests/sdk/test_keeping.py searches for breaches of its guarantees."""

import random
from datetime import timedelta

from fakes import Started, api_object
from keeping_model import NAMES, SECONDS, Arrival, Plugin, Reusing, Scheduler, check

from kubesched import (
    ActionType,
    ClusterEvent,
    EnqueueExtensions,
    FilterPlugin,
    PreFilterPlugin,
    ReservePlugin,
    Resource,
    ScoreExtensions,
    ScorePlugin,
    Status,
)
from kubesched._runtime import keeping

QUIET = Arrival()


def warm(plugin_class=Plugin):
    """The first pod shows that Reserve is called, and the second fills the store."""
    scheduler = Scheduler(plugin_class)
    for _ in range(2):
        scheduler.place(QUIET)
    return scheduler


def fetches(scheduler, arrival=QUIET):
    scheduler.host.fetched.clear()
    scheduler.place(arrival)
    return scheduler.host.fetched["node"]


def test_the_guarantees_hold_on_changing_nodes():
    dice = random.Random(1)

    def some():
        return frozenset(dice.sample(NAMES, dice.randrange(3)))

    scheduler = check(
        Arrival(some(), some(), some(), NAMES, dice.randrange(4), dice.randrange(2), n % 2)
        for n in range(60)
    )
    assert scheduler.retries > 0
    assert scheduler.oldest > 0


def test_a_cycle_fetches_only_the_first_node_that_passes_and_the_chosen_one():
    assert fetches(warm(), Arrival(choice=2)) == 2


def test_a_pod_created_later_gets_fresh_nodes():
    assert fetches(warm(), Arrival(after_seconds=SECONDS - 1)) == 1
    assert fetches(warm(), Arrival(after_seconds=SECONDS)) > len(NAMES)
    assert fetches(warm(), Arrival(after_seconds=-SECONDS)) > len(NAMES)


def test_a_backlog_of_one_age_gets_fresh_nodes_every_so_many_cycles():
    class Brief(Plugin):
        keep_nodes = timedelta(seconds=1)

    scheduler = warm(Brief)
    assert [n for n in range(1, 45) if fetches(scheduler) > 2] == [20, 40]


def test_a_pod_that_has_waited_or_has_no_creation_time_gets_fresh_nodes():
    for prepare in (
        lambda scheduler: scheduler.new_pod(tried=True),
        lambda scheduler: setattr(scheduler.host, "pod", api_object("web")),
    ):
        scheduler = warm()
        prepare(scheduler)
        scheduler.host.nodes["n1"] = api_object("n1", labels={"open": "False"})
        scheduler.plugin.prefilter()
        assert [scheduler.call("filter", name) for name in ("n0", "n1")] == [0, 2]


def test_nothing_is_kept_under_a_profile_that_never_calls_reserve():
    scheduler = Scheduler()
    scheduler.host.nodes = {name: api_object(name, labels={"open": "True"}) for name in NAMES}
    scheduler.new_pod()
    for _ in range(3):
        scheduler.plugin.prefilter()
        assert [scheduler.call("filter", name) for name in NAMES] == [0] * len(NAMES)
    assert scheduler.host.fetched["node"] == 3 * len(NAMES)


def test_reserve_runs_only_on_a_node_that_still_fits():
    reserved = []

    class Reserving(Plugin, ReservePlugin):
        def reserve(self, state, pod, node_name):
            reserved.append(node_name)

        def unreserve(self, state, pod, node_name):
            pass

    scheduler = warm(Reserving)
    assert scheduler.place(Arrival(closed={"n1"}, choice=1)) == ("bound", "n2")
    assert reserved == ["n0", "n0", "n2"]
    reasons = scheduler.host.got("set_status_reason")
    assert 'keep_nodes: the node "n1" has changed, so the pod will be tried again' in reasons


def test_a_refusal_that_still_holds_costs_no_retry():
    scheduler = Scheduler()
    for unwanted in ((), (), {"n0"}):
        outcome = scheduler.place(Arrival(closed=set(NAMES[1:]), unwanted=unwanted))
    assert (outcome, scheduler.retries) == (("pending", None), 0)


def test_another_pods_post_filter_hears_of_no_old_refusal():
    scheduler = Scheduler()
    for _ in range(3):
        scheduler.place(Arrival(closed={"n1"}))
    scheduler.host.nodes["n1"] = api_object("n1", labels={"open": "True"})
    scheduler.host.pod = api_object("refused-by-an-earlier-pre-filter")
    assert scheduler.plugin.postfilter() == 2


def test_the_handle_always_gives_fresh_nodes():
    seen = []

    class Comparing(Plugin):
        def __init__(self, config, handle):
            self.handle = handle

        def score(self, state, pod, node_info):
            both = node_info, self.handle.nodes[node_info.name]
            seen[:] = [each.node.metadata.labels["since"] for each in both]
            return 0

    warm(Comparing).place(Arrival(after_seconds=2))
    assert seen == ["0", "2"]


class Normalizing(ScorePlugin, ScoreExtensions):
    keep_nodes = timedelta(seconds=SECONDS)

    def score(self, state, pod, node_info):
        return len(node_info.node.metadata.name)

    def normalize_score(self, state, pod, scores):
        pass


def test_scores_that_are_normalized_use_kept_nodes_too():
    scheduler = Scheduler(Normalizing)
    scheduler.new_pod()
    for _ in range(2):
        scheduler.host.fetched.clear()
        assert (scheduler.plugin.prefilter(), scheduler.plugin.prescore()) == (0, 0)
    assert (scheduler.call("score", "n2") >> 32, scheduler.host.fetched["node"]) == (2, 0)


def test_the_store_is_bounded_by_count_and_by_bytes():
    class Host:
        def node(self, name):
            return data

    for data, most in ((b"x", 5000), (bytes(2**20), 24), (b"", 0)):
        nodes = keeping.KeptNodes(Host())
        assert all(nodes[str(number)]._data == data for number in range(most + 2))
        assert len(nodes) == most


def counted(calls, keys):
    """Return a plugin that takes each pod's key from `keys`, and notes its calls in `calls`."""

    class Counted(Reusing):
        def pre_filter(self, state, pod):
            calls.clear()
            if keys[-1] is not None:
                self.handle.reuse_results(keys[-1])

        def filter(self, state, pod, node_info):
            calls.append(f"filter {node_info.name}")
            return super().filter(state, pod, node_info)

        def score(self, state, pod, node_info):
            calls.append(f"score {node_info.name}")
            return super().score(state, pod, node_info)

    return Counted


def test_a_replica_runs_filter_only_on_the_first_node_that_passes_and_the_chosen_one():
    calls, keys, arrival = [], ["a"], Arrival(closed={"n3"}, choice=2)
    scheduler = Scheduler(counted(calls, keys))
    counts = []
    for key, seconds in [("a", 0)] * 3 + [("b", 0), (None, 0), ("a", SECONDS), ("a", 0)]:
        keys.append(key)
        assert scheduler.place(arrival._replace(after_seconds=seconds)) == ("bound", "n2")
        counts.append(len(calls))
    assert counts == [7, 8, 2, 8, 8, 8, 2]
    assert calls == ["filter n0", "filter n2"]
    assert scheduler.host.got("set_status_reason") == ["closed"] * len(counts)


def test_a_wrong_key_costs_a_retry_and_misplaces_no_pod():
    unwanted = set(NAMES) - {"n1"}
    history = [QUIET, QUIET, Arrival(avoided={"n1"}, choice=1)]
    history += [Arrival(avoided={"n1"}), Arrival(unwanted=unwanted)]
    assert check(history, Reusing).retries == 2


def test_an_error_is_not_reused():
    failing = set()

    class Failing(Reusing):
        def filter(self, state, pod, node_info):
            return Status.error("once") if node_info.name in failing else None

    scheduler = Scheduler(Failing)
    scheduler.place(QUIET)
    for failing_now, code in ((["n1"], 1), ([], 0)):
        failing = set(failing_now)
        scheduler.plugin.prefilter()
        assert [scheduler.call("filter", name) for name in ("n0", "n1")] == [0, code]


def test_the_results_of_the_least_recently_used_keys_are_dropped():
    nodes = keeping.KeptNodes(Started(Plugin).host)
    for number in range(keeping.MOST_KEYS + 1):
        nodes.results_for(str(number)).verdicts["n0"] = None
        assert nodes.results_for("0").verdicts
    assert not nodes.results_for("1").verdicts
    nodes.results_for("0").scores.update(dict.fromkeys(range(keeping.MOST_RESULTS)))
    nodes.results_for("new")
    assert not nodes.results_for("0").scores


def test_reuse_results_says_what_it_needs():
    class Bare(PreFilterPlugin):
        __init__, pre_filter = Reusing.__init__, Reusing.pre_filter

    plugin = Started(Bare)
    assert plugin.prefilter() == 1
    assert "or `keep_nodes`, for the wasm scheduler" in plugin.host.got("set_status_reason")[0]


def test_a_plugins_own_events_gain_the_one_that_retries_a_pod():
    class Listening(EnqueueExtensions, FilterPlugin):
        keep_nodes, filter = Plugin.keep_nodes, Plugin.filter

        def events_to_register(self):
            yield from events

    for events, sent in (  # noqa: B007
        ([ClusterEvent(Resource.NODE, ActionType.ADD)], [[(1, 1), (0, 1 << 12)]]),
        ([], []),
    ):
        plugin = Started(Listening)
        plugin.enqueue()
        assert plugin.host.got("set_cluster_events") == sent
