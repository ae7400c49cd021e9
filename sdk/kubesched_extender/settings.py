"""What `kubesched serve` is told. docs/extender.md states the same defaults."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kubesched_build.limits import DEFAULT_MEMORY, MIB
from kubesched_scheduler.stock import NEWEST, Version


@dataclass(frozen=True)
class PlannerSettings:
    """For a plugin that has a queue hook, or preempts."""

    evictions_per_second: float = 20
    dry_run: bool = False
    profiles: Mapping[str, Any] = field(default_factory=dict)
    """The `stock.Settings` of each scheduler name whose pods are planned. Empty for all pods."""
    version: Version = NEWEST
    """Whose stock rules apply. The search beyond a sample, which has no planner, reads it too."""
    evicts_any: bool = False
    """Whether the pods of other schedulers may be victims."""


@dataclass(frozen=True)
class PluginSettings:
    path: Path
    config: str = ""
    severity: int = 0
    timeout: float = 4.0
    """Seconds for all hooks of a request; 0 for no limit. The scheduler gives up after 5."""
    memory: int = DEFAULT_MEMORY
    planner: PlannerSettings = field(default_factory=PlannerSettings)


PluginFor = Callable[[Version], PluginSettings]
"""Returns the settings for a cluster of that version."""


@dataclass(frozen=True)
class ClusterSettings:
    kubeconfig: Path | None = None
    """None for the pod's service account."""
    schedulers: tuple[str, ...] = ()
    """The profiles whose pods the plugin is for. Empty for all."""
    lease: str | None = None
    """The `namespace/name` of the scheduler's Lease, if the scheduler has standbys."""
    profiles: tuple[str, ...] = ()
    """Every profile of the scheduler, if its configuration was given."""
    stated_leases: tuple[str, ...] | None = None
    """The Lease in that configuration, or none if the scheduler holds no election."""


@dataclass(frozen=True)
class ServerSettings:
    host: str = "127.0.0.1"
    port: int = 8888
    body_limit: int = 128 * MIB
    cert_file: Path | None = None
    key_file: Path | None = None
    client_ca_file: Path | None = None
    probe_host: str = "127.0.0.1"
    probe_port: int | None = None
    scheduler_users: tuple[int, ...] = ()
    """Who may call over loopback, beside root and the server's own user."""
    public_metrics: bool = False
    """Whether anyone may read the names of queues, groups and accounts."""
