"""PodTopologySpread spreads the pods that a constraint selects over zones, nodes or other domains.

A DoNotSchedule constraint refuses a node whose domain would get more than `maxSkew` pods ahead of
the emptiest one. A ScheduleAnyway constraint scores the emptier domains higher. A pod that has no
constraints gets the profile's default ones, which select the pods of its services and controller.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from operator import add
from typing import NamedTuple, cast

from kubesched.helpers import normalize_spread, spread_includes
from kubesched.v1 import TopologySpreadConstraint
from kubesched_host.records import Verdict
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests.encoding import encode
from kubesched_scheduler.stock._census import Host
from kubesched_scheduler.stock._memos import Tally
from kubesched_scheduler.stock._rule import FILTERING, SCORING, Check, Facts, Rule, Scores
from kubesched_scheduler.stock._selecting import Selector
from kubesched_scheduler.stock._siblings import default_selector
from kubesched_scheduler.stock._template import Candidate, Template
from kubesched_scheduler.stock._verdicts import PodVerdict
from kubesched_scheduler.stock._version import Version

_HOSTNAME = "kubernetes.io/hostname"
_SKEWED = "node(s) didn't match pod topology spread constraints"
_HARD, _SOFT = "DoNotSchedule", "ScheduleAnyway"
_UNLABELLED = -1
_EVERYTHING = Selector(())
_SYSTEM_DEFAULTS = tuple(
    TopologySpreadConstraint(
        encode(
            "TopologySpreadConstraint",
            {"topologyKey": key, "maxSkew": skew, "whenUnsatisfiable": _SOFT},
        )
    )
    for key, skew in ((_HOSTNAME, 3), ("topology.kubernetes.io/zone", 5))
)


_DomainOf = Callable[[Host], str | None]


class _Spread(NamedTuple):
    rule: TopologySpreadConstraint
    selector: Selector | None
    required_keys: tuple[str, ...]
    """A node counts only if it has all these labels."""


class PodTopologySpread(Rule):
    @staticmethod
    def facts(version: Version) -> Facts:
        return Facts((*FILTERING, *SCORING), weight=2, prepared=("filter", "score"))

    def pre_filter(self, pod: Candidate) -> PodVerdict | None:
        try:
            self._spreads(pod.template, _HARD)
        except ValueError as error:
            return self.refuse_pod(f"obtaining pod's hard topology spread constraints: {error}")
        return None

    def checks(self, pod: Candidate) -> Iterator[Check]:
        for spread in self._spreads(pod.template, _HARD):
            yield self._check(pod.template, spread, pod.nominated)

    def scores(self, pod: Candidate, names: Sequence[str]) -> Scores | None:
        spreads = self._spreads(pod.template, _SOFT)
        if not spreads:
            return None
        labelled = names
        for key in spreads[0].required_keys:
            values = self.memos.label(key)
            labelled = [name for name in labelled if values[name] is not None]
        crowding: Iterable[float] = [0.0] * len(labelled)
        for spread in spreads:
            crowding = map(add, crowding, self._crowding(pod.template, spread, labelled))
        scores = dict.fromkeys(names, _UNLABELLED)
        scores.update(zip(labelled, [int(each + 0.5) for each in crowding], strict=True))
        normalize_spread(scores)
        return scores

    def _spreads(self, pod: Template, action: str) -> list[_Spread]:
        """Return the pod's constraints of one kind, or else the default ones."""
        own, defaults = pod.spec.spread_constraints, self.settings.default_constraints
        rules = own or (_SYSTEM_DEFAULTS if defaults is None else defaults)
        rules = tuple(rule for rule in rules if rule.when_unsatisfiable == action)
        if not rules:
            return []
        # The system's defaults also spread over the nodes that have no zone.
        keys = tuple(rule.topology_key for rule in rules) if own or defaults is not None else ()
        if own:
            return [_Spread(rule, _own_selector(pod, rule), keys) for rule in rules]
        selector = default_selector(self.objects, pod)
        return [_Spread(rule, selector, keys) for rule in rules] if selector.requirements else []

    def _check(self, pod: Template, spread: _Spread, nominated: Sequence[ApiObject]) -> Check:
        rule, (scope, domain_of) = spread.rule, self._domains(pod, spread)
        hosts = self.census.hosts
        domains = self.memos.tally((self.name, scope), partial(_once, domain_of), hosts.keys)
        tally = self._tally(pod, spread.selector, scope, domain_of)
        counts, least, number = tally.by_domain, tally.least, len(domains.by_domain)
        if nominated and spread.selector == _EVERYTHING:
            # The scheduler does count a nominated pod for an empty selector.
            least = sum(each.namespace == pod.namespace for each in nominated)
            home = domain_of(hosts[nominated[0].view.spec.node_name])
            counts = {} if home is None else {home: least}
        fewest = least if len(counts) == number >= (rule.min_domains or 1) else 0
        itself = bool(spread.selector and spread.selector.matches(pod.labels))
        most, values = fewest + rule.max_skew - itself, self.memos.label(rule.topology_key)
        unlabelled = self.unresolvable(f"{_SKEWED} (missing required label)")
        skewed = self.unschedulable(_SKEWED)

        def check(name: str) -> Verdict | None:
            if (domain := values[name]) is None:
                return unlabelled
            return skewed if counts.get(domain, 0) > most else None

        return check

    def _crowding(self, pod: Template, spread: _Spread, names: Sequence[str]) -> list[float]:
        """Return what one constraint adds to each node's raw score."""
        key, slack = spread.rule.topology_key, spread.rule.max_skew - 1
        values = list(map(self.memos.label(key).__getitem__, names))
        if key == _HOSTNAME:
            counts = self._tally(pod, spread.selector, _HOSTNAME, _own_name).by_domain
            domains, number = cast("Sequence[str | None]", names), len(names)
        else:
            counts = self._tally(pod, spread.selector, *self._domains(pod, spread)).by_domain
            domains, number = values, len({value or "" for value in set(values)})
        # Each pod weighs more where there are many domains to choose from.
        weight = math.log(number + 2)
        return [
            0.0 if value is None else counts.get(domain, 0) * weight + slack  # type: ignore[arg-type]
            for value, domain in zip(values, domains, strict=True)
        ]

    def _domains(self, pod: Template, spread: _Spread) -> tuple[Hashable, _DomainOf]:
        """Return a function that gives a node's domain if the node counts, and a key for it."""
        rule, view = spread.rule, pod.spec.view

        def domain_of(host: Host) -> str | None:
            labels = host.site.labels
            if not all(key in labels for key in spread.required_keys):
                return None
            included = spread_includes(view, rule, host.site.labelled)
            return labels.get(rule.topology_key, "") if included else None

        affinity = pod.spec.node_constraints if rule.node_affinity_policy != "Ignore" else ()
        taints = pod.spec.tolerations if rule.node_taints_policy == "Honor" else None
        return (rule.topology_key, spread.required_keys, affinity, taints), domain_of

    def _tally(
        self, pod: Template, selector: Selector | None, scope: Hashable, domain_of: _DomainOf
    ) -> Tally:
        """Return the number of selected pods in each domain."""
        namespace = pod.namespace
        # An empty selector matches the pod itself, but the scheduler counts no other pod for it.
        if selector is None or selector == _EVERYTHING:
            return self.memos.tally("nothing", lambda _: None, tuple)

        def count(host: Host) -> tuple[str, int] | None:
            if (domain := domain_of(host)) is None:
                return None
            staying = (
                p for p in host.templates() if p.namespace == namespace and not p.terminating
            )
            return domain, sum(selector.matches(each.labels) for each in staying)

        key = self.name, scope, namespace, selector
        return self.memos.tally(key, count, partial(selector.candidates, self.census))


def _own_selector(pod: Template, rule: TopologySpreadConstraint) -> Selector | None:
    selector = Selector.of(rule.label_selector)
    return selector and selector.narrowed(rule.match_label_keys, "In", pod.labels)


def _once(domain_of: _DomainOf, host: Host) -> tuple[str, int] | None:
    domain = domain_of(host)
    return None if domain is None else (domain, 1)


def _own_name(host: Host) -> str:
    return host.name
