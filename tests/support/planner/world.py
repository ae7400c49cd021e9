"""A cluster in plain numbers: the truth against which the planner is judged."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import count
from typing import NamedTuple

from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests import from_manifest

START = 1_767_225_600
GANG, SIZE = "example.com/gang", "example.com/gang-size"
UNREADABLE = "1e2000"
"""An amount of CPU that the API server accepts, and our manifests' reader does not."""
_STAND_IN = "987653"


def timestamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(eq=False)
class Node:
    name: str
    cpu: int
    pool: str = ""
    cordoned: bool = False
    rack: str = ""
    heartbeats: int = 0

    def manifest(self):
        room = {"cpu": str(self.cpu), "memory": "64Gi", "pods": "110"}
        beat = timestamp(START + self.heartbeats)
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": beat}
        labels = {"pool": self.pool} | ({"rack": self.rack} if self.rack else {})
        return {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.name, "labels": labels},
            "spec": {"unschedulable": self.cordoned},
            "status": {"capacity": room, "allocatable": room, "conditions": [ready]},
        }


@dataclass(eq=False)
class Pod:
    """Its name is also its UID, so no name is used twice."""

    name: str
    cpu: int = 1
    priority: int = 0
    team: str = "default"
    group: str = ""
    minimum: int = 0
    within: bool = False
    near: bool = False
    """Whether its group must share a rack, and whether it prefers to."""
    restart_after: int = 0
    queue: str = ""
    limit: int = 0
    """The most seconds that it says it will run."""
    pool: str = ""
    app: str = ""
    """The label by which a budget selects it."""
    never: bool = False
    """Whether it has `preemptionPolicy: Never`."""
    raises: str = ""
    """The hook that raises for it."""
    unreadable: bool = False
    gated: bool = False
    """Whether it has our scheduling gate. The model never removes one."""
    grace: int = 30
    replaced: bool = False
    """Whether a controller makes another when it is evicted."""
    labels: dict = field(default_factory=dict)
    node: str = ""
    held: int = 0
    """The CPUs that the kubelet reports, after a resize in place."""
    created: float = 0
    started: float = 0
    leaves: float = 0
    """When it will be gone, if it is terminating."""
    succeeded: bool = False
    nominated: str = ""
    conditions: dict = field(default_factory=dict)
    annotations: dict = field(default_factory=dict)
    version: int = 0
    scheduler: str = "default-scheduler"

    @property
    def takes(self):
        """The real scheduler's arithmetic overflows, so it may bind a pod that we cannot read."""
        return 0 if self.unreadable else max(self.cpu, self.held)

    @property
    def pending(self):
        return not self.node

    @property
    def running(self):
        return bool(self.node) and not (self.leaves or self.succeeded)

    @property
    def faulty(self):
        return bool(self.raises or self.unreadable)

    @property
    def message(self):
        return self.conditions.get("PodScheduled", {}).get("message", "")

    @property
    def marked(self):
        return self.conditions.get("DisruptionTarget", {}).get("status") == "True"

    def successor(self):
        first, _, generation = self.name.partition(".")
        fresh = {"node": "", "held": 0, "leaves": 0, "conditions": {}, "annotations": {}}
        return replace(self, name=f"{first}.{int(generation or 0) + 1}", **fresh)

    def manifest(self):
        labels = {"queue": self.queue, "app": self.app, "raises": self.raises, **self.labels}
        if self.group:
            labels |= {GANG: self.group, SIZE: str(self.minimum)}
            labels |= {"within": "rack" * self.within, "near": "rack" * self.near}
            labels["restart-after"] = str(self.restart_after or "")
        metadata = {
            "name": self.name,
            "namespace": self.team,
            "uid": self.name,
            "resourceVersion": str(self.version),
            "creationTimestamp": timestamp(self.created),
            "labels": {key: value for key, value in labels.items() if value},
            "annotations": self.annotations,
        }
        requests = {"cpu": UNREADABLE if self.unreadable else str(self.cpu)}
        spec = {
            "containers": [{"name": "main", "image": "pause", "resources": {"requests": requests}}],
            "schedulerName": self.scheduler,
            "priority": self.priority,
            "preemptionPolicy": "Never" if self.never else "PreemptLowerPriority",
            "terminationGracePeriodSeconds": self.grace,
            "nodeSelector": {"pool": self.pool} if self.pool else {},
            "activeDeadlineSeconds": self.limit or None,
            "nodeName": self.node,
            "schedulingGates": [{"name": "kubesched.io/queue"}] * self.gated,
        }
        phase = "Succeeded" if self.succeeded else "Running" if self.node else "Pending"
        status = {"phase": phase, "conditions": list(self.conditions.values())}
        if self.nominated:
            status["nominatedNodeName"] = self.nominated
        if self.started:
            status["startTime"] = timestamp(self.started)
        if self.held:
            held = {"cpu": str(self.held)}
            report = {"name": "main", "allocatedResources": held, "resources": {"requests": held}}
            status["containerStatuses"] = [report]
        if self.leaves:
            metadata["deletionTimestamp"] = timestamp(self.leaves)
            metadata["deletionGracePeriodSeconds"] = self.grace
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata} | {
            "spec": spec,
            "status": status,
        }


@dataclass(eq=False)
class Budget:
    """Covers the pods of its team that have its `app`."""

    name: str
    min_available: int = 0
    team: str = "default"
    stated: int | None = None
    """The disruptions that its status allows, if it has a status."""
    max_unavailable: int | None = None
    app: str = "db"

    def covers(self, pod):
        return (pod.team, pod.app) == (self.team, self.app)

    def manifest(self):
        spec = {"selector": {"matchLabels": {"app": self.app}}}
        if self.max_unavailable is None:
            spec["minAvailable"] = self.min_available
        else:
            spec["maxUnavailable"] = self.max_unavailable
        return {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": self.name, "namespace": self.team},
            "spec": spec,
        } | ({} if self.stated is None else {"status": {"disruptionsAllowed": self.stated}})


