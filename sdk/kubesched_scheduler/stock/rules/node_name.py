"""NodeName keeps a pod that has `spec.nodeName` to that node."""

from collections.abc import Iterator

from kubesched_scheduler.stock._rule import FILTERING, Check, Facts, Rule
from kubesched_scheduler.stock._template import Candidate
from kubesched_scheduler.stock._version import Version


class NodeName(Rule):
    node_local = True

    @staticmethod
    def facts(version: Version) -> Facts:
        return Facts(FILTERING if version >= (1, 37) else ("filter",))

    def pre_filter(self, pod: Candidate) -> set[str] | None:
        return {pod.node_name} if pod.node_name else None

    def checks(self, pod: Candidate) -> Iterator[Check]:
        if pod.node_name:
            other = self.unresolvable("node(s) didn't match the requested node name")
            yield lambda name: None if name == pod.node_name else other
