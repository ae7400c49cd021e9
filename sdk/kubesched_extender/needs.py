"""What a served plugin needs of the scheduler and of the API server.

`serve` acts on it, and `config` and `manifests` print it. It needs nothing of the `serve` extra.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple, Self

from kubesched._internal import HOOKS, PLANNING_HOOKS
from kubesched_host.guests import Guest
from kubesched_scheduler.manifests.device_objects import API, CLAIM, CLASS, TEMPLATE
from kubesched_scheduler.profiles import DEFAULT_SCHEDULER
from kubesched_scheduler.scheduling import BUDGETS
from kubesched_scheduler.stock import KINDS

READ = ("list", "watch")

OLDEST_KUBERNETES = 32
"""The first 1.x whose scheduler retries a pod when the pod's status changes."""

_CLAIMED = tuple((API, kind) for kind in (CLASS, CLAIM, TEMPLATE))
"""What `handle.devices` reads."""

_UNCARRIED = ("enqueue", "bind")


class Rule(NamedTuple):
    group: str
    resource: str
    verbs: tuple[str, ...]
    namespace: str | None = None
    """None for the whole cluster."""

    @property
    def manifest(self) -> dict[str, list[str]]:
        return {"apiGroups": [self.group], "resources": [self.resource], "verbs": [*self.verbs]}


BIND = Rule("", "pods/binding", ("create",))
GET_POD = Rule("", "pods", ("get",))
LIST_PODS = Rule("", "pods", ("list",))
GET_CLAIM = Rule("", "persistentvolumeclaims", ("get",))
RETRY = Rule("", "pods/status", ("patch",))
UNGATE = Rule("", "pods", ("patch",))
"""Only for pods with our scheduling gate, so `manifests --gate` grants it, and not `rules`."""
EVICT = Rule("", "pods", ("delete",))
GET_DEVICES = Rule("resource.k8s.io", "resourceclaims", ("get",))
RELEASE_DEVICES = Rule("resource.k8s.io", "resourceclaims/status", ("patch",))
UNBIND_DEVICES = Rule("resource.k8s.io", "resourceclaims/binding", ("patch",))
"""From 1.36 on, a change to a claim's allocation needs this too."""
EVENTS = Rule("events.k8s.io", "events", ("create",))
GET_LEASE = Rule("coordination.k8s.io", "leases", ("get",))
"""Only for one Lease, so `manifests` grants it with the scheduler's own rights, and not `rules`."""

DEFAULT_LEASE = "kube-system/kube-scheduler"


def leases_of(scheduler_names: Collection[str]) -> list[str]:
    """Return where the Lease of a scheduler with these profiles is, if `config` set it up."""
    if DEFAULT_SCHEDULER in scheduler_names:
        return [DEFAULT_LEASE]
    return [f"kube-system/kubesched-{name}" for name in sorted(scheduler_names)]


class Source(NamedTuple):
    """One list and watch."""

    api_version: str
    kind: str
    namespace: str | None = None
    plural: str | None = None
    optional: bool = False

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def resource(self) -> str:
        """The plural that the plugin declared, or else the one that English usually gives."""
        if self.plural:
            return self.plural
        name = self.kind.lower()
        if name == "endpoints":
            return name
        if re.search("[^aeiou]y$", name):
            return f"{name[:-1]}ies"
        return f"{name}es" if name.endswith(("s", "x", "ch", "sh")) else f"{name}s"


NODES, PODS = Source("v1", "Node"), Source("v1", "Pod")


@dataclass(frozen=True)
class Needs:
    hooks: frozenset[str]
    """The exports that the author wrote, and `halflife` for a `usage_half_life`."""
    declared: tuple[Source, ...] = ()
    """The plugin's own `watches`."""

    @classmethod
    def of(cls, guest: Guest) -> Self:
        hooks = guest.exports if guest.implemented is None else guest.implemented
        declared = (Source(*watch) for watch in guest.watches)
        return cls(frozenset(hooks) | ({"halflife"} & {*guest.exports}), tuple(declared))

    @property
    def sees_pods(self) -> bool:
        return PODS in self.declared

    @property
    def keeps_pods(self) -> bool:
        """Whether the store needs them. `remove_pod` is given victims that come as UIDs."""
        return self.sees_pods or "removepod" in self.hooks

    @property
    def plans(self) -> bool:
        """Whether the server decides who waits, who goes first or who is evicted."""
        return not self.hooks.isdisjoint(PLANNING_HOOKS)

    @property
    def evicts(self) -> bool:
        return "evictable" in self.hooks

    @property
    def keeps_usage(self) -> bool:
        return "halflife" in self.hooks

    @property
    def groups(self) -> bool:
        return "group" in self.hooks

    @property
    def rejects(self) -> bool:
        return self.plans or not self.hooks.isdisjoint(("prefilter", "filter"))

    @property
    def scores(self) -> bool:
        return "score" in self.hooks

    @property
    def waits(self) -> bool:
        """Whether a pod may be held at /bind."""
        return "permit" in self.hooks or self.groups

    @property
    def counts(self) -> bool:
        """Whether one pod's placement can be why it refuses the next."""
        return (self.rejects and self.sees_pods) or self.waits or "reserve" in self.hooks

    @property
    def binds(self) -> bool:
        return self.counts or not self.hooks.isdisjoint(("prebind", "postbind"))

    @property
    def may_be_ignorable(self) -> bool:
        return not self.binds

    @property
    def verbs(self) -> dict[str, str]:
        """The fields of the scheduler's entry. `/score` is `/prioritize` from 0 to 100."""
        wanted = {
            ("filterVerb", "filter"): self.rejects or self.binds,
            ("prioritizeVerb", "score"): self.scores,
            ("preemptVerb", "preempt"): self.rejects or self.waits,
            ("bindVerb", "bind"): self.binds,
        }
        return dict(verb for verb, needed in wanted.items() if needed)

    @property
    def uncarried(self) -> tuple[str, ...]:
        """The plugin's methods that no request leads to."""
        return tuple(HOOKS[name].method for name in _UNCARRIED if name in self.hooks)

    @property
    def watches(self) -> tuple[Source, ...]:
        """All that the server watches. One that binds must learn what becomes of each pod."""
        pods = [PODS] if self.binds or self.keeps_pods else []
        # The planner applies the stock rules, some of whose kinds an older cluster lacks.
        kinds = (*KINDS, *([BUDGETS] if self.evicts else [])) if self.plans else ()
        kinds += _CLAIMED if self.sees_pods else ()
        whole = {each.kind for each in self.declared if each.namespace is None}
        stock = (Source(*kind, optional=True) for kind in kinds if kind[1] not in whole)
        return tuple(dict.fromkeys((NODES, *pods, *self.declared, *stock)))

    @property
    def rules(self) -> tuple[Rule, ...]:
        return (
            *(Rule(each.group, each.resource, READ, each.namespace) for each in self.watches),
            *([BIND, GET_POD] if self.binds else []),
            *([GET_CLAIM] if self.counts else []),
            *([RETRY] if self.rejects or self.counts else []),
            *([LIST_PODS] if self.rejects and PODS not in self.watches else []),
            *([GET_DEVICES, RELEASE_DEVICES, UNBIND_DEVICES] if self.waits or self.plans else []),
            *([EVICT] if self.evicts else []),
            EVENTS,
        )
