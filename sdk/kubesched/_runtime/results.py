"""Checks what a hook returned, sends the host its parts, and packs the export's result.

A value that the bindings cannot convert would trap, so only exact `int` and `str` values in
range leave this module.
"""

import inspect
import operator
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any

from kubesched._objects.status import (
    INT32,
    MAX_NODE_SCORE,
    Code,
    PostFilterResult,
    PreFilterResult,
    Status,
)
from kubesched._runtime.events import ClusterEvent
from kubesched._runtime.failure import ContractError
from kubesched._runtime.host import Host, encodable

AnyHook = Callable[..., Any]

_FINAL_SCORES = frozenset(range(MAX_NODE_SCORE + 1))
_UINT32_MAX = 0xFFFF_FFFF
_MILLISECOND = timedelta(milliseconds=1)
_LONGEST_WAIT = _UINT32_MAX * _MILLISECOND


def pack(high: int, low: int) -> int:
    """Return the signed 64-bit integer with these halves. `high` is an int32."""
    return high << 32 | low & _UINT32_MAX


def broken(hook: AnyHook, problem: str) -> ContractError:
    """Return an error that says which hook had the problem, and where it is defined."""
    code = getattr(inspect.unwrap(hook), "__code__", None)
    if code is None:
        return ContractError(f"a hook {problem}")
    file = code.co_filename.replace("\\", "/").rpartition("/")[2]
    return ContractError(f"{code.co_name} {problem} ({file}:{code.co_firstlineno})")


def wrong_type(hook: AnyHook, result: object, expected: str) -> ContractError:
    shown = "None" if result is None else type(result).__name__
    return broken(hook, f"returned {shown}; return {expected}")


def checked_status(hook: AnyHook, result: object, expected: str = "a Status or None") -> Status:
    if not isinstance(result, Status):
        raise wrong_type(hook, result, expected)
    return result


def status(host: Host, hook: AnyHook, result: object, expected: str = "a Status or None") -> int:
    if result is None:
        return 0
    result = checked_status(hook, result, expected)
    if result._code and result._reason:
        host.set_status_reason(encodable(result._reason))
    return result._code


def nothing(host: Host, hook: AnyHook, result: object) -> int:
    if result is not None:
        raise wrong_type(hook, result, "None: the scheduler takes no answer here")
    return 0


def cluster_events(host: Host, hook: AnyHook, result: object) -> None:
    events = list(result) if isinstance(result, Iterable) else None
    if events is None or not all(isinstance(event, ClusterEvent) for event in events):
        raise wrong_type(hook, result, "a list of ClusterEvent")
    if events:
        host.set_cluster_events([(int(event.resource), int(event.action)) for event in events])


def pre_filter(host: Host, hook: AnyHook, result: object) -> int:
    if not isinstance(result, PreFilterResult):
        return status(host, hook, result, "a PreFilterResult, a Status or None")
    # No node has an empty name or a NUL in it, and the host would misread both.
    names = "".join([f"{name}\0" for name in result.node_names if name and "\0" not in name])
    if not names:  # The host would read no names as all nodes.
        host.set_status_reason("pre_filter left no nodes to consider")
        return int(Code.UNSCHEDULABLE_AND_UNRESOLVABLE)
    host.set_node_names(encodable(names))
    return 0


def post_filter(host: Host, hook: AnyHook, result: object) -> int:
    if not isinstance(result, PostFilterResult):
        expected = "a PostFilterResult, or Status.unschedulable() to let preemption run"
        return pack(0, status(host, hook, checked_status(hook, result, expected)))
    host.set_nominated_node_name(encodable(result.nominated_node_name))
    return pack(int(result.mode), status(host, hook, result.status))


def _is_integer(value: object) -> bool:
    """A bool is more likely a mistake than a score."""
    return not isinstance(value, bool) and hasattr(type(value), "__index__")


def integer(hook: AnyHook, result: Any) -> int:
    """Return a score as an exact `int`."""
    if not _is_integer(result):
        fix = "an int (use round() or //)" if isinstance(result, float) else "an int or a Status"
        raise wrong_type(hook, result, fix)
    return int(operator.index(result))


def _shown(value: int) -> str:
    # str() refuses an integer of more than 4,300 digits.
    return str(value) if value.bit_length() < 200 else f"a {value.bit_length()}-bit number"


def score(host: Host, hook: AnyHook, result: object) -> int:
    if isinstance(result, Status):
        return pack(0, status(host, hook, result))
    value = integer(hook, result)
    if value not in INT32:
        raise broken(
            hook,
            f"returned {_shown(value)}, outside the host's int32 limit of {INT32[0]} to"
            f" {INT32[-1]}; scale it down, or add normalize_score",
        )
    return pack(value, 0)


def normalized(hook: AnyHook, names: list[str], scores: dict[str, Any]) -> dict[str, int]:
    """Return what `normalize_score` left in `scores`, checked."""
    values = scores.values()
    # The usual case, without a step of the interpreter for each node.
    if list(scores) == names and set(map(type, values)) <= {int} and set(values) <= _FINAL_SCORES:
        return scores.copy()
    checked = {}
    for name in names:
        if name not in scores:
            raise broken(hook, f'removed the node "{name}"; change only the values')
        value = scores[name]
        if type(value) is not int:
            if not _is_integer(value):
                raise broken(hook, f'gave the node "{name}" a {type(value).__name__}, not an int')
            value = int(operator.index(value))
        if not -0x8000_0000 <= value <= 0x7FFF_FFFF:
            raise broken(
                hook,
                f'left the node "{name}" at {_shown(value)}, outside the host\'s int32'
                " limit; a final score is from 0 to 100",
            )
        checked[name] = value
    if len(scores) != len(checked):
        raise broken(hook, "added a node; change only the values")
    return checked


def permit(host: Host, hook: AnyHook, result: object) -> int:
    code = status(host, hook, result)
    timeout = result.timeout if isinstance(result, Status) else None
    # Rounded up, so that a short wait is not no wait.
    return pack(code, -(-min(timeout, _LONGEST_WAIT) // _MILLISECOND) if timeout else 0)
