"""NodeDeclaredFeatures keeps a pod to the nodes whose kubelet has the features that it needs."""

from kubesched_scheduler.stock._rule import FILTERING, Facts, Rule
from kubesched_scheduler.stock._version import Version


class NodeDeclaredFeatures(Rule):
    node_local = True

    @staticmethod
    def facts(version: Version) -> Facts | None:
        return Facts(FILTERING, enabled=version >= (1, 36)) if version >= (1, 35) else None
