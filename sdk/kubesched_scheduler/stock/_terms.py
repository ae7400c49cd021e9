"""A pod's affinity and anti-affinity terms, and the running pods' terms that concern a pod."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple
from weakref import WeakKeyDictionary

from kubesched.v1 import PodAffinityTerm
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.stock._census import Census, Host
from kubesched_scheduler.stock._selecting import Label, Selector
from kubesched_scheduler.stock._template import Template

_AFFINITY_TAG = b"\x92\x01"
"""How `spec.affinity` begins in protobuf. Most pods lack these bytes, and so need no decoding."""


class Kind(Enum):
    REQUIRED_AFFINITY = auto()
    REQUIRED_ANTI_AFFINITY = auto()
    PREFERRED = auto()


class Target(NamedTuple):
    """The pods that a term selects."""

    selector: Selector | None
    namespaces: frozenset[str]
    namespace_selector: Selector | None


class Term(NamedTuple):
    kind: Kind
    target: Target
    topology_key: str
    weight: int
    """Of a preferred term. It is negative for anti-affinity."""


_known: WeakKeyDictionary[Template, tuple[Term, ...]] = WeakKeyDictionary()


def terms_of(pod: Template) -> tuple[Term, ...]:
    """Return all of a pod's terms. Raise ValueError if a selector is invalid."""
    if not pod.spec.affinity._data:
        return ()
    if (terms := _known.get(pod)) is None:
        terms = _known[pod] = tuple(_read(pod))
    return terms


def _read(pod: Template) -> Iterator[Term]:
    for rules, kind, sign in (
        (pod.spec.affinity.pod_affinity, Kind.REQUIRED_AFFINITY, 1),
        (pod.spec.affinity.pod_anti_affinity, Kind.REQUIRED_ANTI_AFFINITY, -1),
    ):
        for term in rules.required_during_scheduling_ignored_during_execution:
            yield Term(kind, _target(pod, term), term.topology_key, 0)
        for each in rules.preferred_during_scheduling_ignored_during_execution:
            term = each.pod_affinity_term
            yield Term(Kind.PREFERRED, _target(pod, term), term.topology_key, sign * each.weight)


def _target(pod: Template, term: PodAffinityTerm) -> Target:
    selector = Selector.of(term.label_selector)
    # The API server merges these keys into the selector of a pod that it stores.
    for keys, operator in ((term.match_label_keys, "In"), (term.mismatch_label_keys, "NotIn")):
        if selector and keys:
            merged = {requirement[0] for requirement in selector.requirements}
            selector = selector.narrowed((k for k in keys if k not in merged), operator, pod.labels)
    namespace_selector = Selector.of(term.namespace_selector)
    namespaces = term.namespaces if term.namespaces or namespace_selector else [pod.namespace]
    return Target(selector, frozenset(namespaces), namespace_selector)


def running_terms(census: Census, pod: Template) -> list[Term]:
    """Return the distinct terms of running pods whose label selector matches this pod."""
    index = census.index(_terms_by_label)
    if not index:
        return []
    found = {term for label in (None, *pod.labels.items()) for term in index.get(label, ())}
    return [t for t in found if t.target.selector and t.target.selector.matches(pod.labels)]


def holders(census: Census, term: Term) -> Mapping[str, int]:
    """Return how often running pods have this term, by node."""
    return census.index(_nodes_by_term).get(term, {})


def _valid_terms(host: Host, pod: ApiObject) -> Iterable[Term]:
    if _AFFINITY_TAG in pod.data:
        with suppress(ValueError):  # The scheduler also passes over such a running pod's terms.
            return terms_of(host.template(pod))
    return ()


def _terms_by_label(host: Host, pod: ApiObject) -> list[tuple[Label | None, Term]]:
    """List each term under labels of which a matching pod must have one, or else under None."""
    entries: list[tuple[Label | None, Term]] = []
    for term in _valid_terms(host, pod):
        if selector := term.target.selector:
            anchors = selector.anchors()
            entries += [(label, term) for label in anchors[-1]] if anchors else [(None, term)]
    return entries


def _nodes_by_term(host: Host, pod: ApiObject) -> list[tuple[Term, str]]:
    return [(term, host.name) for term in _valid_terms(host, pod)]
