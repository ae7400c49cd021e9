"""Applies each step of a history to a world, or to its executor."""

from dataclasses import replace

from support.planner.world import Budget, Node, Pod, Quota, gang


class Steps:
    """Each public method is a step. `wait`, `rest` and `and` are the player's."""

    def __init__(self, world, planner):
        self._world, self._planner = world, planner
        self._templates = {}

    def _pod(self, name):
        pods = self._world.pods.values()
        return next((x for x in pods if x.name.partition(".")[0] == name and not x.leaves), None)

    def _pods_of(self, job):
        return self._world.members(job) or list(filter(None, [self._pod(job)]))

    def _put(self, new):
        if old := self._world.tables[type(new)].get(new.name):
            self._world.update(old, **vars(new))
        else:
            self._world.add(new)

    # Pods

    def job(self, name, fields):
        """In a group, a hook raises only for the last member, and the launcher is the first."""
        fields = dict(fields)
        minimum, members = fields.pop("minimum", 0), fields.pop("members", None)
        launcher = fields.pop("launcher", 0)
        pods = gang(name, minimum, members, **fields) if minimum else [Pod(name, **fields)]
        for pod in pods[:-1]:
            pod.raises = ""
        self._templates[name] = replace(pods[0], raises="", conditions={}, annotations={})
        pods[0].cpu = launcher or pods[0].cpu
        self._world.add(*pods)

    def member(self, job, name):
        if (template := self._templates.get(job)) and template.group:
            self._world.add(replace(template, name=name, conditions={}, annotations={}))

    def minimum(self, job, minimum):
        if members := self._world.members(job):
            self._templates[job].minimum = minimum
            self._world.damaged.add(job)
            for pod in members:
                self._world.update(pod, minimum=minimum)

    def delete(self, name):
        if (pod := self._pod(name)) and not (pod.succeeded and pod.group):
            self._world.damaged.add(pod.group)
            self._world.remove(pod)

    def terminate(self, name):
        if (pod := self._pod(name)) and pod.running:
            self._world.damaged.add(pod.group)
            self._world.terminate(pod)
        else:
            self.delete(name)

    def succeed(self, name):
        if (pod := self._pod(name)) and pod.running:
            self._world.update(pod, succeeded=True)

    def lose(self, name):
        """A member's node is cordoned, and its controller replaces the member."""
        if (pod := self._pod(name)) and pod.running:
            self._world.update(self._world.nodes[pod.node], cordoned=True)
            self.delete(name)
            self._world.add(pod.successor())

    def end(self, job):
        for pod in self._pods_of(job):
            self._world.remove(pod)

    def expire(self):
        """Time passes until the next pod reaches its limit, and the pods that have done so end."""
        world = self._world
        ends = {x: x.started + x.limit for x in world.pods.values() if x.running and x.limit}
        self._planner.wait(max(min(ends.values(), default=0) - world.now, 0))
        for pod in (x for x, end in ends.items() if end <= world.now and x.name in world.pods):
            world.damaged.add(pod.group)
            world.remove(pod)

    def resize(self, name, cpu):
        if (pod := self._pod(name)) and pod.running:
            # The API server refuses a size that is more than the whole node.
            node = self._world.nodes.get(pod.node)
            if node and cpu <= node.cpu:
                self._world.update(pod, held=pod.held or pod.cpu, cpu=cpu)

    def report(self):
        """The kubelets finish every resize."""
        for pod in self._world.pods.values():
            if pod.running and pod.held not in (0, pod.cpu):
                self._world.update(pod, held=pod.cpu)

    def select(self, job, pool):
        """Change the node selector of a job's pods, and of those that will replace them."""
        if job in self._templates:
            self._templates[job].pool = pool
        for pod in self._pods_of(job):
            self._world.update(pod, pool=pool)

    def label(self, name, app):
        if pod := self._pod(name):
            self._world.update(pod, app=app)

    def raises(self, name, hook):
        if (pod := self._pod(name)) and not pod.queue:
            self._world.update(pod, raises=hook)

    def heartbeat(self, name):
        """A pod's kubelet reports on the pod and on its node."""
        if (pod := self._pod(name)) and pod.running:
            node = self._world.nodes[pod.node]
            self._world.update(node, heartbeats=node.heartbeats + 1)
            pod.conditions["Ready"] = {
                "type": "Ready",
                "status": "True",
                "message": f"{pod.version}",
            }
            self._world.update(pod)

    # Other objects

    def node(self, name, cpu, pool="", cordoned=False, rack=""):
        self._put(Node(name, cpu, pool, cordoned, rack))

    def drop(self, name):
        if node := self._world.nodes.get(name):
            self._world.remove(node)

    def budget(self, team, min_available):
        self._put(Budget(team, min_available, team))

    def quota(self, team, least, most):
        self._put(Quota(team, least, most))

    # Faults of the server and the scheduler

    def kill(self, down_for, after_writes):
        self._planner.kill(down_for, after_writes)

    def crash(self):
        self._planner.replace_plugins_process()

    def fail_binds(self, number):
        self._planner.failing_binds = number

    def stall(self, seconds):
        self._planner.stall_scheduler(seconds)

    def refuse(self, node, seconds):
        self._planner.refuse_node(node, seconds)

    def forbid(self, seconds):
        self._planner.forbid_evictions(seconds)

    def restart_scheduler(self):
        self._planner.restart_scheduler()
