"""A quick model of kube-scheduler beside an extender: what it asks, and when it asks again.

It leaves out the retry of every pod after five minutes, which would hide a forgotten wake-up.
"""

from collections import Counter

from support.planner.world import Node, Pod

_LONGEST_BACK_OFF = 10


class ExtenderError(Exception):
    pass


class StockScheduler:
    """`extender` has `filter`, `preempt` and `bind`. It ends each bind by calling `bind_ended`."""

    def __init__(self, world, extender):
        self.world, self._extender = world, extender
        self.refused = {}
        """Until when a filter that the planner knows nothing of refuses each node."""
        self.stalled_until = 0
        self.restart()

    def restart(self):
        self.assumed = {}
        self._parked = {}
        """Whether the extender refused it, for each unschedulable pod."""
        self._not_before, self._errors, self._seen = {}, Counter(), {}

    def hear(self, thing, exists):
        """Move the pods that this change could help back to the queue."""
        if isinstance(thing, Node):
            self._changed(thing, exists and (thing.cpu, thing.pool, thing.cordoned), exists)
        if not isinstance(thing, Pod):
            return
        node, takes, nominated, pool = self._seen.get(thing, ("", 0, "", ""))
        self._seen[thing] = thing.node, thing.takes, thing.nominated, thing.pool
        gone = not exists or thing.succeeded
        if thing.node or nominated != thing.nominated or (gone and nominated):
            left = nominated and not thing.node
            self._retry(freed=gone or left or (node and thing.takes < takes))
        if not exists or thing.node or pool != thing.pool or self._parked.get(thing):
            self._parked.pop(thing, None)
        if not exists and self.assumed.pop(thing, None):
            self._retry(freed=True)

    def _changed(self, node, essence, exists):
        if self._seen.get(node) != essence:
            self._seen[node] = essence
            self._retry(freed=exists)

    def _retry(self, freed):
        """Any change may help a pod that the extender refused."""
        self._parked = {x: ours for x, ours in self._parked.items() if not (ours or freed)}

    def queued(self):
        pods = (x for x in self.world.pods.values() if x.pending and not x.gated)
        return [x for x in pods if x not in self._parked and x not in self.assumed]

    def step(self):
        """Try the next pod. Return False if none is due."""
        now = self.world.now
        if over := [node for node, end in self.refused.items() if end <= now]:
            self.refused = {x: end for x, end in self.refused.items() if x not in over}
            self._retry(freed=True)
        due = [pod for pod in self.queued() if self._not_before.get(pod, 0) <= now]
        if not due or now < self.stalled_until:
            return False
        pod = min(due, key=lambda each: (-each.priority, self._not_before.get(each, 0)))
        self._not_before[pod] = now + 1
        try:
            self._try(pod)
        except ExtenderError as error:
            self._fail(pod, str(error))
        return True

    def bind_ended(self, pod, error=""):
        if self.assumed.pop(pod, None) and error:
            self._retry(freed=True)
            self._fail(pod, error)

    def _try(self, pod):
        free = self._free(pod)
        verdicts = {x: self._verdict(pod, node, free[x]) for x, node in self.world.nodes.items()}
        offered = [name for name, verdict in verdicts.items() if not verdict]
        self._extender.offering(pod, offered)
        passed, refused = [], {}
        if pod.nominated in offered:
            passed, refused = self._extender.filter(pod, [pod.nominated])
        if offered and not passed:
            passed, refused = self._extender.filter(pod, offered)
        if passed:
            self.assumed[pod] = node = max(passed, key=free.get)
            self._extender.bind(pod, node)
            return
        counts = Counter((verdicts | refused).values())
        reasons = ", ".join(sorted(f"{number} {text}" for text, number in counts.items()))
        message = f"0/{len(verdicts)} nodes are available: {reasons}."
        nominated = self._preempt(pod, verdicts, free)
        self._parked[pod] = bool(refused)
        text = message if verdicts else "no nodes available to schedule pods"
        self._write(pod, "Unschedulable", text, nominated)

    def _preempt(self, pod, verdicts, free):
        """Offer the extender victims. Return the node to which the pod stays nominated."""
        world, victims = self.world, {}
        if pod.never or any(
            x.leaves and x.marked and x.priority < pod.priority for x in world.on(pod.nominated)
        ):
            return pod.nominated
        for name in (name for name, verdict in verdicts.items() if verdict == "Insufficient cpu"):
            lower = [x for x in world.on(name) if x.priority < pod.priority and not x.succeeded]
            if lower and free[name] + sum(x.takes for x in lower) >= pod.cpu:
                victims[name] = [each.name for each in lower]
        if victims:
            self._extender.preempt(pod, victims)
        return ""

    def _verdict(self, pod, node, free):
        if node.cordoned:
            return "node(s) were unschedulable"
        if pod.pool not in ("", node.pool) or node.name in self.refused:
            return "node(s) didn't match Pod's node affinity/selector"
        return "Insufficient cpu" * (pod.unreadable or free < pod.cpu)

    def _free(self, pod):
        """Return the CPUs that each node has left for this pod."""
        free = Counter({name: node.cpu for name, node in self.world.nodes.items()})
        for each in self.world.pods.values():
            if node := each.node or self.assumed.get(each):
                free[node] -= 0 if each.succeeded else each.takes
            elif each.nominated and each is not pod and each.priority >= pod.priority:
                free[each.nominated] -= each.takes
        return free

    def _fail(self, pod, error):
        self._not_before[pod] = self.world.now + min(2 ** self._errors[pod], _LONGEST_BACK_OFF)
        self._errors[pod] += 1
        if pod.name in self.world.pods and pod.pending:
            self._write(pod, "SchedulerError", error, "")

    def _write(self, pod, reason, message, nominated):
        new = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
        old = pod.conditions.get("PodScheduled", {})
        if not new.items() <= old.items() or nominated != pod.nominated:
            pod.conditions["PodScheduled"] = new
            self.world.update(pod, nominated=nominated)
