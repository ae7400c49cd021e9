"""Answers the scheduler's requests from the nodes that they carry."""

import asyncio
from collections.abc import Coroutine

from kubesched_extender.server.jobs import Jobs
from kubesched_extender.shared.ipc import Job
from kubesched_extender.shared.protocol import Answer, RequestFailed, Verb
from kubesched_extender.shared.stages import Stages

WARNING = (
    "without --kubeconfig or --in-cluster the plugin sees no pods or other objects, and the"
    " scheduler must send whole nodes. It then scores every node as if it were empty, and may"
    " evict pods from nodes that the plugin refuses"
)


class UnwatchedVerbs:
    verbs: tuple[Verb, ...] = ("filter", "prioritize", "score")
    problem = None

    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs

    def tasks(self) -> list[Coroutine[None, None, None]]:
        return [self.jobs.tend()]

    def stop(self) -> None:
        """No request waits for another."""

    async def answer(self, verb: Verb, body: bytes, left: asyncio.Future[None]) -> Answer:
        try:
            job = Job(Stages.answer_unwatched, (verb, body))
            answer: Answer = await self.jobs.run(job, lambda: not left.done())
        except RequestFailed as failure:
            return Answer.failure(failure.outcome, str(failure), failure.pod)
        return answer
