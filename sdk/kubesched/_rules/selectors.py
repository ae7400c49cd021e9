"""Label selectors, node selectors and node affinity, matched as Kubernetes matches them.

A selector is checked once and matched against every node, so its checked form is cached by its
bytes, for as long as the instance lives.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from kubesched._objects.accelerate import accelerated
from kubesched._objects.types import LabelSelector, Node, NodeSelector, NodeSelectorTerm, Pod

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_KEY = re.compile(rf"(?:(?=[^/]{{1,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_NAME}")
_VALUE = re.compile(f"(?:{_NAME})?")
_INTEGER = re.compile(r"([+-]?)0*([0-9]{1,19})")

_LABEL_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_NODE_OPERATORS = (*_LABEL_OPERATORS, "Gt", "Lt")

# Key, operator and values.
Requirement = tuple[str, str, tuple[str, ...]]


class _Term(NamedTuple):
    labels: tuple[Requirement, ...] = ()
    fields: tuple[Requirement, ...] = ()
    problem: str = ""
    weight: int = 1


class _Affinity:
    """A pod's terms. Only the latest pod's are kept: a hook asks about one pod for every node."""

    __slots__ = ("pod", "preferred", "problem", "required")

    def __init__(self, pod: Pod) -> None:
        self.pod = pod
        affinity = pod.spec.affinity.node_affinity
        selector = tuple((key, "In", (value,)) for key, value in pod.spec.node_selector.items())
        self.required: tuple[_Term, ...] | None = (_Term(selector),) if selector else None
        if required := affinity.required_during_scheduling_ignored_during_execution:
            self.required = tuple(
                _Term(selector + term.labels, term.fields)
                for term in _terms(required._data)
                if term.labels or term.fields
            )
        self.preferred = tuple(
            _term(each.preference._data)._replace(weight=each.weight)
            for each in affinity.preferred_during_scheduling_ignored_during_execution
            if each.weight
        )
        self.problem = next((term.problem for term in self.preferred if term.problem), "")


_latest = _Affinity(Pod())


def _affinity_of(pod: Pod) -> _Affinity:
    global _latest
    affinity = _latest = _Affinity(pod)
    return affinity


def matches_label_selector(selector: LabelSelector, labels: Mapping[str, str]) -> bool:
    """Return whether the labels match. Raise ValueError if the selector is invalid.

    An unset selector matches nothing, and an empty one matches everything.
    """
    return bool(selector) and _all_met(label_requirements(selector._data), labels)


def matches_node_selector(selector: NodeSelector, node: Node) -> bool:
    """Return whether any term matches the node. An empty or invalid term matches no node."""
    return _weigh(_terms(selector._data), node) > 0


def matches_required_node_affinity(pod: Pod, node: Node) -> bool:
    """Return whether the node meets the pod's `nodeSelector` and its required node affinity."""
    affinity = _latest
    if affinity.pod is not pod:
        affinity = _affinity_of(pod)
    return affinity.required is None or _weigh(affinity.required, node) > 0


def preferred_node_affinity_score(pod: Pod, node: Node) -> int:
    """Return the summed weights of the pod's preferred terms that the node matches.

    Raise ValueError if a term is invalid.
    """
    affinity = _latest
    if affinity.pod is not pod:
        affinity = _affinity_of(pod)
    if affinity.problem:
        raise ValueError(affinity.problem)
    return _weigh(affinity.preferred, node)


def named_nodes(selector: NodeSelector) -> set[str] | None:
    """Return the only nodes that can match, if every term lists nodes by name, as a DaemonSet's do.

    Return None if any term could match a node whatever its name.
    """
    by_term = [
        [set(f.values) for f in term.match_fields if (f.key, f.operator) == ("metadata.name", "In")]
        for term in selector.node_selector_terms
    ]
    if not by_term or not all(by_term):
        return None
    return {name for lists in by_term for name in set.intersection(*lists)}


@accelerated
def _weigh(terms: tuple[_Term, ...], node: Node) -> int:
    return sum(term.weight for term in terms if _matches(term, node))


def _matches(term: _Term, node: Node) -> bool:
    if not term.labels and not term.fields:
        return False
    metadata = node.metadata
    if not _all_met(term.labels, metadata.labels):
        return False
    if term.fields and metadata.name:
        for key, operator, (value,) in term.fields:
            # A node has this one field; any other reads as empty.
            actual = metadata.name if key == "metadata.name" else ""
            if (actual == value) != (operator == "In"):
                return False
    return True


@accelerated
def _all_met(requirements: tuple[Requirement, ...], labels: Mapping[str, str]) -> bool:
    for key, operator, values in requirements:
        value = labels.get(key)
        if value is None:
            met = operator in ("NotIn", "DoesNotExist")
        elif operator == "In":
            met = value in values
        elif operator == "NotIn":
            met = value not in values
        elif operator in ("Gt", "Lt"):
            number, bound = _int64(value), int(values[0])
            met = number is not None and (number > bound if operator == "Gt" else number < bound)
        else:
            met = operator == "Exists"
        if not met:
            return False
    return True


meets_requirements = _all_met


def _int64(text: str) -> int | None:
    match = _INTEGER.fullmatch(text)
    if match and -(2**63) <= (number := int(match[1] + match[2])) < 2**63:
        return number
    return None


@lru_cache(maxsize=256)
def label_requirements(data: bytes) -> tuple[Requirement, ...]:
    """Return the requirements of an encoded LabelSelector. Raise ValueError if one is invalid."""
    selector = LabelSelector(data)
    requirements: list[Requirement] = [(k, "In", (v,)) for k, v in selector.match_labels.items()]
    requirements += [(e.key, e.operator, e.values) for e in selector.match_expressions]
    for requirement in requirements:
        _check(requirement, _LABEL_OPERATORS)
    return tuple(requirements)


@lru_cache(maxsize=256)
def _terms(data: bytes) -> tuple[_Term, ...]:
    return tuple(_term(term._data) for term in NodeSelector(data).node_selector_terms)


@lru_cache(maxsize=256)
def _term(data: bytes) -> _Term:
    term = NodeSelectorTerm(data)
    labels = tuple((e.key, e.operator, e.values) for e in term.match_expressions)
    fields = tuple((e.key, e.operator, e.values) for e in term.match_fields)
    try:
        for requirement in labels:
            _check(requirement, _NODE_OPERATORS)
    except ValueError as error:
        return _Term(problem=str(error))
    for key, operator, values in fields:
        if operator not in ("In", "NotIn") or len(values) != 1:
            return _Term(problem=f"invalid matchFields on {key!r}: use In or NotIn with one value")
    return _Term(labels, fields)


def _check(requirement: Requirement, operators: tuple[str, ...]) -> None:
    key, operator, values = requirement
    if not _KEY.fullmatch(key):
        problem = "that is not a valid label key"
    elif operator not in operators:
        problem = f"the operator {operator!r} is none of {', '.join(operators)}"
    elif operator in ("In", "NotIn") and not values:
        problem = f"{operator} needs at least one value"
    elif operator in ("Exists", "DoesNotExist") and values:
        problem = f"{operator} takes no values"
    elif operator in ("Gt", "Lt") and (len(values) != 1 or _int64(values[0]) is None):
        problem = f"{operator} needs exactly one value, an integer"
    elif invalid := [value for value in values if not _VALUE.fullmatch(value)]:
        problem = f"{invalid[0]!r} is not a valid label value"
    else:
        return
    raise ValueError(f"invalid selector on {key!r}: {problem}")
