"""TaintToleration keeps a pod off nodes with a taint that the pod does not tolerate.

Its score prefers the nodes with the fewest untolerated PreferNoSchedule taints.
"""

from collections.abc import Iterator, Sequence

from kubesched.helpers import normalize_default, untolerated_taints
from kubesched_host.records import Verdict
from kubesched_scheduler.stock._census import Site
from kubesched_scheduler.stock._rule import FILTERING, SCORING, Check, Facts, Rule, Scores, read_all
from kubesched_scheduler.stock._template import Candidate
from kubesched_scheduler.stock._version import Version


class TaintToleration(Rule):
    node_local = True

    @staticmethod
    def facts(version: Version) -> Facts:
        filtering = FILTERING if version >= (1, 37) else ("filter",)
        return Facts((*filtering, *SCORING), weight=3, prepared=("score",))

    def checks(self, pod: Candidate) -> Iterator[Check]:
        view = pod.template.spec.view

        def refusal(site: Site) -> Verdict | None:
            tainted = untolerated_taints(view, site.view)
            return self.unresolvable("node(s) had untolerated taint(s)") if tainted else None

        yield self.memos.sieve((self.name, pod.template.spec.tolerations), refusal)

    def scores(self, pod: Candidate, names: Sequence[str]) -> Scores:
        view = pod.template.spec.view
        counts = self.memos.per_site(
            (self.name, "score", pod.template.spec.tolerations),
            lambda site: len(untolerated_taints(view, site.view, ["PreferNoSchedule"])),
        )
        scores = read_all(counts, names)
        normalize_default(scores, reverse=True)
        return scores
