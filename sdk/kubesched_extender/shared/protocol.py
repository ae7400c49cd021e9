"""The JSON of k8s.io/kube-scheduler/extender/v1, and how a failure is put to the scheduler.

A pod stays as a slice of the request, and is parsed only if the watch lacks that version of it.
"""

from collections.abc import Mapping
from enum import StrEnum
from http import HTTPStatus
from typing import Literal, NamedTuple, Self, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Raw

from kubesched import MAX_NODE_SCORE
from kubesched_host.records import UNRESOLVABLE, Verdict
from kubesched_scheduler.manifests.limits import TOO_DEEP

T = TypeVar("T")

Verb = Literal["filter", "prioritize", "score", "preempt", "bind"]

BOUND = b'{"Error":""}'

MAX_PRIORITY = 10

RETRIED = "kubesched.io/Retried"
"""The type of the pod condition that the server sets to have a pod tried again."""

ABANDONED = "the scheduler stopped waiting for the answer; if this repeats, raise its httpTimeout"
_WHOLE_NODES = (
    "the scheduler sends whole nodes, and would then score each node as if it were empty; give it"
    " the configuration that `kubesched config PLUGIN --extender URL` prints"
)


class RequestOutcome(StrEnum):
    OK = "ok"
    MALFORMED = "malformed"
    UNUSABLE = "unusable"
    TOO_LARGE = "too_large"
    OVERLOADED = "overloaded"
    PLUGIN_ERROR = "plugin_error"
    TIMEOUT = "timeout"
    REFUSED = "refused"
    NOT_READY = "not_ready"
    API_ERROR = "api_error"
    ABANDONED = "abandoned"
    FORBIDDEN = "forbidden"


# The scheduler drops the body of any answer but a 200, and only the results of /filter and /bind
# have an Error field. So those answer 200 to every request that a scheduler could have meant.
_STATUSES = {
    RequestOutcome.OK: (HTTPStatus.OK, HTTPStatus.OK),
    RequestOutcome.MALFORMED: (HTTPStatus.BAD_REQUEST, HTTPStatus.BAD_REQUEST),
    RequestOutcome.UNUSABLE: (HTTPStatus.OK, HTTPStatus.BAD_REQUEST),
    RequestOutcome.TOO_LARGE: (
        HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    ),
    RequestOutcome.OVERLOADED: (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.SERVICE_UNAVAILABLE),
    RequestOutcome.PLUGIN_ERROR: (HTTPStatus.OK, HTTPStatus.INTERNAL_SERVER_ERROR),
    RequestOutcome.TIMEOUT: (HTTPStatus.OK, HTTPStatus.INTERNAL_SERVER_ERROR),
    RequestOutcome.REFUSED: (HTTPStatus.OK, HTTPStatus.CONFLICT),
    RequestOutcome.NOT_READY: (HTTPStatus.OK, HTTPStatus.SERVICE_UNAVAILABLE),
    RequestOutcome.API_ERROR: (HTTPStatus.OK, HTTPStatus.BAD_GATEWAY),
    RequestOutcome.FORBIDDEN: (HTTPStatus.OK, HTTPStatus.FORBIDDEN),
    RequestOutcome.ABANDONED: (HTTPStatus.OK, HTTPStatus.SERVICE_UNAVAILABLE),
}


class RequestFailed(Exception):
    def __init__(self, outcome: RequestOutcome, problem: str, pod: str = "") -> None:
        super().__init__(outcome, problem, pod)
        self.outcome, self.problem, self.pod = outcome, problem, pod

    def __str__(self) -> str:
        return self.problem


class Answer(NamedTuple):
    body: bytes
    outcome: RequestOutcome = RequestOutcome.OK
    problem: str = ""
    pod: str = ""
    """The namespace and name, if the request was read that far."""
    replayed: bool = False

    @classmethod
    def failure(cls, outcome: RequestOutcome, problem: str, pod: str = "") -> Self:
        problem = problem.encode(errors="replace").decode()
        return cls(msgspec.json.encode({"Error": problem}), outcome, problem, pod)

    def status(self, verb: Verb) -> HTTPStatus:
        return _STATUSES[self.outcome][verb not in ("filter", "bind")]


_NULL = Raw(b"null")


class _VolumeClaim(msgspec.Struct, rename="camel"):
    claim_name: str = ""


class _Volume(msgspec.Struct, rename="camel"):
    name: str = ""
    persistent_volume_claim: _VolumeClaim | None = None
    ephemeral: Raw = _NULL


class _DeviceClaim(msgspec.Struct, rename="camel"):
    resource_claim_name: str | None = None


class _Spec(msgspec.Struct, rename="camel"):
    scheduler_name: str = "default-scheduler"
    node_name: str = ""
    volumes: list[_Volume] | None = None
    resource_claims: list[_DeviceClaim] | None = None


class _Metadata(msgspec.Struct, rename="camel"):
    name: str = ""
    namespace: str = "default"
    uid: str = ""
    resource_version: str = ""


class _Condition(msgspec.Struct):
    type: str = ""
    reason: str = ""
    message: str = ""


class _Status(msgspec.Struct, rename="camel"):
    conditions: list[_Condition] | None = None
    nominated_node_name: str = ""
    resource_claim_statuses: list[_DeviceClaim] | None = None
    """The claims that were made for the pod from templates."""


class _Pod(msgspec.Struct):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


