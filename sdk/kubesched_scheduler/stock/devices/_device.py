"""One device of a ResourceSlice, and what it can tell about a request by itself."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

from kubesched import Node
from kubesched.helpers import matches_node_selector
from kubesched.v1 import NodeSelector
from kubesched_scheduler.manifests.defaults import Manifest
from kubesched_scheduler.manifests.device_claims import Amounts, DeviceId, Request
from kubesched_scheduler.manifests.device_objects import amount, node_selector
from kubesched_scheduler.stock.devices._functions import quantity, semver
from kubesched_scheduler.stock.devices._selectors import SelectorError, matches

Counter = tuple[str, str]
"""The name of a counter set, and of one of its counters."""
_MOST_ANSWERS = 256
_quantity = lru_cache(maxsize=256)(quantity)


class Reach(NamedTuple):
    """The nodes that can use a slice or a device."""

    node: str
    selector: bytes | None
    everywhere: bool

    @classmethod
    def of(cls, holder: Manifest) -> Self:
        return cls(holder.get("nodeName", ""), node_selector(holder), holder.get("allNodes", False))

    def covers(self, node: Node) -> bool:
        if self.node or self.selector is None:
            return self.everywhere or node.metadata.name == self.node
        return matches_node_selector(NodeSelector(self.selector), node)


class Device:
    def __init__(self, driver: str, pool: str, stated: Manifest, reach: Reach) -> None:
        self.id: DeviceId = driver, pool, stated.get("name", "")
        self.reach = reach
        self.shareable: bool = stated.get("allowMultipleAllocations", False)
        self.binds_to_node = bool(reach.node or stated.get("bindsToNode"))
        self.slow = bool(stated.get("bindingConditions"))
        self.counters = counters_of(stated.get("consumesCounters", ()), "counterSet")
        self._stated = stated
        self._answers: dict[str, bool | str] = {}

    @cached_property
    def capacity(self) -> Mapping[str, int]:
        return {x: amount(y.get("value", "0")) for x, y in self._stated.get("capacity", {}).items()}

    def selected_by(self, expression: str) -> bool | str:
        """Return whether a selector matches the device, or else the selector's error."""
        answer = self._answers.get(expression)
        if answer is None:
            try:
                answer = matches(expression, self._variable())
            except (SelectorError, ValueError) as error:
                answer = str(error)
            if len(self._answers) >= _MOST_ANSWERS:
                self._answers.clear()
            self._answers[expression] = answer
        return answer

    def attribute(self, name: str) -> Hashable:
        """Return a fully qualified attribute's type and value, or None."""
        return self._attributes.get(name)

    @cached_property
    def _attributes(self) -> Mapping[str, Hashable]:
        return {
            name if "/" in name else f"{self.id[0]}/{name}": value
            for name, held in self._stated.get("attributes", {}).items()
            for value in held.items()
        }

    def is_tolerated_by(self, request: Request, added: Iterable[Manifest]) -> bool:
        """`added` are the taints that DeviceTaintRules give the device."""
        return all(
            any(_tolerates(taint, *each) for each in request.tolerations)
            for taint in (*self._stated.get("taints", ()), *added)
            if taint.get("effect") in ("NoSchedule", "NoExecute")
        )

    def share_for(self, request: Request) -> Amounts | None:
        """Return what a request would consume, or None if the unused device has too little."""
        if not (request.capacity or self.shareable):
            return ()
        asked, share = dict(request.capacity), []
        if not asked.keys() <= self.capacity.keys():
            return None
        for name, whole in sorted(self.capacity.items()):
            policy = self._stated["capacity"][name].get("requestPolicy", {})
            part = _rounded(asked[name], policy) if name in asked else _default(whole, policy)
            if part is None or part > whole:
                return None
            share.append((name, part))
        return tuple(share)

    def _variable(self) -> dict[str, Any]:
        driver, stated = self.id[0], self._stated
        attributes: dict[str, dict[str, object]] = {}
        for name, held in stated.get("attributes", {}).items():
            domain, _, key = name.rpartition("/")
            for kind, value in held.items():
                value = semver(value) if kind == "version" else value
                attributes.setdefault(domain or driver, {})[key] = value
        capacity: dict[str, dict[str, object]] = {}
        for name, held in stated.get("capacity", {}).items():
            domain, _, key = name.rpartition("/")
            capacity.setdefault(domain or driver, {})[key] = _quantity(held.get("value", "0"))
        return {
            "driver": driver,
            "allowMultipleAllocations": self.shareable,
            "attributes": attributes,
            "capacity": capacity,
        }


def counters_of(sets: Iterable[Manifest], naming: str) -> dict[Counter, int]:
    return {
        (each.get(naming, ""), name): amount(counter.get("value", "0"))
        for each in sets
        for name, counter in each.get("counters", {}).items()
    }


def _tolerates(taint: Manifest, key: str, operator: str, value: str, effect: str) -> bool:
    if effect not in ("", taint.get("effect")) or key not in ("", taint.get("key")):
        return False
    return operator == "Exists" or (operator == "Equal" and value == taint.get("value", ""))


def _default(whole: int, policy: Manifest) -> int:
    return amount(policy["default"]) if "default" in policy else whole


def _rounded(asked: int, policy: Manifest) -> int | None:
    """Round up to an amount that the policy allows. Return None if there is none."""
    if limits := {x: amount(y) for x, y in policy.get("validRange", {}).items()}:
        least = limits.get("min", 0)
        asked = max(asked, least)
        asked += (least - asked) % (limits.get("step") or 1)
        return asked if asked <= limits.get("max", asked) else None
    valid = map(amount, policy.get("validValues", ()))
    return next((x for x in valid if x >= asked), None) if policy.get("validValues") else asked
