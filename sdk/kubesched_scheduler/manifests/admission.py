"""What the API server does to a new pod once it has its defaults.

The rules are those of the admission plugins that are on by default, in their order, and then of
the pod's storage strategy: plugin/pkg/admission and pkg/registry/core/pod in k8s.io/kubernetes.
"""

from collections import defaultdict
from collections.abc import Iterator

from kubesched_scheduler.manifests.checking import Checker
from kubesched_scheduler.manifests.defaults import (
    Manifest,
    complete_pod_level_resources,
    containers,
    qos_class,
)
from kubesched_scheduler.manifests.entries import Entry
from kubesched_scheduler.manifests.problems import quote
from kubesched_scheduler.manifests.schema import declare

_OBJECT = {"apiVersion": "string", "kind": "string", "metadata": "ObjectMeta"}
_AMOUNTS = ("default", "defaultRequest", "max", "maxLimitRequestRatio", "min")
SCHEMA = declare(
    LimitRange={**_OBJECT, "spec": "LimitRangeSpec"},
    LimitRangeSpec={"limits": "list LimitRangeItem"},
    LimitRangeItem={"type": "string", **dict.fromkeys(_AMOUNTS, "map quantity")},
    PriorityClass={
        **_OBJECT,
        "value": "int32",
        "globalDefault": "bool",
        "description": "string",
        "preemptionPolicy": "string",
    },
    RuntimeClass={
        **_OBJECT,
        "handler": "string",
        "overhead": "Overhead",
        "scheduling": "Scheduling",
    },
    Overhead={"podFixed": "map quantity"},
    Scheduling={"nodeSelector": "map string", "tolerations": "list Toleration"},
    ServiceAccount={
        **_OBJECT,
        "automountServiceAccountToken": "bool",
        "imagePullSecrets": "list LocalObjectReference",
        "secrets": "list mapping",
    },
)
KINDS = ("LimitRange", "PriorityClass", "RuntimeClass", "ServiceAccount")

_PREEMPTS = "PreemptLowerPriority"
_TOKEN_PREFIX = "kube-api-access-"
_TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
_NAMESPACE_FIELD = {"apiVersion": "v1", "fieldPath": "metadata.namespace"}
_TOKEN_VOLUME = {
    "defaultMode": 0o644,
    "sources": [
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": _NAMESPACE_FIELD}]}},
    ],
}
_GATED = {
    "type": "PodScheduled",
    "status": "False",
    "reason": "SchedulingGated",
    "message": "Scheduling is blocked due to non-empty scheduling gates",
}
_APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"
_APP_ARMOR_TYPES = {"unconfined": "Unconfined", "runtime/default": "RuntimeDefault"}


def was_admitted(entry: Entry) -> bool:
    """Whether a pod comes from a cluster, whose policies may have changed since."""
    return bool(entry.text("metadata", "uid") or entry.text("metadata", "resourceVersion"))


class Admission:
    """Holds the objects that admission consults."""

    def __init__(self) -> None:
        # Kind and namespace -> name -> object.
        self._objects: defaultdict[tuple[str, str], dict[str, Manifest]] = defaultdict(dict)

    def add(self, checker: Checker, entry: Entry) -> None:
        kind, namespace, name = entry.address
        scope = "" if kind.endswith("Class") else namespace
        self._objects[kind, scope][name] = checker.message(kind, entry.value, entry.path)

    def admit(self, pod: Manifest) -> list[str]:
        """Change a checked pod in place. Return what a cluster would do otherwise."""
        spec, namespace = pod["spec"], pod["metadata"]["namespace"]
        for limit_range in self._objects["LimitRange", namespace].values():
            _limit(pod, limit_range)
        _service_account(pod, self._objects["ServiceAccount", namespace])
        problems = self.prioritize(pod)
        _default_tolerations(spec)
        problems += _runtime_class(spec, self._objects["RuntimeClass", ""])
        complete_pod_level_resources(pod)
        _store(pod)
        return problems

    def prioritize(self, pod: Manifest) -> list[str]:
        """The step of `admit` that even a pod with a uid gets, if it has no priority."""
        return [*_priority(pod["spec"], self._objects["PriorityClass", ""])]


