"""Prometheus metrics. Every label's values are fixed, and no request can add one."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from kubesched_extender.protocol import VERBS, Answer, Outcome, Verb
from kubesched_extender.worker import Worker

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics:
    def __init__(self, worker: Worker) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        ProcessCollector("kubesched_plugin", pid=lambda: worker.pid, registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, namespace="kubesched", registry=registry)

        self.in_flight = Gauge(
            "kubesched_requests_in_flight", "Requests being read or answered.", registry=registry
        )
        self._seconds = Histogram(
            "kubesched_request_duration_seconds",
            "From a request's headers to its answer, with any wait for its turn.",
            ["verb"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self._requests = counter("requests", "Requests answered.", "verb", "outcome")
        lookups = counter("node_cache_lookups", "Nodes in successful requests.", "result")
        self._hits, self._misses = lookups.labels("hit"), lookups.labels("miss")
        self._replays = counter("replays", "Times that /prioritize ran PreFilter and Filter first.")
        restarts = counter("plugin_restarts", "Times that the plugin's process was replaced.")
        worker.on_restart = restarts.inc
        # An alert on a rate needs the series to exist before its first failure.
        for verb in VERBS:
            self._seconds.labels(verb)
            for outcome in Outcome:
                self._requests.labels(verb, outcome)

    def observe(self, verb: Verb, answer: Answer, seconds: float) -> None:
        self._requests.labels(verb, answer.outcome).inc()
        self._seconds.labels(verb).observe(seconds)
        self._hits.inc(answer.nodes_cached)
        self._misses.inc(answer.nodes_encoded)
        self._replays.inc(answer.replayed)
