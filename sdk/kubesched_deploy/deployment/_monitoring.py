"""Prometheus alerts for a second scheduler, and the Prometheus Operator's objects for them."""

from collections.abc import Iterator
from typing import NamedTuple

from kubesched_deploy.deployment._identity import Manifest
from kubesched_deploy.deployment._routes import Route


class _Alert(NamedTuple):
    name: str
    query: str
    """With OURS for the labels that select this scheduler's pods."""
    lasting: str
    summary: str
    severity: str = "warning"


_SCHEDULER = (
    _Alert(
        "NoLeader",
        "absent(leader_election_master_status{OURS} == 1)",
        "5m",
        "No replica holds the lease, so its pods are not scheduled.",
        "critical",
    ),
    _Alert(
        "SchedulingErrors",
        'sum(rate(scheduler_schedule_attempts_total{OURS,result="error"}[5m])) > 0',
        "10m",
        "Attempts end in errors. The pods' FailedScheduling events say why.",
    ),
)
_SERVER = (
    _Alert(
        "PluginNotReady",
        "kubesched_ready{OURS} == 0",
        "5m",
        "The plugin's view of the cluster is missing or stale.",
        "critical",
    ),
    _Alert(
        "PluginFailing",
        'sum(rate(kubesched_requests_total{OURS,outcome!~"ok|refused"}[5m])) > 0',
        "10m",
        "Requests to the plugin fail. Its log says why.",
    ),
    _Alert(
        "PluginRestarting",
        "increase(kubesched_plugin_restarts_total{OURS}[15m]) > 2",
        "1m",
        "The plugin's process crashes, hangs or fills its memory.",
    ),
    _Alert(
        "WatchLagging",
        "histogram_quantile(0.9, sum by (le, pod) "
        "(rate(kubesched_watch_lag_seconds_bucket{OURS}[5m]))) > 2",
        "10m",
        "Changes in the cluster reach the plugin late.",
    ),
    _Alert(
        "DataStale",
        "time() - kubesched_refresh_last_success_timestamp_seconds{OURS} > 3600",
        "5m",
        "The plugin's refresh() has not succeeded for an hour.",
    ),
)


def alert_rules(route: Route) -> Manifest:
    """The content of a rule file. It expects the labels `namespace` and `pod` on each series."""
    identity = route.identity
    ours = f'namespace="{identity.namespace}",pod=~"{_pod_names(identity.name)}"'
    rules = [
        {
            "alert": f"Kubesched{alert.name}",
            "expr": alert.query.replace("OURS", ours),
            "for": alert.lasting,
            "labels": {"severity": alert.severity, "scheduler": identity.scheduler_name},
            "annotations": {"summary": f"Scheduler {identity.scheduler_name}: {alert.summary}"},
        }
        for alert in (*_SCHEDULER, *(_SERVER if route.needs else ()))
    ]
    return {"groups": [{"name": identity.name, "rules": rules}]}


def operator_objects(route: Route) -> Iterator[Manifest]:
    identity, version = route.identity, "monitoring.coreos.com/v1"
    # The scheduler signs its own certificate each time it starts.
    own = {"port": "scheduler", "scheme": "https", "tlsConfig": {"insecureSkipVerify": True}}
    spec = {
        "selector": {"matchLabels": identity.labels},
        "podMetricsEndpoints": [own, *([{"port": "plugin"}] if route.needs else [])],
    }
    yield identity.object(version, "PodMonitor", spec=spec)
    yield identity.object(version, "PrometheusRule", spec=alert_rules(route))


def _pod_names(deployment: str) -> str:
    """A pod has its ReplicaSet's name, cut to 58 characters, and five more."""
    return f"{deployment}-[^-]+-[^-]+" if len(deployment) <= 46 else f"{deployment[:58]}.*"
