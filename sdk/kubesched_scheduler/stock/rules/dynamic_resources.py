"""DynamicResources keeps a pod to the nodes on which all of its device claims can be allocated.

Its score, from 1.35 on, prefers the nodes on which earlier items of `firstAvailable` are had.

kube-scheduler calls every such refusal unresolvable, as it never preempts for a device. Here a
refusal is unresolvable only if no pod's leaving could lift it, so that the planner can.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

from kubesched import MAX_NODE_SCORE
from kubesched_host.records import Verdict
from kubesched_scheduler.manifests.device_claims import (
    Allocation,
    device_classes,
    extended_claim,
    extended_resources,
)
from kubesched_scheduler.stock._rule import FILTERING, Check, Facts, Rule, Scores, read_all
from kubesched_scheduler.stock._template import Candidate
from kubesched_scheduler.stock._verdicts import PodVerdict, is_about_missing_object
from kubesched_scheduler.stock._version import Version
from kubesched_scheduler.stock.devices import (
    EXTENDED,
    AllocationError,
    Demand,
    Ledger,
    Want,
    ledger_of,
    unsupported,
)

_MOST_ALTERNATIVES = 8
_INVALID = "invalid resource pools were encountered"


class DynamicResources(Rule):
    node_local = True
    """The planner asks `devices.ties_nodes_together` about the exceptions."""

    @staticmethod
    def facts(version: Version) -> Facts:
        points = ("preEnqueue", *FILTERING, "postFilter", "reserve", "preBind")
        return Facts((*points, "score"), weight=2) if version >= (1, 35) else Facts(points)

    def pre_filter(self, pod: Candidate) -> PodVerdict | None:
        return self.refuse_pod(pod.devices.problem) if pod.devices and pod.devices.problem else None

    def checks(self, pod: Candidate) -> Iterator[Check]:
        if (demand := pod.devices) and not demand.problem:
            ledger = ledger_of(self.cluster)
            # Claims with one spec share their answers, whatever they are called.
            demand = demand._replace(wants=tuple(x._replace(address="") for x in demand.wants))
            refusal = partial(self._refusal, ledger, demand)
            yield self.memos.per_node(
                (self.name, ledger.epoch, demand), refusal, ledger.changes
            ).__getitem__

    def slots(self, pod: Candidate, names: Sequence[str], empty: bool) -> dict[str, int] | None:
        if not (demand := pod.devices):
            return None
        ledger = ledger_of(self.cluster)

        def count(node: str) -> int:
            own = [x for x in self._wants(demand, node) if not (x.address or x.allocation)]
            return ledger.most_copies(node, own, empty=empty)

        key = self.name, ledger.epoch, empty, demand
        return read_all(self.memos.per_node(key, count, ledger.changes), names)

    def scores(self, pod: Candidate, names: Sequence[str]) -> Scores | None:
        demand = pod.devices
        requests = (x for want in (demand.wants if demand else ()) for x in want.spec.requests)
        if not (demand and any("/" in each.name for x in requests for each in x)):
            return None
        ledger = ledger_of(self.cluster)
        key, score = (
            (self.name, ledger.epoch, "score", demand),
            partial(self._score, ledger, demand),
        )
        scores = read_all(self.memos.per_node(key, score, ledger.changes), names)
        best = max(scores.values(), default=0) or 1
        return {name: MAX_NODE_SCORE * each // best for name, each in scores.items()}

    def undecided(self, pod: Candidate) -> Iterator[str]:
        if not (demand := pod.devices):
            for name in pod.template.spec.device_claims:
                yield f'device claim "{name}"'
            return
        if self.settings.lenient and is_about_missing_object(self.refuse_pod(demand.problem)):
            yield f"the device claims: {demand.problem}"
        classes = device_classes(self.cluster)
        for want in (*demand.wants, *self._extended(demand.extended)):
            requests = [] if want.allocation else [x for y in want.spec.requests for x in y]
            inherited = (classes[x.device_class] for x in requests if x.device_class in classes)
            selectors = chain(*(x.selectors for x in inherited), *(x.selectors for x in requests))
            for why in dict.fromkeys(filter(None, map(unsupported, selectors))):
                yield f'a selector of device claim "{want.name}", which {why}'
        if unknown := ledger_of(self.cluster).unknown:
            pod_name = min(unknown.values())
            yield f"the devices of pod {pod_name}, whose ResourceClaim is not in the input"

    def _wants(self, demand: Demand, node: str) -> Sequence[Want]:
        """A node that lists an extended resource provides it through a device plugin."""
        if not demand.extended:
            return demand.wants
        listed = self.census.hosts[node].site.allocatable
        return *demand.wants, *self._extended([x for x in demand.extended if not listed.get(x[0])])

    def _extended(self, amounts: Sequence[tuple[str, int]]) -> list[Want]:
        spec = extended_claim(amounts, extended_resources(self.cluster))
        return [Want(EXTENDED, spec)] if amounts else []

    def _refusal(self, ledger: Ledger, demand: Demand, node: str) -> Verdict | None:
        """Raises AllocationError, which ends the pod's try on every node."""
        wants = self._wants(demand, node)
        lacking = [each for each in wants if each.allocation is None]
        if lacking and ledger.allocate(node, lacking) is None:
            invalid = any(pool.invalid for pool in ledger.shelf(node).pools)
            reason = _INVALID if invalid else "cannot allocate all claims"
            possible = ledger.most_copies(node, lacking, empty=True)
            return self.unschedulable(reason) if possible else self.unresolvable(reason)
        if any(x.allocation and not ledger.reaches(x.allocation, node) for x in wants):
            return self.unschedulable("resourceclaim not available on the node")
        return None

    def _score(self, ledger: Ledger, demand: Demand, node: str) -> int:
        wants = self._wants(demand, node)
        lacking = [each for each in wants if each.allocation is None]
        try:
            found = ledger.allocate(node, lacking) if lacking else None
        except AllocationError:
            return 0
        # The scheduler gives 0 to a pod that needs no new allocation.
        new = iter(found or ())
        return sum(_rank(x, x.allocation or next(new)) for x in wants) if found else 0


def _rank(want: Want, allocation: Allocation) -> int:
    granted = {each.request for each in allocation.grants}
    return sum(
        _MOST_ALTERNATIVES - at
        for alternatives in want.spec.requests
        for at, each in enumerate(alternatives)
        if "/" in each.name and each.name in granted
    )
