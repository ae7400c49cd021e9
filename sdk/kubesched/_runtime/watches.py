"""What a plugin declares that it needs to see of the cluster."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from kubesched._objects.types import Node, Pod

_EXAMPLE = 'watches = [Pod, Watch("v1", "ConfigMap", namespace="prices")]'
_LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_UNWATCHABLE = {
    "": "Binding ComponentStatus",
    "authentication.k8s.io": "SelfSubjectReview TokenRequest TokenReview",
    "authorization.k8s.io": "LocalSubjectAccessReview SelfSubjectAccessReview"
    " SelfSubjectRulesReview SubjectAccessReview",
    "autoscaling": "Scale",
    "metrics.k8s.io": "NodeMetrics PodMetrics",
    "policy": "Eviction",
}
"""By API group, the well-known kinds that have no watch. `serve` asks the cluster about others."""


class Watch(NamedTuple):
    """An entry of a plugin's `watches`: a kind of object, in one namespace or in all.

        watches = [Pod, Watch("v1", "ConfigMap", namespace="limits")]

    `plural` is the name of the kind's resource, as `kubectl api-resources` shows it. Give it for a
    custom kind with an irregular plural, so that `kubesched manifests` grants the right access.

    If the cluster lacks an `optional` kind, such as a custom resource that is not installed, the
    plugin sees no objects of that kind. If the cluster lacks a kind that is not optional,
    `kubesched serve` does not become ready.
    """

    api_version: str
    kind: str
    namespace: str | None = None
    plural: str | None = None
    optional: bool = False


PODS, NODES = Watch("v1", "Pod"), Watch("v1", "Node")


def watches_of(plugin: type) -> tuple[Watch, ...]:
    """Return the class's `watches`, or raise ValueError with the problem and its fix."""
    declared = getattr(plugin, "watches", ())
    if isinstance(declared, Watch | type | str):
        raise ValueError(f"watches is not a list\nWrite it as in `{_EXAMPLE}`.")
    if not isinstance(declared, list | tuple | set | frozenset):
        return ()  # A method of that name, say.
    watches = sorted({_checked(each) for each in declared}, key=repr)
    versions: dict[str, str] = {}
    for watch in watches:
        if versions.setdefault(watch.kind, watch.api_version) != watch.api_version:
            raise ValueError(
                f"watches has {watch.kind} of both {versions[watch.kind]} and {watch.api_version}"
                "\nKeep one: handle.objects goes by the kind alone."
            )
    return tuple(
        watch
        for watch in watches
        if watch.namespace is None or watch._replace(namespace=None) not in watches
    )


def declaration(watches: Iterable[Watch]) -> str:
    """Return the line of source that declares these."""

    def shown(watch: Watch) -> str:
        if watch in (PODS, NODES):
            return watch.kind
        namespace = f', namespace="{watch.namespace}"' if watch.namespace else ""
        plural = f', plural="{watch.plural}"' if watch.plural else ""
        optional = ", optional=True" if watch.optional else ""
        return f'Watch("{watch.api_version}", "{watch.kind}"{namespace}{plural}{optional})'

    return f"watches = [{', '.join(map(shown, watches))}]"


def _checked(watch: object) -> Watch:
    if watch is Pod or watch is Node:
        return PODS if watch is Pod else NODES
    if not isinstance(watch, Watch):
        raise ValueError(
            f"watches holds {watch!r:.100}\nList only Pod, Node or a Watch: `{_EXAMPLE}`."
        )
    shapes = (
        (watch.api_version, rf"(?:{_LABEL}(?:\.{_LABEL})*/)?v[0-9][a-z0-9]*", '"v1" or "apps/v1"'),
        (watch.kind, "[A-Z][A-Za-z0-9]*", '"ConfigMap"'),
        ("default" if watch.namespace is None else watch.namespace, _LABEL, '"prices"'),
        ("octopi" if watch.plural is None else watch.plural, _LABEL, '"octopi"'),
    )
    for field, (value, shape, example) in zip(Watch._fields[:-1], shapes, strict=True):
        if not isinstance(value, str) or not re.fullmatch(shape, value):
            raise ValueError(
                f"a Watch has the {field} {value!r:.100}\nWrite it as a manifest does: {example}."
            )
    if Watch(*watch[:2]) in (PODS, NODES):
        watch = watch._replace(plural=None, optional=False)
    if watch.kind in _UNWATCHABLE.get(watch.api_version.rpartition("/")[0], "").split():
        raise ValueError(
            f"watches has {watch.kind} of {watch.api_version}, which no API server can watch"
            "\nRemove it. A RefreshPlugin can fetch such data at intervals."
        )
    if watch.namespace and watch._replace(namespace=None) in (PODS, NODES):
        raise ValueError(
            f"watches limits {watch.kind} to a namespace\nWrite just `{watch.kind}`: a node and its"
            " pods are always seen whole."
        )
    return watch
