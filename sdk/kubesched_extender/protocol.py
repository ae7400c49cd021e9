"""The JSON of k8s.io/kube-scheduler/extender/v1, and how a failure is put to the scheduler.

Objects stay as slices of the request, so that a passing node is echoed byte for byte, with any
fields that we do not know, and a cached one is never parsed.
"""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from http import HTTPStatus
from typing import Literal, NamedTuple, Self

import msgspec
from msgspec import Raw

from kubesched import MAX_NODE_SCORE
from kubesched_host.records import UNRESOLVABLE, Verdict
from kubesched_scheduler.manifests.limits import TOO_DEEP

Verb = Literal["filter", "prioritize"]
VERBS: tuple[Verb, ...] = ("filter", "prioritize")

MAX_PRIORITY = 10


class Outcome(StrEnum):
    OK = "ok"
    MALFORMED = "malformed"
    UNUSABLE = "unusable"
    TOO_LARGE = "too_large"
    OVERLOADED = "overloaded"
    PLUGIN_ERROR = "plugin_error"
    TIMEOUT = "timeout"


# The scheduler drops the body of any answer but a 200, and only a filter result has an Error
# field. So /filter answers 200 to every request that a scheduler could have meant.
_STATUSES = {
    Outcome.OK: (HTTPStatus.OK, HTTPStatus.OK),
    Outcome.MALFORMED: (HTTPStatus.BAD_REQUEST, HTTPStatus.BAD_REQUEST),
    Outcome.UNUSABLE: (HTTPStatus.OK, HTTPStatus.BAD_REQUEST),
    Outcome.TOO_LARGE: (HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.REQUEST_ENTITY_TOO_LARGE),
    Outcome.OVERLOADED: (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.SERVICE_UNAVAILABLE),
    Outcome.PLUGIN_ERROR: (HTTPStatus.OK, HTTPStatus.INTERNAL_SERVER_ERROR),
    Outcome.TIMEOUT: (HTTPStatus.OK, HTTPStatus.INTERNAL_SERVER_ERROR),
}


class RequestFailed(Exception):
    def __init__(self, outcome: Outcome, problem: str) -> None:
        super().__init__(problem)
        self.outcome = outcome


class Answer(NamedTuple):
    body: bytes
    outcome: Outcome = Outcome.OK
    problem: str = ""
    pod: str = ""
    """The namespace and name, if the request was read that far."""
    nodes_cached: int = 0
    nodes_encoded: int = 0
    replayed: bool = False

    @classmethod
    def failure(cls, outcome: Outcome, problem: str, pod: str = "") -> Self:
        problem = problem.encode(errors="replace").decode()
        return cls(msgspec.json.encode({"Error": problem}), outcome, problem, pod)

    def status(self, verb: Verb) -> HTTPStatus:
        return _STATUSES[self.outcome][VERBS.index(verb)]


class Args(NamedTuple):
    pod: Raw
    nodes: list[Raw]


class _NodeList(msgspec.Struct):
    items: list[Raw] | None = None


_NULL = Raw(b"null")


def parse_args(body: bytes) -> Args:
    try:
        # Go ignores the case of keys.
        decoded = msgspec.json.decode(body, type=dict[str, Raw])
        given = {key.lower(): value for key, value in decoded.items() if value != _NULL}
        listed = msgspec.json.decode(given.get("nodes", _NULL), type=_NodeList | None)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _malformed(str(error)) from error
    except RecursionError:
        raise RequestFailed(Outcome.MALFORMED, TOO_DEEP) from None
    if listed is None and "nodenames" in given:
        raise RequestFailed(
            Outcome.UNUSABLE,
            "the request has only the nodes' names; set nodeCacheCapable: false for this extender "
            "in the scheduler's configuration, so that it sends whole nodes",
        )
    if "pod" not in given:
        raise _malformed("it has no Pod")
    if listed is None:
        raise _malformed("it has no Nodes")
    return Args(given["pod"], listed.items or [])


def filter_result(passing: Iterable[Raw], refused: Mapping[str, Verdict]) -> bytes:
    failed: dict[str, str] = {}
    unresolvable: dict[str, str] = {}
    for name, verdict in refused.items():
        (unresolvable if verdict.code == UNRESOLVABLE else failed)[name] = verdict.reason
    return msgspec.json.encode(
        {
            "Nodes": {"metadata": {}, "items": list(passing)},
            "NodeNames": None,
            "FailedNodes": failed,
            "FailedAndUnresolvableNodes": unresolvable,
            "Error": "",
        }
    )


def priority_list(scores: Mapping[str, int]) -> bytes:
    return msgspec.json.encode(
        [{"Host": name, "Score": scale(score)} for name, score in scores.items()]
    )


def scale(score: int) -> int:
    """Return the nearest priority to a plugin's score. Halves go up."""
    return (score * MAX_PRIORITY + MAX_NODE_SCORE // 2) // MAX_NODE_SCORE


def _malformed(problem: str) -> RequestFailed:
    shape = '{"Pod": {...}, "Nodes": {"items": [...]}}'
    return RequestFailed(Outcome.MALFORMED, f"the body is not {shape} in JSON: {problem}")