def _limit(pod: Manifest, limit_range: Manifest) -> None:
    defaults: dict[str, Manifest] = {"request": {}, "limit": {}}
    for item in limit_range.get("spec", {}).get("limits", ()):
        if item.get("type") == "Container":
            limits = item.get("max", {}) | item.get("default", {})
            defaults["limit"] |= limits
            defaults["request"] |= item.get("min", {}) | limits | item.get("defaultRequest", {})
    changes = []
    for key, label in (("containers", "container"), ("initContainers", "init container")):
        for container in pod["spec"].get(key, ()):
            for side, amounts in defaults.items():
                own = container.setdefault("resources", {}).setdefault(f"{side}s", {})
                if added := sorted(amounts.keys() - own.keys()):
                    own |= amounts | own
                    name = container.get("name", "")
                    changes.append(f"{', '.join(added)} {side} for {label} {name}")
    if changes:
        annotations = pod["metadata"].setdefault("annotations", {})
        annotations["kubernetes.io/limit-ranger"] = f"LimitRanger plugin set: {'; '.join(changes)}"
        pod["status"]["qosClass"] = qos_class(pod["spec"])


def _service_account(pod: Manifest, accounts: dict[str, Manifest]) -> None:
    spec = pod["spec"]
    if "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", ()):
        return
    name = spec["serviceAccountName"] = spec.get("serviceAccountName") or "default"
    spec["serviceAccount"] = name
    account = accounts.get(name, {})
    spec["imagePullSecrets"] = spec.get("imagePullSecrets") or account.get("imagePullSecrets", [])
    if not (account | spec).get("automountServiceAccountToken", True):
        return
    volumes = spec.setdefault("volumes", [])
    names = [volume.get("name", "") for volume in volumes]
    # The API server draws the last five characters at random.
    token = next(
        (name for name in names if name.startswith(_TOKEN_PREFIX)), _TOKEN_PREFIX + "xxxxx"
    )
    for container in containers(spec):
        mounts = container.setdefault("volumeMounts", [])
        if all(mount.get("mountPath") != _TOKEN_PATH for mount in mounts):
            mounts.append({"name": token, "readOnly": True, "mountPath": _TOKEN_PATH})
            if token not in names:
                names.append(token)
                volumes.append({"name": token, "projected": _TOKEN_VOLUME})


def _priority(spec: Manifest, classes: dict[str, Manifest]) -> Iterator[str]:
    name = spec.get("priorityClassName", "")
    defaults = [name for name, found in classes.items() if found.get("globalDefault")]
    if not name and defaults and not spec.get("priority"):
        name = spec["priorityClassName"] = min(defaults, key=lambda n: classes[n].get("value", 0))
        # They were filled in for a cluster without a default class.
        del spec["priority"]
        if spec["preemptionPolicy"] == _PREEMPTS:
            del spec["preemptionPolicy"]
    if name in classes:
        source = f"PriorityClass {quote(name)}"
        yield from _take(spec, "priority", classes[name].get("value", 0), source)
        policy = classes[name].get("preemptionPolicy", _PREEMPTS)
        yield from _take(spec, "preemptionPolicy", policy, source)
    elif "priority" not in spec:
        yield f"the input has no PriorityClass {quote(name)}, so the pod has no priority: add it"


def _take(holder: Manifest, key: str, value: object, source: str) -> Iterator[str]:
    if holder.setdefault(key, value) != value:
        yield f"the API server refuses a pod whose {quote(key)} differs from {source}: remove it"


