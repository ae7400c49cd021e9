"""The objects of a second scheduler, in the order in which to create them."""

from collections.abc import Iterator

from kubesched_deploy.deployment._containers import CONFIG_FILE, PLUGIN_PORT
from kubesched_deploy.deployment._identity import Manifest
from kubesched_deploy.deployment._placement import Placement
from kubesched_deploy.deployment._rbac import access, usage_access
from kubesched_deploy.deployment._routes import Route
from kubesched_deploy.names import digest
from kubesched_scheduler.manifests import dump_yaml

_PRIORITY = 1_000_000_000
"""The highest that is not the system's, whose classes a managed cluster may keep to itself."""


def objects(route: Route, placement: Placement) -> Iterator[Manifest]:
    identity = route.identity
    if identity.given_namespace is None:
        namespace = identity.object("v1", "Namespace", namespace=None)
        for mode in ("enforce", "warn"):
            namespace["metadata"]["labels"][f"pod-security.kubernetes.io/{mode}"] = "restricted"
        yield namespace
    yield from access(identity, route.needs.rules if route.needs else ())
    if route.needs and route.needs.keeps_usage:
        yield from usage_access(identity)
    yield identity.object(
        "scheduling.k8s.io/v1",
        "PriorityClass",
        namespace=None,
        value=_PRIORITY,
        description="Keeps this scheduler from being evicted for the pods that it places.",
    )

    text = dump_yaml(route.config)
    checksum = digest(text)
    # Named by content, so that `kubectl rollout undo` brings the old configuration back too.
    suffix = f"-{checksum[:10]}"
    yield identity.object("v1", "ConfigMap", suffix, immutable=True, data={CONFIG_FILE: text})

    selector = {"matchLabels": identity.labels}
    annotations = {
        "checksum/config": checksum,
        # Otherwise the emptyDir would keep a cluster autoscaler from removing the pod's node.
        "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": _empty_dir(route),
    }
    if route.needs:
        annotations |= {"prometheus.io/scrape": "true", "prometheus.io/port": str(PLUGIN_PORT)}
    template = {
        "metadata": {"labels": identity.labels, "annotations": annotations},
        "spec": _pod(route, placement, identity.name + suffix),
    }
    strategy = {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}}
    yield identity.object(
        "apps/v1",
        "Deployment",
        spec={"replicas": 2, "selector": selector, "strategy": strategy, "template": template},
    )
    budget = {"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"}
    yield identity.object("policy/v1", "PodDisruptionBudget", spec={"selector": selector, **budget})


def _pod(route: Route, placement: Placement, config_map: str) -> Manifest:
    identity = route.identity
    apart = {
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": identity.labels},
    }
    preferred = [{"weight": 100, "podAffinityTerm": apart}]
    return {
        "serviceAccountName": identity.name,
        "priorityClassName": identity.name,
        **placement.pod_fields(),
        "affinity": {
            "podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}
        },
        "initContainers": [route.plugin],
        "containers": [route.scheduler],
        "volumes": [
            {"name": "config", "configMap": {"name": config_map}},
            {"name": _empty_dir(route), "emptyDir": {}},
            *route.volumes,
        ],
    }


def _empty_dir(route: Route) -> str:
    return "scratch" if route.needs else "module"
