"""Reads the `args` of the built-in plugins, and refuses those that kube-scheduler would."""

from collections.abc import Callable, Mapping
from typing import Any

from kubesched import Node, Pod
from kubesched.helpers import preferred_node_affinity_score
from kubesched.v1 import TopologySpreadConstraint
from kubesched_scheduler.manifests.encoding import encode
from kubesched_scheduler.manifests.problems import FieldError, FieldPath, quote
from kubesched_scheduler.stock import Version

Fields = dict[str, Any]

_STRATEGIES = ("LeastAllocated", "MostAllocated", "RequestedToCapacityRatio")
_ACTIONS = ("DoNotSchedule", "ScheduleAnyway")


def _one_of(value: str, allowed: tuple[str, ...], path: FieldPath) -> str:
    if value not in allowed:
        raise FieldError(path, f"{quote(value)} is not supported; use {' or '.join(allowed)}")
    return value


def _within(value: int, least: int, most: int, path: FieldPath) -> int:
    if not least <= value <= most:
        raise FieldError(path, f"{value} is not in the valid range; use {least} to {most}")
    return value


def _fit(args: Fields, path: FieldPath, version: Version) -> Fields:
    groups = args.get("ignoredResourceGroups", ())
    for index, group in enumerate(groups):
        if "/" in group:
            problem = "a resource group name cannot contain '/'; give only the part before it"
            raise FieldError((*path, "ignoredResourceGroups", index), problem)
    settings: Fields = {
        "ignored_resources": frozenset(args.get("ignoredResources", ())),
        "ignored_resource_groups": frozenset(groups),
    }
    if (strategy := args.get("scoringStrategy")) is not None:
        path = (*path, "scoringStrategy")
        settings["strategy"] = _one_of(strategy.get("type", ""), _STRATEGIES, (*path, "type"))
        if resources := strategy.get("resources"):
            settings["scored_resources"] = _weights(resources, 100, (*path, "resources"))
        if settings["strategy"] == "RequestedToCapacityRatio":
            points = strategy.get("requestedToCapacityRatio", {}).get("shape", ())
            settings["ratio_shape"] = _shape(points, (*path, "requestedToCapacityRatio", "shape"))
        elif "requestedToCapacityRatio" in strategy and version >= (1, 36):
            problem = "is only for the type RequestedToCapacityRatio; remove it"
            raise FieldError((*path, "requestedToCapacityRatio"), problem)
    return settings


def _weights(resources: list[Fields], most: int, path: FieldPath) -> tuple[tuple[str, int], ...]:
    return tuple(
        (each.get("name", ""), _within(each.get("weight") or 1, 1, most, (*path, index, "weight")))
        for index, each in enumerate(resources)
    )


def _shape(points: list[Fields], path: FieldPath) -> tuple[tuple[int, int], ...]:
    if not points:
        raise FieldError(path, "missing: give at least one point, with a utilization and a score")
    shape: list[tuple[int, int]] = []
    for index, point in enumerate(points):
        at, utilization = (*path, index, "utilization"), point.get("utilization", 0)
        if shape and utilization <= shape[-1][0]:
            raise FieldError(at, "the utilization values must be sorted in increasing order")
        score = _within(point.get("score", 0), 0, 10, (*path, index, "score"))
        shape.append((_within(utilization, 0, 100, at), score))
    return tuple(shape)


def _balanced(args: Fields, path: FieldPath, version: Version) -> Fields:
    names = tuple(name for name, _ in _weights(args.get("resources", ()), 1, (*path, "resources")))
    if len(set(names)) < len(names):
        raise FieldError((*path, "resources"), "a resource is listed twice; remove one")
    return {"balanced_resources": names} if names else {}


def _node_affinity(args: Fields, path: FieldPath, version: Version) -> Fields:
    if not (added := args.get("addedAffinity")):
        return {}
    required = added.get("requiredDuringSchedulingIgnoredDuringExecution", {})
    terms = [{"weight": 1, "preference": term} for term in required.get("nodeSelectorTerms", ())]
    terms += added.get("preferredDuringSchedulingIgnoredDuringExecution", ())
    try:  # Scoring is the one use of a term that says why it is invalid.
        every_term = _with_affinity({"preferredDuringSchedulingIgnoredDuringExecution": terms})
        preferred_node_affinity_score(every_term, Node())
    except ValueError as error:
        raise FieldError((*path, "addedAffinity"), str(error)) from error
    return {"added_affinity": _with_affinity(added)}


def _with_affinity(node_affinity: Fields) -> Pod:
    return Pod(encode("Pod", {"spec": {"affinity": {"nodeAffinity": node_affinity}}}))


def _spread(args: Fields, path: FieldPath, version: Version) -> Fields:
    constraints, at = args.get("defaultConstraints", ()), (*path, "defaultingType")
    if _one_of(args.get("defaultingType") or "System", ("System", "List"), at) == "System":
        if constraints:
            raise FieldError(at, "must be List when there are defaultConstraints")
        return {}
    for index, each in enumerate(constraints):
        at = (*path, "defaultConstraints", index)
        _within(each.get("maxSkew", 0), 1, 2**31 - 1, (*at, "maxSkew"))
        _one_of(each.get("whenUnsatisfiable", ""), _ACTIONS, (*at, "whenUnsatisfiable"))
        if not each.get("topologyKey"):
            raise FieldError((*at, "topologyKey"), "missing: give a node label's key")
        if "labelSelector" in each:
            problem = "a default constraint gets its selector from each pod; remove this one"
            raise FieldError((*at, "labelSelector"), problem)
    encoded = (encode("TopologySpreadConstraint", each) for each in constraints)
    return {"default_constraints": tuple(map(TopologySpreadConstraint, encoded))}


def _pod_affinity(args: Fields, path: FieldPath, version: Version) -> Fields:
    weight = args.get("hardPodAffinityWeight", 1)
    ignore = args.get("ignorePreferredTermsOfExistingPods", False)
    return {
        "hard_pod_affinity_weight": _within(weight, 0, 100, (*path, "hardPodAffinityWeight")),
        "ignore_preferred_terms_of_existing_pods": ignore,
    }


READERS: Mapping[str, Callable[[Fields, FieldPath, Version], Fields]] = {
    "NodeResourcesFit": _fit,
    "NodeResourcesBalancedAllocation": _balanced,
    "NodeAffinity": _node_affinity,
    "PodTopologySpread": _spread,
    "InterPodAffinity": _pod_affinity,
}
"""By plugin. Each takes checked args, and returns the fields of `stock.Settings` that they set."""
