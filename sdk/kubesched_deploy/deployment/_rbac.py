"""What the scheduler's pod may do.

Its containers share one ServiceAccount. That gets the cluster's own two roles for a scheduler,
which follow the cluster's version, and beyond them only its lease and what the plugin lacks.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from kubesched_deploy.deployment._identity import Identity, Manifest
from kubesched_extender.needs import READ, Rule
from kubesched_extender.usage import KEEP_USAGE, usage_maps

_GROUP = "rbac.authorization.k8s.io"
_BUILT_IN = ("kube-scheduler", "volume-scheduler")
_READS = {
    "": "namespaces nodes persistentvolumeclaims persistentvolumes pods replicationcontrollers"
    " services",
    "apps": "replicasets statefulsets",
    "policy": "poddisruptionbudgets",
    "resource.k8s.io": "deviceclasses resourceclaims resourceslices",
    "storage.k8s.io": "csidrivers csinodes csistoragecapacities storageclasses",
}
GRANTED = {
    **{(group, name): ("get", *READ) for group, names in _READS.items() for name in names.split()},
    ("", "pods/binding"): ("create",),
    ("", "pods/status"): ("patch",),
    ("events.k8s.io", "events"): ("create",),
}
"""What those two roles allow in every supported version, of all that a plugin may need."""


def access(identity: Identity, needed: Iterable[Rule]) -> Iterator[Manifest]:
    yield identity.object("v1", "ServiceAccount")
    for name in _BUILT_IN:
        yield _binding(identity, f":{name}", None, f"system:{name}")
    # The built-in role may create any lease, but only renew the default scheduler's.
    lease = Rule("coordination.k8s.io", "leases", ("get", "update")).manifest
    lease["resourceNames"] = [identity.name]
    yield from role(identity, ":lease", identity.namespace, [lease])
    lacking = defaultdict(list)
    for rule in needed:
        if not set(rule.verbs) <= set(GRANTED.get((rule.group, rule.resource), ())):
            lacking[rule.namespace].append(rule.manifest)
    for namespace, rules in lacking.items():
        yield from role(identity, ":plugin", namespace, rules)


def usage_access(identity: Identity) -> Iterator[Manifest]:
    """The manifests have no such ConfigMap, so applying them again leaves the history as it is."""
    rule = KEEP_USAGE.manifest | {"resourceNames": [*usage_maps(identity.name)]}
    yield from role(identity, ":usage", identity.namespace, [rule])


def role(
    identity: Identity, suffix: str, namespace: str | None, rules: list[dict[str, list[str]]]
) -> Iterator[Manifest]:
    yield identity.object(f"{_GROUP}/v1", _kind(namespace), suffix, namespace, rules=rules)
    yield _binding(identity, suffix, namespace, identity.name + suffix)


def _binding(identity: Identity, suffix: str, namespace: str | None, name: str) -> Manifest:
    account = {"kind": "ServiceAccount", "name": identity.name, "namespace": identity.namespace}
    return identity.object(
        f"{_GROUP}/v1",
        f"{_kind(namespace)}Binding",
        suffix,
        namespace,
        roleRef={"apiGroup": _GROUP, "kind": _kind(namespace), "name": name},
        subjects=[account],
    )


def _kind(namespace: str | None) -> str:
    return "Role" if namespace else "ClusterRole"
