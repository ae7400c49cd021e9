"""Whether a scheduler suits the cluster's version of Kubernetes."""

from kubesched._internal import InputError
from kubesched_deploy.configuration import SERVE_INSTEAD, WASM_FAULTS, WASM_KUBERNETES
from kubesched_deploy.releases import Release
from kubesched_extender.needs import OLDEST_KUBERNETES
from kubesched_scheduler.manifests.objects import Warn
from kubesched_scheduler.stock import NEWEST

_OLDEST = 31
"""The first Kubernetes 1.x whose scheduler has /livez and /readyz."""


def cluster_release(version: str | None) -> Release:
    """Read the value of --kubernetes-version."""
    if version is None:
        raise InputError(
            "pass --kubernetes-version, since the scheduler must match the cluster; give the"
            " server's version from `kubectl version`"
        )
    release = Release.parse(version)
    if release.minor < _OLDEST:
        raise InputError(f"--kubernetes-version: {release} is not a version from 1.{_OLDEST}.0 on")
    return release


def stock_image(cluster: Release, warn: Warn) -> str:
    """Return the image of the cluster's own version of kube-scheduler."""
    if cluster.minor < OLDEST_KUBERNETES:
        warn(
            f"kubesched needs Kubernetes 1.{OLDEST_KUBERNETES} or later. On {cluster}, a pod that"
            " the plugin has refused may wait five minutes before it is tried again"
        )
    if cluster.minor > NEWEST.minor:
        warn(f"kubesched is tested up to Kubernetes {NEWEST}, and not on {cluster}")
    return f"registry.k8s.io/kube-scheduler:v{cluster}"


def check_wasm_skew(cluster: Release, warn: Warn, *, allowed: bool) -> None:
    """Kubernetes supports a scheduler of the API server's minor version, or of the one before."""
    behind = cluster.minor - WASM_KUBERNETES
    problem = f"the wasm scheduler is built on Kubernetes 1.{WASM_KUBERNETES}"
    if behind not in (0, 1):
        problem += f", which Kubernetes does not support beside an API server of {cluster}"
    problem += f". {WASM_FAULTS}" if behind > 0 else "."
    advice = f"{SERVE_INSTEAD}: leave out --wasm-scheduler"
    if behind not in (0, 1) and not allowed:
        raise InputError(f"{problem}\n{advice}. To deploy anyway, pass --allow-version-skew.")
    if behind:
        warn(f"{problem}\n{advice}.")
