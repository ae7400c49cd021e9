"""Prometheus metrics. Every label has a bounded set of values."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.samples import Sample

from kubesched_extender.server.kube.watcher import Watcher
from kubesched_extender.server.object_cache import ObjectCache
from kubesched_extender.server.supervisor import Supervisor
from kubesched_extender.shared import log
from kubesched_extender.shared.orders import AccountState, Planned, QueueState
from kubesched_extender.shared.protocol import Answer, RequestOutcome, Verb

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_NAMING = frozenset({"queue", "account", "group", "group_namespace"})
"""The labels whose values come from the cluster's tenants."""


class _Maker:
    def __init__(self, registry: CollectorRegistry) -> None:
        self.counter = partial(Counter, namespace="kubesched", registry=registry)
        self.gauge = partial(Gauge, namespace="kubesched", registry=registry)
        self.histogram = partial(
            Histogram, namespace="kubesched", registry=registry, buckets=_BUCKETS
        )


class Metrics(Collector):
    """Collecting waits for the plugin's process, so do it off the event loop."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        ProcessCollector("kubesched_plugin", pid=lambda: supervisor.pid, registry=registry)
        make = _Maker(registry)
        info = make.gauge("plugin_info", "Which plugin is served.", ["name", "version", "digest"])
        info.labels(supervisor.plugin.name, *supervisor.plugin.identity).set(1)
        self.ready = make.gauge("ready", "Whether /readyz succeeds.")
        self.in_flight = make.gauge("requests_in_flight", "Requests being read or answered.")
        self._seconds = make.histogram(
            "request_duration_seconds",
            "From a request's headers to its answer, with any wait for its turn.",
            ["verb"],
        )
        self._requests = make.counter("requests", "Requests answered.", ["verb", "outcome"])
        self._replays = make.counter("replays", "Times that scoring ran Filter again first.")
        self.restarts = make.counter(
            "plugin_restarts", "Times that the plugin's process, or an instance, was replaced."
        )

    def expect(self, verbs: Iterable[Verb]) -> None:
        """An alert on a rate needs the series to exist before its first failure."""
        for verb in verbs:
            self._seconds.labels(verb)
            for outcome in RequestOutcome:
                self._requests.labels(verb, outcome)

    def observe(self, verb: Verb, answer: Answer, seconds: float) -> None:
        self._requests.labels(verb, answer.outcome).inc()
        self._seconds.labels(verb).observe(seconds)
        self._replays.inc(answer.replayed)

    def collect(self) -> Iterator[Metric]:
        ours = [*self.registry.collect(), *self._refreshes()]
        yield from ours
        taken = {family.name for family in ours}
        for family in self._supervisor.scrape():
            if family.name in taken:
                log.warn_once(f"the plugin's metric {family.name} is the server's; rename it")
            else:
                yield family

    def _refreshes(self) -> Iterator[Metric]:
        if self._supervisor.plugin.refreshes:
            tally = self._supervisor.refreshes
            name, meaning = "last_success_timestamp_seconds", "When refresh() last succeeded, or 0."
            yield GaugeMetricFamily(f"kubesched_refresh_{name}", meaning, tally.last_success)
            meaning = "Calls of refresh() that failed."
            yield CounterMetricFamily("kubesched_refresh_failures", meaning, tally.failures)


class WithoutNames(Collector):
    """For a caller that is not known: totals in place of each queue, group and account."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    def collect(self) -> Iterator[Metric]:
        for family in self._metrics.collect():
            if family.name.startswith("kubesched_") and family.type == "gauge":
                merged: dict[tuple[tuple[str, str], ...], list[float]] = {}
                for sample in family.samples:
                    labels = (each for each in sample.labels.items() if each[0] not in _NAMING)
                    merged.setdefault(tuple(labels), []).append(sample.value)
                family.samples = [
                    Sample(family.name, dict(key), max(x) if "oldest" in family.name else sum(x))
                    for key, x in merged.items()
                ]
            yield family


