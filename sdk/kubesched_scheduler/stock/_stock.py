"""Runs the stock rules that a profile enables, in the profile's order."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

from kubesched._internal import InputError
from kubesched_host.records import Verdict
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.stock._census import Site, census_of
from kubesched_scheduler.stock._defaults import DEFAULT
from kubesched_scheduler.stock._memos import Memos, Sieve, split
from kubesched_scheduler.stock._objects import Objects
from kubesched_scheduler.stock._rule import Rule
from kubesched_scheduler.stock._settings import Settings
from kubesched_scheduler.stock._template import Candidate, candidate_of
from kubesched_scheduler.stock._verdicts import is_about_missing_object, reasons
from kubesched_scheduler.stock.devices import (
    AllocationError,
    demand_of,
    has_devices,
    ledger_of,
    ties_nodes_together,
)
from kubesched_scheduler.stock.rules import RULES

UNLIMITED = 2**31
_READ_LABELS = ("InterPodAffinity", "PodTopologySpread")


class ScoreFailed(Exception):
    """A rule cannot score a pod, because one of the pod's selectors is invalid."""

    def __init__(self, plugin: str, problem: str) -> None:
        super().__init__(f'running PreScore plugin "{plugin}": {problem}')
        self.plugin = plugin


class Stock:
    """The built-in plugins of one profile. Each answer is about the store as it is at that moment.

    The pod that is asked about must not itself be counted on a node.
    """

    def __init__(self, cluster: Store, settings: Settings = DEFAULT) -> None:
        self.settings = settings
        self.weights = dict(settings.scores)
        """The weight of each plugin that scores."""
        self._cluster, self._census = cluster, census_of(cluster)
        self._memos = Memos(self._census)
        shared = self._memos, Objects(cluster)
        rules = {rule.__name__: rule(cluster, settings, *shared) for rule in RULES}

        def having(method: str, names: Iterable[str]) -> list[Rule]:
            enabled = (rules[name] for name in names if name in rules)
            return [rule for rule in enabled if method in vars(type(rule))]

        self._pre_filters = having("pre_filter", settings.pre_filters)
        self._filters = having("checks", settings.filters)
        self._label_readers = [rule for rule in self._filters if rule.name in _READ_LABELS]
        self._allocators = [rule for rule in self._filters if rule.name == "DynamicResources"]
        self._counters = having("slots", settings.filters)
        self._doubters = having("undecided", settings.filters)
        self._scorers = having("scores", self.weights)

    def shape(self, pod: ApiObject) -> Hashable:
        """Return a value that is equal for pods to which the filters now give the same answers.

        It leaves out the pod's labels and owner unless a filter reads them. The pods of different
        Jobs, which always differ in those, can then wait in the queue as one.
        """
        self._census.catch_up(self._cluster)
        candidate = self._candidate(pod)
        template, affinity = candidate.template, candidate.template.spec.affinity
        own_terms = (
            affinity.pod_affinity or affinity.pod_anti_affinity or template.spec.spread_constraints
        )
        if own_terms or any(any(rule.checks(candidate)) for rule in self._label_readers):
            return candidate
        return self.outline(pod)

    def outline(self, pod: ApiObject) -> Hashable:
        """Return all that the filters read of a pod, other than its labels and its owner."""
        candidate = self._candidate(pod)
        return candidate.template.namespace, candidate.template.spec.data, *candidate[1:]

    def undecided(self, pod: ApiObject) -> list[str]:
        """Return what a real scheduler would check for this pod, and these rules cannot."""
        self._census.catch_up(self._cluster)
        candidate = self._candidate(pod)
        return [text for rule in self._doubters for text in rule.undecided(candidate)]

    def refusals(self, pod: ApiObject, names: Iterable[str]) -> dict[str, Verdict]:
        """Return the first refusal of each of these nodes that has one."""
        return self._refusals(self._candidate(pod), list(names), self._filters)

    def slots(self, pod: ApiObject, names: Sequence[str], *, empty: bool) -> dict[str, int]:
        """Return at most how many copies of a pod fit each node: now, or if it were empty."""
        self._census.catch_up(self._cluster)
        candidate, least = self._candidate(pod), None
        for rule in self._counters:
            if (own := rule.slots(candidate, names, empty)) is not None:
                least = own if least is None else {x: min(y, own[x]) for x, y in least.items()}
        return dict.fromkeys(names, UNLIMITED) if least is None else least

    def labels(self, name: str) -> Mapping[str, str]:
        self._census.catch_up(self._cluster)
        return self._census.hosts[name].site.labels

    def label_values(self, keys: tuple[str, ...]) -> Mapping[str, tuple[str, ...] | None]:
        """Return each node's values of these labels, or None for a node that lacks one."""

        def values(site: Site) -> tuple[str, ...] | None:
            has = site.labels
            return tuple(has[key] for key in keys) if all(key in has for key in keys) else None

        self._census.catch_up(self._cluster)
        return self._memos.per_site(("labels", keys), values)

    def room(self, name: str, pods: Iterable[ApiObject] = ()) -> Hashable:
        """Return a value that is equal for nodes of one size that are equally full.

        Their free devices are also alike, as far as the claims of `pods` can tell.
        """
        host = self._census.hosts[name]
        requested = frozenset(self._cluster.requested(name).items())
        free = None
        if demands := [each for pod in pods if (each := self._candidate(pod).devices)]:
            wants = [want for each in demands for want in each.wants]
            free = ledger_of(self._cluster).free_devices(name, wants)
        return frozenset(host.site.allocatable.items()), requested, len(host.pods), free

    def ties_nodes_together(self, pod: ApiObject) -> bool:
        """Return whether a pod's devices, or a claim that it shares, matter beyond its own node."""
        return ties_nodes_together(self._cluster, pod)

    def lacks_devices(self, pod: ApiObject, node: str) -> bool:
        """Return whether a pod's claims cannot be allocated on a node, whatever else is short."""
        candidate = self._candidate(pod)
        if candidate.devices is None:
            return False
        return bool(self._refusals(candidate, [node], self._allocators))

    def refusal_beside(
        self, pod: ApiObject, node: str, nominated: Iterable[ApiObject]
    ) -> Verdict | None:
        """Return a node's refusal when the pods that are nominated to it count as on it.

        As in the scheduler, a plugin that had nothing to check without them is not asked again.
        """
        self._census.catch_up(self._cluster)
        candidate, added = self._candidate(pod), tuple(each.on_node(node) for each in nominated)
        for rule in self._pre_filters:
            if isinstance(answer := rule.pre_filter(candidate), Verdict):
                return answer
        filters = [rule for rule in self._filters if any(rule.checks(candidate))]
        with self._cluster.suppose(added=added):
            # A nominated pod may share one of this pod's claims.
            candidate = self._candidate(pod)._replace(nominated=added)
            return self._refusals(candidate, [node], filters).get(node)

    def objections(self, pod: ApiObject, node: str) -> list[str]:
        """Return the reasons for a node's refusal that are worth a warning.

        Input that was not meant for these rules often leaves out a node's resources or a pod's
        claims. What the input leaves out, or states in a way that cannot be read, is no objection.
        """
        try:
            verdict = self.refusals(pod, [node]).get(node)
        except InputError:
            return []
        if verdict is None or is_about_missing_object(verdict):
            return []
        if verdict.plugin != "NodeResourcesFit":
            return reasons(verdict)
        stated = self._census.hosts[node].site.allocatable
        return [
            t for t in reasons(verdict) if stated and (t != "Too many pods" or "pods" in stated)
        ]

    def scores(self, pod: ApiObject, names: Sequence[str]) -> dict[str, dict[str, int]]:
        """Return the scores of these feasible nodes by plugin, normalized and not yet weighted.

        A plugin that has nothing to say about the pod is left out, as in the scheduler.
        """
        self._census.catch_up(self._cluster)
        candidate, scores = self._candidate(pod), {}
        for rule in self._scorers:
            try:
                given = rule.scores(candidate, names)
            except ValueError as error:
                raise ScoreFailed(rule.name, str(error)) from error
            if given is not None:
                scores[rule.name] = given
        return scores

    def _candidate(self, pod: ApiObject) -> Candidate:
        candidate = candidate_of(pod)
        if not (self._allocators and has_devices(self._cluster)):
            return candidate
        requests = candidate.template.needs.requests if self.settings.version >= (1, 36) else {}
        return candidate._replace(devices=demand_of(self._cluster, pod, requests))

    def _refusals(
        self, candidate: Candidate, left: list[str], filters: list[Rule]
    ) -> dict[str, Verdict]:
        self._census.catch_up(self._cluster)
        refused: dict[str, Verdict] = {}
        mounts = bool(candidate.template.spec.volumes)
        for rule in self._pre_filters:
            answer = None if rule.about_volumes and not mounts else rule.pre_filter(candidate)
            if isinstance(answer, Verdict):
                if self.settings.lenient and is_about_missing_object(answer):
                    filters = [each for each in filters if each is not rule]
                    mounts = mounts and not rule.about_volumes
                    continue
                return dict.fromkeys((*refused, *left), answer)
            if answer is not None:
                unlisted = rule.unresolvable(f"node(s) didn't satisfy plugin(s) [{rule.name}]")
                refused |= {name: unlisted for name in left if name not in answer}
                left = [name for name in left if name in answer]
        for rule in filters:
            for check in () if rule.about_volumes and not mounts else rule.checks(candidate):
                try:
                    found, left = (
                        check.split(left) if isinstance(check, Sieve) else split(check, left)
                    )
                except AllocationError as error:
                    return dict.fromkeys((*refused, *left), rule.refuse_pod(str(error)))
                refused |= found
            if not left:
                break
        return refused
