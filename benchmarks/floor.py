"""The floor: a guest that makes given host calls and does nothing else."""

from collections.abc import Mapping, Sequence

import wasmtime

from kubesched._runtime.hooks import HOOKS

_MESSAGE = "execute Score on NodeNumber plugin"
_PAIRS = "pod\0shop/web-7c9d8b6f54-x2k40\0"
_EVENT = '{"RegardingReference":{"Kind":"Pod","Name":"web"},"Eventtype":"Normal","Reason":"match"}'

_NAME = "(i32.const 1024) (global.get $name)"
_BUFFER = "(i32.const 2048) (i32.const 0x2000000)"
_CALLS = {
    "pod": f"(drop (call $pod {_BUFFER}))",
    "name": "(global.set $name (call $name (i32.const 1024) (i32.const 1024)))",
    "node": f"(drop (call $node {_NAME} {_BUFFER}))",
    "images": f"(drop (call $images {_NAME} {_BUFFER}))",
    "nodes": f"(drop (call $nodes {_BUFFER}))",
    "feasible": f"(drop (call $feasible {_BUFFER}))",
    "reason": f"(call $reason {_NAME})",
    "event": f"(call $event (i32.const 256) (i32.const {len(_EVENT)}))",
    "log": f"(call $logs (i32.const 0) (i32.const 0) (i32.const {len(_MESSAGE)})"
    f" (i32.const 128) (i32.const {len(_PAIRS)}))",
}
_HEAD = """
  (import "k8s.io/scheduler" "currentPod" (func $pod (param i32 i32) (result i32)))
  (import "k8s.io/scheduler" "currentNodeName" (func $name (param i32 i32) (result i32)))
  (import "k8s.io/api" "node" (func $node (param i32 i32 i32 i32) (result i32)))
  (import "k8s.io/scheduler" "nodeImageStates" (func $images (param i32 i32 i32 i32) (result i32)))
  (import "k8s.io/api" "nodeList" (func $nodes (param i32 i32) (result i32)))
  (import "k8s.io/scheduler" "filteredNodeList" (func $feasible (param i32 i32) (result i32)))
  (import "k8s.io/scheduler" "result.status_reason" (func $reason (param i32 i32)))
  (import "k8s.io/scheduler" "handle.eventrecorder.eventf" (func $event (param i32 i32)))
  (import "k8s.io/klog" "logs" (func $logs (param i32 i32 i32 i32 i32)))
  (global $name (mut i32) (i32.const 0))
"""


def _data(offset: int, text: str) -> str:
    escaped = "".join(f"\\{byte:02x}" for byte in text.encode())
    return f'(data (i32.const {offset}) "{escaped}")'


def module(calls: Mapping[str, Sequence[str]], pages: int = 513) -> bytes:
    """Return a guest whose hooks make these calls, which are keys of `_CALLS`.

    The default memory has room for the list of 5,000 nodes.
    """
    memory = f'(memory (export "memory") {pages})'
    parts = [_HEAD, memory, _data(0, _MESSAGE), _data(128, _PAIRS), _data(256, _EVENT)]
    for hook, names in calls.items():
        body, result = " ".join(_CALLS[name] for name in names), HOOKS[hook].result
        parts.append(f'(func (export "{hook}") (result {result}) {body} ({result}.const 0))')
    return bytes(wasmtime.wat2wasm(f"(module {' '.join(parts)})"))
