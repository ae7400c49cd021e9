"""Answers the scheduler's requests from the nodes that they carry."""

import asyncio
from collections.abc import Coroutine

from kubesched_extender.child import Job
from kubesched_extender.cycles import Extender
from kubesched_extender.link import Link
from kubesched_extender.protocol import Answer, RequestFailed, Verb

WARNING = (
    "without --kubeconfig or --in-cluster the plugin sees no pods or other objects, and the"
    " scheduler must send whole nodes. It then scores every node as if it were empty, and may"
    " evict pods from nodes that the plugin refuses"
)


class Unwatched:
    verbs: tuple[Verb, ...] = ("filter", "prioritize", "score")
    problem = None

    def __init__(self, link: Link) -> None:
        self.link = link

    def tasks(self) -> list[Coroutine[None, None, None]]:
        return [self.link.tend()]

    def stop(self) -> None:
        """No request waits for another."""

    async def answer(self, verb: Verb, body: bytes, left: asyncio.Future[None]) -> Answer:
        try:
            job = Job(Extender.answer, (verb, body))
            answer: Answer = await self.link.run(job, lambda: not left.done())
        except RequestFailed as failure:
            return Answer.failure(failure.outcome, str(failure), failure.pod)
        return answer
