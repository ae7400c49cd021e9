"""NodeAffinity keeps a pod to the nodes that meet its node selector and required node affinity.

Its score prefers the nodes that match the most weight of the preferred terms. A profile's
`addedAffinity` applies to every pod, beside the pod's own.
"""

from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache

from kubesched import Pod
from kubesched.helpers import (
    matches_required_node_affinity,
    named_nodes,
    normalize_default,
    preferred_node_affinity_score,
)
from kubesched.v1 import Affinity, NodeSelector
from kubesched_host.records import Verdict
from kubesched_scheduler.stock._census import Site
from kubesched_scheduler.stock._rule import FILTERING, SCORING, Check, Facts, Rule, Scores, read_all
from kubesched_scheduler.stock._template import Candidate
from kubesched_scheduler.stock._verdicts import PodVerdict
from kubesched_scheduler.stock._version import Version


class NodeAffinity(Rule):
    node_local = True

    @staticmethod
    def facts(version: Version) -> Facts:
        return Facts((*FILTERING, *SCORING), weight=2)

    def pre_filter(self, pod: Candidate) -> PodVerdict | set[str] | None:
        affinity = pod.template.spec.affinity.node_affinity
        names = _named(affinity.required_during_scheduling_ignored_during_execution._data)
        return self.refuse_pod("pod affinity terms conflict") if names == set() else names

    def checks(self, pod: Candidate) -> Iterator[Check]:
        if (added := self.settings.added_affinity) is not None:
            reason = "node(s) didn't match scheduler-enforced node affinity"
            yield self._check("added", added, reason)
        if key := pod.template.spec.node_constraints:
            yield self._check(
                key, pod.template.spec.view, "node(s) didn't match Pod's node affinity/selector"
            )

    def scores(self, pod: Candidate, names: Sequence[str]) -> Scores | None:
        added = self.settings.added_affinity
        own = self._weights(pod.template.spec.view, pod.template.spec.affinity, names)
        more = None if added is None else self._weights(added, added.spec.affinity, names)
        scores = {name: own[name] + more[name] for name in names} if own and more else own or more
        if scores is not None:
            normalize_default(scores)
        return scores

    def _check(self, key: Hashable, view: Pod, reason: str) -> Check:
        def refusal(site: Site) -> Verdict | None:
            matches = matches_required_node_affinity(view, site.labelled)
            return None if matches else self.unresolvable(reason)

        return self.memos.sieve((self.name, key), refusal)

    def _weights(self, view: Pod, affinity: Affinity, names: Sequence[str]) -> Scores | None:
        """Return the summed weights of the preferred terms, or None if there are no such terms."""
        if not affinity.node_affinity.preferred_during_scheduling_ignored_during_execution:
            return None
        weights = self.memos.per_site(
            (self.name, "score", affinity.node_affinity._data),
            lambda site: preferred_node_affinity_score(view, site.labelled),
        )
        return read_all(weights, names)


@lru_cache(maxsize=256)
def _named(selector: bytes) -> set[str] | None:
    return named_nodes(NodeSelector(selector))
