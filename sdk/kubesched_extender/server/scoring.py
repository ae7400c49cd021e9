"""Has the plugin score a pod's nodes while the scheduler runs its own score plugins.

The scheduler sends `/score` only after its own scoring, and names the nodes that `/filter` passed.
So the job can start as soon as `/filter` is answered. Another extender may remove nodes in between.
A job is therefore started early only if the last pod's request could have been foreseen.
"""

import asyncio
from collections.abc import Callable

from kubesched_extender.server.jobs import Jobs
from kubesched_extender.shared import log
from kubesched_extender.shared.ipc import Job
from kubesched_extender.shared.protocol import Answer, Nodes, PodHeader, RequestFailed, Verb
from kubesched_extender.shared.stages import Stages


class Scoring:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._verb: Verb = "score"
        self._foreseen: Job | None = None
        self._early: asyncio.Task[Answer] | None = None
        self._foreseeable = False

    def foresee(self, pod: PodHeader, passed: list[str]) -> None:
        """Hear the nodes that `/filter` has passed. The scheduler scores no single node."""
        self._drop()
        if passed[1:]:
            self._foreseen = job = _job(self._verb, pod, Nodes.of(passed))
            if self._foreseeable:
                self._early = asyncio.create_task(self._jobs.run(job))
            self._foreseeable = False

    async def answer(
        self, verb: Verb, pod: PodHeader, nodes: Nodes, wanted: Callable[[], bool]
    ) -> Answer:
        job, early = _job(verb, pod, nodes), None
        self._verb, self._foreseeable = verb, job == self._foreseen
        if self._foreseeable:
            early, self._early = self._early, None
        self._drop()
        answer: Answer = await (early or self._jobs.run(job, wanted))
        return answer

    def _drop(self) -> None:
        if self._early:
            self._early.add_done_callback(_log_failure)
        self._foreseen = self._early = None


def _job(verb: Verb, pod: PodHeader, nodes: Nodes) -> Job:
    return Job(Stages.score, (verb, pod.uid, pod.json, nodes.listed))


def _log_failure(job: asyncio.Task[Answer]) -> None:
    """No request will report this job's failure, which may have cost the plugin its process."""
    if not job.cancelled() and isinstance(failure := job.exception(), RequestFailed):
        log.write("error", "scoring failed", error=failure)