class WatchMetrics(Collector):
    def __init__(
        self, registry: CollectorRegistry, watchers: Sequence[Watcher], cache: ObjectCache
    ) -> None:
        self._watchers, self._cache = watchers, cache
        registry.register(self)
        make = _Maker(registry)
        self.lag = make.histogram(
            "watch_lag_seconds", "From placing a pod to the watch showing it."
        )
        self.holds = make.histogram(
            "hold_duration_seconds", "Waits to learn where the last pod went.", ["result"]
        )
        for result in ("placed", "expired"):
            self.holds.labels(result)
        self.reserved = make.gauge("reserved_pods", "Pods that the watch has yet to show bound.")
        self.waiting = make.gauge("waiting_pods", "Pods held at Permit.")
        self.refused = make.counter("refused_binds", "Binds that were refused, or given up.")
        self.outstanding = make.gauge(
            "outstanding_work", "Things that the server will do with no change in the cluster."
        )
        self.retries = make.counter("retries", "Rejected pods that were put up for another try.")
        self.events = make.counter("events", "The plugin's Events.", ["result"])

    def collect(self) -> Iterator[Metric]:
        labels = "api_version", "kind", "watched_namespace"
        objects = GaugeMetricFamily("kubesched_watch_objects", "Objects kept.", labels=labels)
        lists = CounterMetricFamily("kubesched_watch_lists", "Whole lists read.", labels=labels)
        silence = GaugeMetricFamily(
            "kubesched_watch_silence_seconds", "Since the API server last spoke.", labels=labels
        )
        versions = GaugeMetricFamily(
            "kubesched_watch_resource_version", "The last change seen.", labels=labels
        )
        for watcher in self._watchers:
            values = [part or "" for part in watcher.source[: len(labels)]]
            objects.add_metric(values, self._cache.count(watcher.source))
            versions.add_metric(values, watcher.version)
            lists.add_metric(values, watcher.lists)
            silence.add_metric(values, time.monotonic() - watcher.heard)
        yield from (objects, lists, silence, versions)


class PlanningMetrics(Collector):
    def __init__(self, registry: CollectorRegistry) -> None:
        self._queues: dict[str, QueueState] = {}
        self._accounts: dict[str, AccountState] = {}
        self._broken: dict[tuple[str, str], int] = {}
        registry.register(self)
        make = _Maker(registry)
        self._promised = make.gauge("promised_pods", "Pending pods for which room is kept.")
        self._missed = make.gauge("missed_wakeups", "Jobs that only the periodic retry has helped.")
        self.evictions = make.counter(
            "evictions", "Victims of the plugin's preemption.", ["result"]
        )
        for result in ("evicted", "spared", "dry_run"):
            self.evictions.labels(result)

    def observe(self, planned: Planned) -> None:
        self._promised.set(planned.promised)
        self._missed.set(planned.missed_wakeups)
        self._queues = planned.queues or self._queues
        self._accounts = self._accounts if planned.accounts is None else planned.accounts
        self._broken = self._broken if planned.broken_groups is None else planned.broken_groups

    def collect(self) -> Iterator[Metric]:
        yield from _waiting("queue", self._queues)
        yield from _waiting("account", self._accounts)
        usage = GaugeMetricFamily(
            "kubesched_account_usage",
            "What its pods have held, in units times seconds, fading by usage_half_life.",
            labels=["account", "resource"],
        )
        for name, account in self._accounts.items():
            for resource, amount in account.usage.items():
                usage.add_metric([name, resource], amount)
        missing = GaugeMetricFamily(
            "kubesched_group_missing_members",
            "How far a running group is below its minimum.",
            labels=["group_namespace", "group"],
        )
        for (namespace, name), count in self._broken.items():
            missing.add_metric([namespace, name[:253]], count)
        yield from (usage, missing)


def _waiting(label: str, states: Mapping[str, QueueState | AccountState]) -> Iterator[Metric]:
    pods = GaugeMetricFamily(f"kubesched_{label}_pods", "Pods that wait.", labels=[label])
    oldest = GaugeMetricFamily(
        f"kubesched_{label}_oldest_wait_seconds", "The age of its oldest pod.", labels=[label]
    )
    for name, state in states.items():
        pods.add_metric([name], state.pods)
        oldest.add_metric([name], max(time.time() - state.oldest, 0) if state.pods else 0)
    yield from (pods, oldest)
