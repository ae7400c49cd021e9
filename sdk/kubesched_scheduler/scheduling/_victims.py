"""Chooses the victims and the node for a pod that fits nowhere, by kube-scheduler's method.

On each node, take off every pod that may go, and put back each one that leaves the pod its room:
first those whose eviction would break a disruption budget, then the rest, the most important first.
The pods that stay off are that node's victims.

A running group is never left below its minimum. So the members that a group cannot spare go
together or not at all, with the members on other nodes.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kubesched_host.records import SKIP, SUCCESS, UNSCHEDULABLE, Verdict
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cycle import Cycle, CycleFailed, Eviction, Trial
from kubesched_scheduler.scheduling._asking import GroupKey
from kubesched_scheduler.scheduling._budgets import Budgets
from kubesched_scheduler.scheduling._groups import Groups, is_extra
from kubesched_scheduler.scheduling._pods import STAYING, State, started

_ENOUGH_NODES, _ENOUGH_PERCENT = 100, 10
"""As kube-scheduler does by default, stop at this many candidate nodes, whichever is more."""
_CRITERIA = (
    "it breaks fewer disruption budgets",
    "its most important victim has a lower priority",
    "its victims' priorities have a lower sum",
    "it has fewer victims",
    "its most important victim started later",
)


class Choice(NamedTuple):
    node: str
    evictions: list[Eviction]
    cost: tuple[float, ...] = ()
    """A number for each of the criteria. The least wins."""
    why: str = ""


@dataclass(eq=False)
class _Bundle:
    """Pods that go together."""

    pods: list[ApiObject]
    group: GroupKey | None = None
    """Set if these are the members that their group cannot spare."""
    goes_with: "_Bundle | None" = None
    """For a spare member: the rest of its group, without which it cannot stay."""


class Search:
    """One search, for the pod of a cycle in which every node was refused."""

    def __init__(
        self,
        cycle: Cycle,
        groups: Groups,
        budgets: Budgets,
        earlier: Sequence[Eviction],
        protected: Collection[str],
        serves: Callable[[str], bool] | None,
    ) -> None:
        """`earlier` are the plan's victims so far. `protected` has the UIDs of pods that stay.

        With `serves`, a plugin evicts only the pods whose `schedulerName` passes.
        """
        pods, self._serves = groups.pods, serves
        self._cycle, self._cluster, self._pods, self._groups = cycle, cycle.cluster, pods, groups
        self._budgets, self._spent = budgets, budgets.spent(each.victim for each in earlier)
        self._gone, self._protected = {each.victim.uid for each in earlier}, protected
        self._priority = pods.priority(cycle.pod)
        self._plugin = next(iter(cycle.profile.having("evictable")), None)
        self._own_rule = self._plugin is not None
        """Whether the plugin says who may go, and its filter takes part in the choice."""
        self._evictable: dict[str, dict[str, ApiObject]] = {}
        self.by_priority = False
        """Whether the plugin has turned out to leave `evictable` to its default."""
        self.hindered = self.refused_by_plugin = False
        self.obstacle = self.foreign = ""

    def best(self, first: str = "") -> Choice | None:
        """Return the best node and its victims, if any, or raise CycleFailed.

        If victims can make room on the node `first`, look at no other.
        """
        refused = self._cycle.refused
        tried = self._cycle.passed.get("prefilter", ())
        nodes = [name for name in tried if _is_resolvable(refused, name)]
        # A trial may start the plugin's cycle again, so `evictable` must see its state first.
        bundles = {name: found for name in nodes if (found := self._bundles(name))}
        if self._own_rule and first in bundles and (kept := self._on(first, bundles[first])):
            return kept._replace(why="room is already being made there")
        enough = max(_ENOUGH_NODES, len(nodes) * _ENOUGH_PERCENT // 100)
        choices: list[Choice] = []
        floors = {name: self._least_cost(found) for name, found in bundles.items()}
        for name in sorted(bundles, key=floors.__getitem__):
            # A second choice is needed only to say why the first is better.
            if choices[1:] and min(each.cost for each in choices) <= floors[name]:
                break
            if choice := self._on(name, bundles[name]):
                choices.append(choice)
                if len(choices) >= enough and any(not each.cost[0] for each in choices):
                    break
        return _pick(choices) if choices else None

    def candidates(self, nodes: Iterable[str]) -> list[ApiObject]:
        """Return every pod that may go from these nodes, and those that would go with them."""
        return [pod for name in nodes for bundle in self._bundles(name) for pod in bundle.pods]

    def has_victims(self, node: str) -> bool:
        return bool(self._may_go(node))

    def _least_cost(self, bundles: list[_Bundle]) -> tuple[float, ...]:
        """Return a cost that no choice of these victims can beat, to save trying most nodes."""
        pods = (pod for bundle in bundles for pod in bundle.pods)
        priority, youth = min(map(self._pods.importance, pods))
        return 0, priority, priority + 2**31, 1, youth

    def _may_go(self, node: str) -> dict[str, ApiObject]:
        """Return the pods of a node that may be evicted, by UID, the most expendable first."""
        if node not in self._evictable:
            listed = self._ask(node) if self._cluster.pods_on(node) else []
            if listed is None:
                priority, pods = self._pods.priority, self._cluster.pods_on(node)
                lower = [pod for pod in pods if priority(pod) < self._priority]
                listed = sorted(lower, key=self._pods.importance)
            self._evictable[node] = {pod.uid: pod for pod in listed if not self._is_spared(pod)}
        return self._evictable[node]

    def _is_spared(self, pod: ApiObject) -> bool:
        """A pod whose group is not known might be a member that its group cannot lose."""
        record = self._pods.records.get(pod.uid)
        if record and (record.answers.gate or (self._own_rule and record.state is State.STUCK)):
            self.hindered = True
            return True
        name = record.scheduler if record and record.state is State.RUNNING else ""
        if name and self._own_rule and self._serves and not self._serves(name):
            self.foreign = name
            return True
        return pod.uid in self._protected

    def _ask(self, node: str) -> list[ApiObject] | None:
        """Return the plugin's list, or None if it leaves that to the default rule."""
        if self._plugin is None:
            return None
        call = self._cycle.call(self._plugin, "evictable", node)
        if call.code == SKIP:
            self._plugin, self.by_priority = None, True
            return None
        if call.code != SUCCESS:
            raise CycleFailed.during(call, f'asking plugin "{call.plugin}" whom it may evict')
        if not call.answer:
            return []
        for uid, name in call.answer:
            if self._cluster.node_of(uid) != node:
                raise CycleFailed(
                    call.plugin,
                    f'plugin "{call.plugin}" would evict "{name}", which is not on node "{node}";'
                    " return from evictable only pods of node_info.pods",
                )
        return [self._cluster.pods[uid] for uid in dict.fromkeys(uid for uid, _ in call.answer)]

    def _bundles(self, node: str) -> list[_Bundle]:
        """Return what may go from a node, the most important first."""
        pods, groups = list(self._may_go(node).values()), self._groups
        members: dict[GroupKey | None, list[ApiObject]] = {}
        for pod in pods:
            members.setdefault(groups.key_of(pod.uid), []).append(pod)
        bundles = [_Bundle([pod]) for pod in members.pop(None, ())]
        for key, here in members.items():
            if key and key != groups.key_of(self._cycle.pod.uid):
                bundles += self._of_group(key, here)
            else:
                self.hindered |= any(self._pods.records[x.uid].state in STAYING for x in here)
        if len(bundles) < 2:
            return bundles
        places = {pod.uid: place for place, pod in enumerate(pods)}
        priorities = list(map(self._pods.priority, pods))

        def importance(bundle: _Bundle) -> tuple[int, int]:
            """A whole group is dearer than the lone pods of its priority that are listed next."""
            place = max(places.get(pod.uid, -1) for pod in bundle.pods)
            while bundle.group and priorities[place + 1 : place + 2] == [priorities[place]]:
                place += 1
            return place, len(bundle.pods) + bool(bundle.group)

        return sorted(bundles, key=importance, reverse=True)

    def _of_group(self, key: GroupKey, here: list[ApiObject]) -> Iterator[_Bundle]:
        if not self._own_rule:  # The stock scheduler knows nothing of groups; see `_on`.
            yield from (_Bundle([pod]) for pod in here)
            return
        extra = [pod for pod in here if is_extra(self._pods.records[pod.uid])]
        others = [pod for pod in here if pod not in extra]
        spare, core = extra + others[: max(self._groups.spare(key, self._gone), 0)], None
        if len(spare) < len(here):
            staying = (each.pod.uid for each in self._groups.members(key, STAYING))
            rest = [pod for pod in map(self._cluster.pods.get, staying) if pod and pod not in spare]
            node_of = self._cluster.node_of
            if kept := next((x for x in rest if x.uid not in self._may_go(node_of(x.uid))), None):
                self.hindered = True
                if kept.uid not in self._protected:
                    self.obstacle = (
                        f'group "{key[1]}" cannot go, as {kept.address} may not be evicted'
                    )
            else:
                yield (core := _Bundle(rest, key))
        yield from (_Bundle([pod], goes_with=core) for pod in spare)

    def _on(self, node: str, bundles: list[_Bundle]) -> Choice | None:
        self._cycle.pulse()
        everyone = [pod for bundle in bundles for pod in bundle.pods]
        broken = self._budgets.broken(everyone, self._spent)
        guarded = {x for x in bundles if any(pod.uid in broken for pod in x.pods)}
        guarded |= {x.goes_with for x in guarded if x.goes_with}
        going: list[_Bundle] = []
        with Trial(self._cycle, node, everyone, plugins=self._own_rule) as trial:
            if not trial.fits():
                stock = self._cycle.fit
                if self._own_rule and self._cycle.profile.filters and not self.refused_by_plugin:
                    self.refused_by_plugin = not (stock and stock.refusals(self._cycle.pod, [node]))
                return None
            for bundle in sorted(bundles, key=lambda each: each not in guarded):
                if bundle.goes_with in going or not trial.fits_beside(bundle.pods):
                    going.append(bundle)
        victims = [pod for bundle in going for pod in bundle.pods]
        if not victims or not (self._own_rule or self._plugins_accept(node, victims)):
            return None
        if self._own_rule:  # The stock scheduler counts the pods that it had marked.
            broken = self._budgets.broken(victims, self._spent)
        node_of, preemptor = self._cluster.node_of, self._cycle.pod
        evictions = [
            Eviction(pod, node_of(pod.uid), preemptor, self._why(pod, bundle))
            for bundle in going
            for pod in bundle.pods
        ]
        return Choice(node, evictions, self._cost(victims, sum(x.uid in broken for x in victims)))

    def _plugins_accept(self, node: str, victims: Sequence[ApiObject]) -> bool:
        """The stock scheduler chooses victims alone. A plugin can only turn the node down."""
        if self._groups.broken_by({pod.uid for pod in victims}):
            self.hindered = True
            return False
        with Trial(self._cycle, node, victims) as trial:
            self.refused_by_plugin |= not (fits := trial.fits())
        return fits

    def _why(self, pod: ApiObject, bundle: _Bundle) -> str:
        group = bundle.group
        note = f'; group "{group[1]}" goes whole, not to run below its minimum' if group else ""
        lower = f"its priority, {self._pods.priority(pod)}, is below {self._priority}"
        return f"{'the plugin lists it as evictable' if self._plugin else lower}{note}"

    def _cost(self, victims: list[ApiObject], broken: int) -> tuple[float, ...]:
        priorities = [self._pods.priority(pod) for pod in victims]
        top = max(priorities)
        first = min(started(pod) for pod in victims if self._pods.priority(pod) == top)
        # Each priority is made positive, so that more victims never cost less.
        return broken, top, sum(each + 2**31 for each in priorities), len(victims), -first


def _is_resolvable(refused: dict[str, Verdict], node: str) -> bool:
    return node in refused and refused[node].code == UNSCHEDULABLE


def _pick(choices: list[Choice]) -> Choice:
    best, *others = sorted(choices, key=lambda choice: choice.cost)
    if not others:
        return best._replace(why="no other node can make room")
    decisive = (x for x, a, b in zip(_CRITERIA, best.cost, others[0].cost, strict=True) if a != b)
    why = next(decisive, "it costs the same, and comes first")
    return best._replace(why=f"{best.node} is chosen over {others[0].node} because {why}")
