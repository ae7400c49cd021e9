"""InterPodAffinity places a pod near some pods and away from others.

It works in both directions: the pod's own terms select running pods, and the terms of running pods
may select the pod. "Near" means on a node with the same value of the term's topology label.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import repeat
from operator import add

from kubesched.helpers import normalize_min_max
from kubesched_scheduler.stock._census import Host
from kubesched_scheduler.stock._objects import Manifest
from kubesched_scheduler.stock._rule import FILTERING, SCORING, Check, Facts, Rule, Scores
from kubesched_scheduler.stock._selecting import Selector
from kubesched_scheduler.stock._template import Candidate, Template
from kubesched_scheduler.stock._terms import Kind, Target, Term, holders, running_terms, terms_of
from kubesched_scheduler.stock._verdicts import PodVerdict
from kubesched_scheduler.stock._version import Version

_NAME_LABEL = "kubernetes.io/metadata.name"
_NO_AFFINITY = "node(s) didn't match pod affinity rules"
_ANTI_AFFINITY = "node(s) didn't match pod anti-affinity rules"
_THEIR_ANTI_AFFINITY = "node(s) didn't satisfy existing pods anti-affinity rules"

_Counts = Mapping[str, int]
"""A number of pods for each domain that has any."""


class InterPodAffinity(Rule):
    @staticmethod
    def facts(version: Version) -> Facts:
        return Facts((*FILTERING, *SCORING), weight=2, prepared=("filter", "score"))

    def pre_filter(self, pod: Candidate) -> PodVerdict | None:
        try:
            terms_of(pod.template)
        except ValueError as error:
            return self.refuse_pod(f"parsing pod: {error}")
        return None

    def checks(self, pod: Candidate) -> Iterator[Check]:
        own = self._own_terms(pod.template)
        if wanted := [term for term in own if term.kind is Kind.REQUIRED_AFFINITY]:
            yield from self._affinity_checks(pod.template, wanted)
        for term in own:
            if term.kind is Kind.REQUIRED_ANTI_AFFINITY:
                counts = self._selected(term.topology_key, term.target)
                yield self._away_from(term, counts, _ANTI_AFFINITY)
        for term in self._terms_about(pod.template):
            if term.kind is Kind.REQUIRED_ANTI_AFFINITY and (counts := self._having(term)):
                yield self._away_from(term, counts, _THEIR_ANTI_AFFINITY)

    def scores(self, pod: Candidate, names: Sequence[str]) -> Scores | None:
        own = [term for term in self._own_terms(pod.template) if term.kind is Kind.PREFERRED]
        if self.settings.ignore_preferred_terms_of_existing_pods and not own:
            return None
        pulls = [(t, t.weight, self._selected(t.topology_key, t.target)) for t in own]
        hard = self.settings.hard_pod_affinity_weight
        for term in self._terms_about(pod.template):
            if weight := hard if term.kind is Kind.REQUIRED_AFFINITY else term.weight:
                pulls.append((term, weight, self._having(term)))
        by_key: dict[str, Counter[str | None]] = {}
        for term, weight, counts in pulls:
            for domain, count in counts.items():
                by_key.setdefault(term.topology_key, Counter())[domain] += weight * count
        if not by_key:
            return None
        totals: Iterable[int] = [0] * len(names)
        for key, weights in by_key.items():
            domains = map(self.memos.label(key).__getitem__, names)
            totals = map(add, totals, map(weights.get, domains, repeat(0)))
        scores = dict(zip(names, totals, strict=True))
        normalize_min_max(scores)
        return scores

    def undecided(self, pod: Candidate) -> Iterator[str]:
        """Name a namespace selector that needs labels, if no namespace has any of its own."""
        with suppress(ValueError):
            terms = (*terms_of(pod.template), *running_terms(self.census, pod.template))
            selectors = filter(None, (term.target.namespace_selector for term in terms))
            keys = {key for each in selectors for key, _, _ in each.requirements} - {_NAME_LABEL}
            if keys and not self.objects.derived("Namespace", _any_is_real):
                yield "a namespace selector, because the input has no Namespace objects"

    def _own_terms(self, pod: Template) -> Sequence[Term]:
        terms = terms_of(pod)
        return terms if self.version >= (1, 37) else [_widened(term) for term in terms]

    def _affinity_checks(self, pod: Template, terms: list[Term]) -> Iterator[Check]:
        """A running pod counts only if it matches all the terms."""
        targets = [term.target for term in terms]
        counts = [self._selected(term.topology_key, *targets) for term in terms]
        # Pods that want to be near each other could never start if the first had to wait.
        first = not any(counts) and all(self._selects(target, pod) for target in targets)
        for term, each in zip(terms, counts, strict=True):
            yield self._near(term, None if first else each)

    def _near(self, term: Term, counts: _Counts | None) -> Check:
        """Return a check for one of these domains, or without `counts`, for any domain."""
        domains, refusal = self.memos.label(term.topology_key), self.unresolvable(_NO_AFFINITY)
        if counts is None:
            return lambda name: refusal if domains[name] is None else None
        return lambda name: None if domains[name] in counts else refusal

    def _away_from(self, term: Term, counts: _Counts, reason: str) -> Check:
        domains, refusal = self.memos.label(term.topology_key), self.unschedulable(reason)
        return lambda name: refusal if domains[name] in counts else None

    def _terms_about(self, pod: Template) -> list[Term]:
        terms = running_terms(self.census, pod)
        return [term for term in terms if self._selects(term.target, pod)]

    def _selects(self, target: Target, pod: Template) -> bool:
        if not (target.selector and target.selector.matches(pod.labels)):
            return False
        if pod.namespace in target.namespaces:
            return True
        if target.namespace_selector is None:
            return False
        namespace = self.objects.get("Namespace", pod.namespace)
        labels = namespace["metadata"].get("labels", {}) if namespace else {}
        return target.namespace_selector.matches({**labels, _NAME_LABEL: pod.namespace})

    def _selected(self, key: str, *targets: Target) -> _Counts:
        """Return how many running pods in each domain match all the targets."""
        selector = targets[0].selector
        if selector is None:
            return {}

        def count(host: Host) -> tuple[str, int] | None:
            if (domain := host.site.labels.get(key)) is None:
                return None
            pods = host.templates()
            for target in targets:
                pods = [pod for pod in pods if self._selects(target, pod)]
            return domain, sum(1 for _ in pods)

        by_labels = any(target.namespace_selector for target in targets)
        version = self.objects.version("Namespace") if by_labels else None
        candidates = partial(selector.candidates, self.census)
        return self.memos.tally((self.name, key, targets, version), count, candidates).by_domain

    def _having(self, term: Term) -> _Counts:
        """Return how many running pods in each domain have this term."""
        nodes = partial(holders, self.census, term)

        def count(host: Host) -> tuple[str, int] | None:
            domain = host.site.labels.get(term.topology_key)
            return None if domain is None else (domain, nodes().get(host.name, 0))

        return self.memos.tally((self.name, term), count, nodes).by_domain


def _widened(term: Term) -> Term:
    """Before 1.37, the pod's own selector for what a namespace lacks selects every namespace."""
    selector = term.target.namespace_selector
    if selector is None or not selector.matches({}):
        return term
    return term._replace(target=term.target._replace(namespace_selector=Selector(())))


def _any_is_real(namespaces: list[Manifest]) -> bool:
    """The loader adds a bare Namespace for each one that a pod names, and those say nothing."""
    metadata = [each["metadata"] for each in namespaces]
    return any("uid" in each or each.get("labels", {}).keys() - {_NAME_LABEL} for each in metadata)
