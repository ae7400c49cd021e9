"""NodeUnschedulable keeps pods off a cordoned node, unless they tolerate the cordon's taint."""

from collections.abc import Iterator
from functools import lru_cache

from kubesched.helpers import tolerates
from kubesched.v1 import Taint, Toleration
from kubesched_host.records import Verdict
from kubesched_scheduler.manifests.encoding import encode
from kubesched_scheduler.stock._census import Site
from kubesched_scheduler.stock._rule import FILTERING, Check, Facts, Rule
from kubesched_scheduler.stock._template import Candidate
from kubesched_scheduler.stock._version import Version

_CORDON = Taint(
    encode("Taint", {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
)


class NodeUnschedulable(Rule):
    node_local = True

    @staticmethod
    def facts(version: Version) -> Facts:
        return Facts(FILTERING if version >= (1, 37) else ("filter",))

    def checks(self, pod: Candidate) -> Iterator[Check]:
        if not _tolerates_cordon(pod.template.spec.tolerations):
            yield self.memos.sieve(self.name, self._refusal)

    def _refusal(self, site: Site) -> Verdict | None:
        cordoned = site.view.spec.unschedulable
        return self.unresolvable("node(s) were unschedulable") if cordoned else None


@lru_cache(maxsize=256)
def _tolerates_cordon(tolerations: tuple[bytes, ...]) -> bool:
    return any(tolerates(Toleration(each), _CORDON) for each in tolerations)
