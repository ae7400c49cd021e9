"""When the head of a strict queue could start, by brute force. Nothing here uses the planner."""

import math

from support.planner.arithmetic import packs


class Timetable:
    """A snapshot's heads, if every pod runs to its limit. `promised` has pods with their nodes."""

    def __init__(self, now, promised=(), known=lambda pod: True):
        self.now, self.time = now, now.world.now
        pods = (x for x in now.world.pods.values() if x.node and not x.succeeded)
        self.held = [(x.node, x.takes, self._end(x, x.started)) for x in pods]
        self.held += self.taken_by(promised)
        starting = {pod for pod, _ in promised}
        jobs = (x for x in now.jobs() if x.pod.queue and x.complete and known(x.pod))
        self.heads = {}
        for job in sorted(jobs, key=lambda each: each.rank):
            if starting.isdisjoint(job.members) and self._domains(job, []):
                self.heads.setdefault(job.pod.queue, job)

    def taken_by(self, placed):
        return [(node, pod.takes, self._end(pod, self.time)) for pod, node in placed]

    def head_of(self, job):
        """Return the job that this one would overtake, if any."""
        head = self.heads.get(job.pod.queue)
        return head if head and head.rank < job.rank else None

    def moment(self, head, more=()):
        held = [*self.held, *more]
        for moment in sorted({self.time, *(max(end, self.time) for *_, end in held)} - {math.inf}):
            if self._domains(head, [each for each in held if each[2] > moment]):
                return moment
        return math.inf

    def harms(self, head, placed, *, surely):
        """Return whether these pods delay a head, or take a node from one that has no moment."""
        if (moment := self.moment(head)) < math.inf:
            return self.moment(head, self.taken_by(placed)) > moment
        domains = self._domains(head, []) if surely else self.now.domains(head.pod, ())
        size = min(pod.cpu for pod in head.members)
        wanted = {node.name for nodes in domains for node in nodes if node.cpu >= size}
        return any(node in wanted for _, node in placed)

    def may_overtake(self, job):
        """Return whether it is sure that a job which fits can start without harm to any head."""
        heads, end = self.heads.values(), max(self._end(x, self.time) for x in job.members)
        if all(end <= self.moment(head) < math.inf for head in heads):
            return True
        nodes = (x for nodes in self.now.domains(job.pod, ()) for x in nodes)
        return not job.members[1:] and any(
            self._free(node, self.held) >= job.pod.cpu
            and not any(self.harms(x, [(job.pod, node.name)], surely=False) for x in heads)
            for node in nodes
        )

    def _end(self, pod, start):
        return min(start + (pod.limit or math.inf), pod.leaves or math.inf)

    def _free(self, node, held):
        return max(node.cpu - sum(cpu for name, cpu, _ in held if name == node.name), 0)

    def _domains(self, job, held):
        """Return the sets of nodes that have room for a job beside these pods."""
        sizes = sorted(pod.cpu for pod in job.members)[: job.need]
        every = self.now.domains(job.pod, ())
        return [nodes for nodes in every if packs(sizes, [self._free(x, held) for x in nodes])]