def _default_tolerations(spec: Manifest) -> None:
    tolerations = spec.setdefault("tolerations", [])
    for key in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"):
        if not any(
            t.get("key", "") in (key, "") and t.get("effect", "") in ("NoExecute", "")
            for t in tolerations
        ):
            tolerations.append(
                {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
            )


def _runtime_class(spec: Manifest, classes: dict[str, Manifest]) -> Iterator[str]:
    if not (name := spec.get("runtimeClassName")):
        return
    source = f"RuntimeClass {quote(name)}"
    if name not in classes:
        yield f"the input has no {source}, so the pod lacks its overhead and node selector: add it"
        return
    if "overhead" in classes[name]:
        yield from _take(spec, "overhead", classes[name]["overhead"].get("podFixed", {}), source)
    if (scheduling := classes[name].get("scheduling")) is not None:
        for key, value in scheduling.get("nodeSelector", {}).items():
            yield from _take(spec.setdefault("nodeSelector", {}), key, value, source)
        spec["tolerations"] = _merged([*spec["tolerations"], *scheduling.get("tolerations", ())])


def _merged(tolerations: list[Manifest]) -> list[Manifest]:
    """Leave out each toleration that another one covers."""
    blank = dict.fromkeys(("key", "operator", "value", "effect"), "")
    full = [blank | toleration for toleration in tolerations]
    kept: list[Manifest] = []
    for index, one in enumerate(full):
        others = [*kept, *(later for later in full[index + 1 :] if later != one)]
        if not any(other == one or _covers(other, one) for other in others):
            kept.append(one)
    return kept


def _covers(wide: Manifest, narrow: Manifest) -> bool:
    exists, forever = wide["operator"] == "Exists", float("inf")
    longer = wide.get("tolerationSeconds", forever) >= narrow.get("tolerationSeconds", forever)
    return (
        (wide["key"] == narrow["key"] or (exists and not wide["key"]))
        and wide["effect"] in (narrow["effect"], "")
        and (longer or wide["effect"] != "NoExecute")
        and (exists or (narrow["operator"] == "Equal" and wide["value"] == narrow["value"]))
    )


def _store(pod: Manifest) -> None:
    metadata, spec = pod["metadata"], pod["spec"]
    metadata.setdefault("generation", 1)
    if spec.get("schedulingGates"):
        pod["status"].setdefault("conditions", [_GATED])
    for term in terms_with_label_keys(spec):
        _merge_label_keys(term, metadata.get("labels", {}))
    for container in containers(spec):
        if text := metadata.get("annotations", {}).get(_APP_ARMOR + container.get("name", "")):
            _app_armor(spec, container, text)


def terms_with_label_keys(spec: Manifest) -> list[Manifest]:
    """Return a pod's spread constraints and affinity terms, which may have `matchLabelKeys`."""
    terms = [*spec.get("topologySpreadConstraints", ())]
    for key in ("podAffinity", "podAntiAffinity"):
        affinity = spec.get("affinity", {}).get(key, {})
        preferred = affinity.get("preferredDuringSchedulingIgnoredDuringExecution", ())
        terms += affinity.get("requiredDuringSchedulingIgnoredDuringExecution", ())
        terms += [weighted.get("podAffinityTerm", {}) for weighted in preferred]
    return terms


def _merge_label_keys(term: Manifest, labels: Manifest) -> None:
    for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
        for key in term.get(field, ()):
            if key in labels and "labelSelector" in term:
                expressions = term["labelSelector"].setdefault("matchExpressions", [])
                added = {"key": key, "operator": operator, "values": [labels[key]]}
                if added not in expressions:
                    expressions.append(added)


def _app_armor(spec: Manifest, container: Manifest, annotation: str) -> None:
    if annotation in _APP_ARMOR_TYPES:
        profile = {"type": _APP_ARMOR_TYPES[annotation]}
    else:
        profile = {"type": "Localhost", "localhostProfile": annotation.removeprefix("localhost/")}
    if profile != spec["securityContext"].get("appArmorProfile"):
        container.setdefault("securityContext", {}).setdefault("appArmorProfile", profile)