class PodHeader(NamedTuple):
    """What the server itself needs to know of a pod."""

    namespace: str
    name: str
    uid: str
    scheduler: str = ""
    node: str = ""
    claims: tuple[str, ...] = ()
    json: bytes = b""
    version: str = ""
    unschedulable: bool = False
    """Whether the scheduler has tried it, and found no node."""
    nominated: str = ""
    retry_note: str = ""
    """The message of the condition by which the server last retried it."""

    @classmethod
    def of(cls, raw: bytes | Raw) -> Self:
        pod = _decode(raw, _Pod)
        metadata, spec = pod.metadata, pod.spec
        claims = tuple(
            claim.claim_name if claim else f"{metadata.name}-{volume.name}"
            for volume in spec.volumes or ()
            if (claim := volume.persistent_volume_claim) or volume.ephemeral != _NULL
        )
        named = metadata.namespace, metadata.name, metadata.uid
        placed = spec.scheduler_name, spec.node_name, claims
        conditions = {each.type: each for each in pod.status.conditions or ()}
        unschedulable = conditions.get("PodScheduled", _Condition()).reason == "Unschedulable"
        tried = pod.status.nominated_node_name, conditions.get(RETRIED, _Condition()).message
        return cls(*named, *placed, bytes(raw), metadata.resource_version, unschedulable, *tried)

    @property
    def device_claims(self) -> list[str]:
        """The names of its ResourceClaims."""
        pod = _decode(self.json or b"{}", _Pod)
        claims = *(pod.spec.resource_claims or ()), *(pod.status.resource_claim_statuses or ())
        return [each.resource_claim_name for each in claims if each.resource_claim_name]

    @property
    def address(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def path(self) -> str:
        namespace, name = quote(self.namespace, safe=""), quote(self.name, safe="")
        return f"/api/v1/namespaces/{namespace}/pods/{name}"


class Nodes(NamedTuple):
    listed: bytes
    """The names as JSON, which crosses to the plugin's process faster than a list."""

    @classmethod
    def of(cls, names: list[str]) -> Self:
        return cls(msgspec.json.encode(names))

    def names(self) -> list[str]:
        return _decode(self.listed, list[str])


class _Victim(msgspec.Struct, rename="upper"):
    uid: str


class Victims(msgspec.Struct):
    pods: list[_Victim] | None = msgspec.field(name="Pods", default=None)
    violations: int = msgspec.field(name="NumPDBViolations", default=0)


class _Priority(msgspec.Struct, rename="pascal", gc=False):
    host: str
    score: int


def parse_names(body: bytes) -> tuple[PodHeader, Nodes]:
    given = _fields(body)
    pod = PodHeader.of(_required(given, "Pod"))
    if "nodes" in given:
        raise RequestFailed(RequestOutcome.UNUSABLE, _WHOLE_NODES)
    return pod, Nodes(bytes(_required(given, "NodeNames")))


def parse_preemption(body: bytes) -> tuple[PodHeader, dict[str, Victims]]:
    given = _fields(body)
    victims = _decode(_required(given, "NodeNameToMetaVictims"), dict[str, Victims])
    return PodHeader.of(_required(given, "Pod")), victims


def parse_binding(body: bytes) -> tuple[PodHeader, str]:
    given = _fields(body)
    keys = "PodNamespace", "PodName", "PodUID", "Node"
    namespace, name, uid, node = values = [_decode(_required(given, key), str) for key in keys]
    if not all(value.strip(".") for value in values):
        raise _malformed(f"each of {', '.join(keys)} needs a value")
    return PodHeader(namespace, name, uid), node


def filter_result(passing: list[str], refused: Mapping[str, Verdict]) -> bytes:
    failed: dict[str, str] = {}
    unresolvable: dict[str, str] = {}
    for name, verdict in refused.items():
        (unresolvable if verdict.code == UNRESOLVABLE else failed)[name] = verdict.reason
    failures = {"FailedNodes": failed, "FailedAndUnresolvableNodes": unresolvable}
    return msgspec.json.encode({"Nodes": None, "NodeNames": passing, **failures, "Error": ""})


def priority_list(scores: Mapping[str, int], verb: Verb) -> bytes:
    """The scheduler checks no range, so /score gives the plugin's own 0 to 100."""
    if verb == "prioritize":
        scores = {name: scale(score) for name, score in scores.items()}
    return msgspec.json.encode(list(map(_Priority, scores, scores.values())))


def preemption_result(victims: Mapping[str, Victims]) -> bytes:
    return msgspec.json.encode({"NodeNameToMetaVictims": victims})


def scale(score: int) -> int:
    """Return the nearest priority to a plugin's score. Halves go up."""
    return (score * MAX_PRIORITY + MAX_NODE_SCORE // 2) // MAX_NODE_SCORE


def _fields(body: bytes) -> dict[str, Raw]:
    """Go ignores the case of keys."""
    decoded: dict[str, Raw] = _decode(body, dict[str, Raw])
    return {key.lower(): value for key, value in decoded.items() if value != _NULL}


def _required(given: Mapping[str, Raw], key: str) -> Raw:
    if key.lower() not in given:
        raise _malformed(f"it has no {key}")
    return given[key.lower()]


def _decode(raw: bytes | Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(raw, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _malformed(str(error)) from error
    except RecursionError:
        raise RequestFailed(RequestOutcome.MALFORMED, TOO_DEEP) from None


def _malformed(problem: str) -> RequestFailed:
    return RequestFailed(RequestOutcome.MALFORMED, f"the body is not a scheduler's JSON: {problem}")
