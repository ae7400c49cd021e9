"""What `kubesched serve` is told. docs/extender.md states the same defaults."""

from dataclasses import dataclass
from pathlib import Path

from kubesched_build.limits import DEFAULT_MEMORY, MIB


@dataclass(frozen=True)
class PluginSettings:
    path: Path
    config: str = ""
    severity: int = 0
    timeout: float = 4.0
    """Seconds for all hooks of a request; 0 for no limit. The scheduler gives up after 5."""
    memory: int = DEFAULT_MEMORY
    watched: bool = False


@dataclass(frozen=True)
class ClusterSettings:
    kubeconfig: Path | None = None
    """None for the pod's service account."""
    schedulers: tuple[str, ...] = ()
    """The profiles whose pods the plugin is for. Empty for all."""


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
