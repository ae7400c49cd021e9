"""Finds the pods that a label selector matches, without reading every pod."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from kubesched._internal import Requirement, label_requirements, meets_requirements
from kubesched.v1 import LabelSelector
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.stock._census import Census, Host

Label = tuple[str, str]


class Selector(NamedTuple):
    """A checked label selector. With no requirements, it matches everything."""

    requirements: tuple[Requirement, ...]

    @classmethod
    def of(cls, selector: LabelSelector) -> Self | None:
        """Return None for an unset selector. Raise ValueError for an invalid one."""
        return cls(label_requirements(selector._data)) if selector else None

    def narrowed(self, keys: Iterable[str], operator: str, labels: Mapping[str, str]) -> "Selector":
        """Add a requirement for each key that `labels` has, as `matchLabelKeys` does."""
        added = [(key, operator, (labels[key],)) for key in keys if key in labels]
        return Selector(tuple(dict.fromkeys((*self.requirements, *added))))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return meets_requirements(self.requirements, labels)

    def anchors(self) -> list[list[Label]]:
        """Return lists of labels. Whatever matches the selector has one label from each list."""
        return [
            [(key, value) for value in values]
            for key, operator, values in self.requirements
            if operator == "In"
        ]

    def candidates(self, census: Census) -> Iterable[str]:
        """Return the only nodes that can have a matching pod."""
        if not (anchors := self.anchors()):
            return census.hosts
        index = census.index(_nodes_by_label)
        rarest = min(anchors, key=lambda labels: sum(len(index.get(each, ())) for each in labels))
        return {name for label in rarest for name in index.get(label, ())}


def _nodes_by_label(host: Host, pod: ApiObject) -> list[tuple[Label, str]]:
    return [(label, host.name) for label in host.template(pod).labels.items()]
