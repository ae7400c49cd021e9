"""The plugins of the histories. Each hook raises for a pod whose label `raises` names it."""

import runpy
from datetime import timedelta
from pathlib import Path

from kubesched import (
    Group,
    GroupPlugin,
    Pod,
    PreBindPlugin,
    PreemptionPlugin,
    PreEnqueuePlugin,
    PreFilterPlugin,
    QueueSortPlugin,
)

EXAMPLES = Path(__file__).parents[3] / "examples"
GangExample, QuotaExample = (
    runpy.run_path(str(EXAMPLES / name / "plugin.py"))["Plugin"]
    for name in ("gang", "elastic_quota")
)
TIERS = {"guest": 0, "default": 1, "lab": 1, "shop": 2}


class Noting:
    calls = None
    """A test may put a list here, which gains the hook and the pod's name for each call."""

    def note(self, hook, pod):
        if self.calls is not None:
            # Through a copy, since pods that a plugin tells apart by name are tried one by one.
            self.calls.append((hook, Pod(pod._data).metadata.name))
        if pod.metadata.labels.get("raises") == hook:
            raise ValueError("on purpose")


class Gangs(
    PreEnqueuePlugin, GroupPlugin, PreFilterPlugin, PreBindPlugin, PreemptionPlugin, Noting
):
    """Groups, and eviction by priority."""

    watches = (Pod,)

    def pre_enqueue(self, pod):
        self.note("pre_enqueue", pod)

    def group(self, pod):
        self.note("group", pod)
        labels = pod.metadata.labels
        if not (name := labels.get("example.com/gang")):
            return None
        seconds = labels.get("restart-after")
        return Group(
            name,
            int(labels["example.com/gang-size"]),
            within=labels.get("within"),
            near=[labels["near"]] if "near" in labels else (),
            restart_after=timedelta(seconds=int(seconds)) if seconds else None,
        )

    def pre_filter(self, state, pod):
        self.note("pre_filter", pod)

    def pre_bind(self, state, pod, node_name):
        self.note("pre_bind", pod)


class Queues(Gangs, QueueSortPlugin):
    """Strict queues too. With `queue_key`, the planner places every pod."""

    def queue_key(self, pod):
        self.note("queue_key", pod)
        return ()

    def strict_queue(self, pod):
        return pod.metadata.labels.get("queue")


class Backfill(Queues):
    backfills = True

    def time_limit(self, pod):
        seconds = pod.spec.active_deadline_seconds
        return timedelta(seconds=seconds) if seconds else None


class OnlyTiers(PreemptionPlugin, Noting):
    """A one-way rule that is not priority's: a team evicts any pod of a lower tier."""

    watches = (Pod,)

    def evictable(self, state, pod, node_info):
        def standing(each):
            return TIERS[each.metadata.namespace], each.spec.priority or 0

        self.note("evictable", pod)
        return sorted((x for x in node_info.pods if standing(x) < standing(pod)), key=standing)


class Tiers(OnlyTiers, Gangs):
    pass


class Quotas(QuotaExample, Noting):
    def pre_filter(self, state, pod):
        self.note("pre_filter", pod)
        return super().pre_filter(state, pod)

    def evictable(self, state, pod, node_info):
        self.note("evictable", pod)
        return super().evictable(state, pod, node_info)


class QuotaGangs(Quotas, Gangs):
    pass