@dataclass(eq=False)
class Quota:
    name: str
    """Its team."""
    least: int
    most: int

    def manifest(self):
        return {
            "apiVersion": "scheduling.x-k8s.io/v1alpha1",
            "kind": "ElasticQuota",
            "metadata": {"name": "quota", "namespace": self.name},
            "spec": {"min": {"cpu": self.least}, "max": {"cpu": self.most}},
        }


@dataclass(eq=False)
class PodGroup:
    name: str
    minimum: int

    def manifest(self):
        return {
            "apiVersion": "scheduling.x-k8s.io/v1alpha1",
            "kind": "PodGroup",
            "metadata": {"name": self.name, "namespace": "default"},
            "spec": {"minMember": self.minimum},
        }


def encoded(thing):
    """Return the object as the planner receives it."""
    manifest = thing.manifest()
    if not isinstance(thing, Pod | Node):
        return ApiObject.plain(manifest)
    if not getattr(thing, "unreadable", False):
        return from_manifest(manifest, manifest["kind"], defaults=False)
    manifest["spec"]["containers"][0]["resources"]["requests"]["cpu"] = _STAND_IN
    data = from_manifest(manifest, "Pod", defaults=False).data
    return ApiObject.of("Pod", data.replace(_STAND_IN.encode(), UNREADABLE.encode()))


def gang(name, size, members=None, **fields):
    numbers = range(size if members is None else members)
    return [Pod(f"{name}-{number}", group=name, minimum=size, **fields) for number in numbers]


class Plan(NamedTuple):
    """A decision to evict, before it is carried out."""

    preemptor: Pod | None
    """A pod of the job that the room is for. None if the plan finishes an earlier eviction."""
    victims: list
    kept: set
    """Each pod and node for which room may have been kept at the time."""
    promised: set
    """The pods that may have held their room at the time, and were not yet bound."""


class Watcher:
    """Hears what the planner does to a world."""

    def planned(self, plan):
        """The plan's victims are still running."""

    def chosen(self, placed, promised, known):
        """The planner has chosen nodes for a job, beside the pods that it has `promised` theirs.

        Both list pods with their nodes. `known` says whether the planner has heard of a pod.
        """

    def bound(self, pods):
        """These pods have started together."""

    def started(self, pod):
        """The pod has been bound."""

    def evicted(self, pod, preemptor=None):
        """The pod has been deleted. `preemptor` is given only if no plan was heard."""


class World:
    def __init__(self):
        self.now = START
        self.tables = defaultdict(dict)
        self.nodes, self.pods = self.tables[Node], self.tables[Pod]
        self.budgets, self.quotas = self.tables[Budget], self.tables[Quota]
        self.changes = {}
        """Whether each object that the executor has yet to hear of still exists."""
        self.evicted = []
        self.doomed = set()
        """The victims of plans under way, until they are deleted."""
        self.acted = START
        """When a pod last started, was evicted, or left."""
        self.doubts = defaultdict(float)
        """Until when a fault that a test caused excuses a pod's delay. None stands for all pods."""
        self.damaged = set()
        """The groups that something other than an eviction has left short of members."""
        self.unsure = set()
        """The groups of which a success was deleted. It counts until the server restarts."""
        self.failed_binds = set()
        """The groups for which a binding has just failed."""
        self.watcher = Watcher()
        self._numbers = count(1)

    def __iter__(self):
        return (each for table in list(self.tables.values()) for each in table.values())

    def add(self, *things):
        for each in things:
            if isinstance(each, Pod):
                # Each has a second of its own, so that a restart cannot change their order.
                early = START - 10**6 + next(self._numbers)
                each.created = self.now if each.restart_after else early
                each.started = self.now if each.node else 0
            self.tables[type(each)][each.name] = each
            self.update(each)

    def update(self, thing, **fields):
        vars(thing).update(fields)
        if isinstance(thing, Pod):
            thing.version = next(self._numbers)
        self.changes[thing] = True

    def remove(self, thing):
        """A node takes its pods with it."""
        for pod in self.on(thing.name) if isinstance(thing, Node) else ():
            self.damaged.add(pod.group)
            self.remove(pod)
        if isinstance(thing, Pod) and thing.succeeded and thing.group:
            self.unsure.add(thing.group)
        del self.tables[type(thing)][thing.name]
        self.changes[thing] = False

    def terminate(self, pod):
        self.update(pod, leaves=self.now + pod.grace)

    def on(self, node):
        return [pod for pod in self.pods.values() if pod.node == node]

    def members(self, group):
        return [pod for pod in self.pods.values() if pod.group == group]

    def running(self):
        return sorted(name for name, pod in self.pods.items() if pod.running)

    def in_doubt(self, *pods):
        return any(self.doubts.get(each, 0) > self.now for each in (None, *pods))

    # What an executor reports

    def plan(self, plan):
        self.watcher.planned(plan)
        self.doomed.update(plan.victims)

    def bind(self, pod, node):
        self.acted = self.now
        self.update(pod, node=node, started=self.now, nominated="")
        pod.conditions.pop("PodScheduled", None)
        self.watcher.started(pod)

    def evict(self, pod, preemptor=None):
        self.acted = self.now
        self.doomed.discard(pod)
        self.evicted.append(pod.name)
        self.terminate(pod)
        self.watcher.evicted(pod, preemptor)
        if pod.replaced:
            self.add(pod.successor())

    def depart(self, pod):
        self.acted = self.now
        self.remove(pod)
