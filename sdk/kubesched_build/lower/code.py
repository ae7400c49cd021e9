"""Rewrites a function body for the merged module.

The body gets new indexes, constants in place of fixed globals, the charges of meter.py, and the
safe forms of guards.py. An instruction that is not listed here is refused.

https://webassembly.github.io/spec/core/binary/instructions.html
"""

import re
from collections.abc import Mapping
from itertools import chain
from typing import Protocol

from kubesched_build import wasm
from kubesched_build.lower.guards import COPY, FILL, MOVES, REMAINDERS, Guards
from kubesched_build.lower.meter import Meter
from kubesched_build.lower.program import Function, Global, Instance, Program
from kubesched_build.wasm import FormatError, FunctionType, Reader

_BLOCKS = (0x02, 0x03, 0x04)
_BR_TABLE, _CALL, _CALL_INDIRECT, _GLOBAL_GET, _GLOBAL_SET = 0x0E, 0x10, 0x11, 0x23, 0x24
_LOOP, _RETURN = 0x03, 0x0F
_BLOCK, END, _I32_ADD = b"\x02", b"\x0b", b"\x6a"
_IF, _I32_LESS = b"\x04\x40", b"\x48"
_FRAME_SIZE = 64
_CONST = {"i32": b"\x41", "i64": b"\x42"}

_INTEGER = rb"[\x80-\xff]*+[\x00-\x7f]"
_SUBTRACTION = re.compile(rb"\x41" + _INTEGER + rb"\x6b")
_UNCHANGED_FORMS = (
    # Locals, branches, memory.size, memory.grow and integer constants.
    rb"[\x0c\x0d\x20-\x22\x3f-\x42]" + _INTEGER,
    # Control and arithmetic with no immediate, except for the four remainders.
    rb"[\x00\x01\x05\x0b\x1a\x1b\x45-\x6e\x71-\x80\x83-\xc4]",
    # Loads and stores.
    rb"[\x28-\x3e]" + _INTEGER * 2,
    # Blocks and ifs with no result or one.
    rb"[\x02\x04][\x40\x7c-\x7f]",
    # Float constants.
    rb"\x43.{4}|\x44.{8}",
    # Saturating truncations.
    rb"\xfc[\x00-\x07]",
)
# One match skips a whole run of instructions, which is what makes 6 MB of code take a second.
_UNCHANGED = re.compile(b"(?:" + b"|".join(_UNCHANGED_FORMS) + b")*+", re.DOTALL)


class Numbering(Protocol):
    def function(self, function: Function, /) -> int: ...
    def global_(self, global_: Global, /) -> int: ...
    def type(self, type_: FunctionType, /) -> int: ...


def constant(type_: str, value: int) -> bytes:
    return _CONST[type_] + wasm.signed(value)


def rewrite(
    function: Function,
    instance: Instance,
    numbering: Numbering,
    program: Program,
    meter: Meter | None,
) -> bytes:
    """Return the body of `function`, which `instance` defines, in the new numbering."""
    charges = _Charges(meter, function, numbering) if meter and meter.counts(function) else _Free()
    body = function.body
    reader = Reader(body)
    runs, instructions = [], []
    try:
        groups = reader.vector(lambda r: (r.unsigned(), r.value_type()), "local")
        first_free = len(function.type.params) + sum(count for count, _ in groups)
        guards = Guards(first_free, lambda name: _call(program.function(name), numbering))
        while (run := _UNCHANGED.match(body, reader.position)) and run.end() < len(body):
            reader.position = run.end()
            runs.append(run[0])
            instructions.append(_instruction(reader, instance, numbering, charges, guards))
    except FormatError as error:
        index = instance.functions.index(function)
        raise FormatError(
            f"{instance.name}: code section, function {index} ({function.name}): {error}"
        ) from None
    declared = [wasm.unsigned(count) + wasm.value_type(type_) for count, type_ in groups]
    locals_ = wasm.vector([*declared, *guards.declarations()])
    prologue = epilogue = b""
    stack_pointer = program.stack_pointer
    pointer = numbering.global_(stack_pointer) if stack_pointer else None
    if pointer is not None and _needs_frame(instructions, runs, pointer):
        release = _move_stack(pointer, _FRAME_SIZE)
        instructions = [release + each if each[0] == _RETURN else each for each in instructions]
        # The body's own `end` now closes this block, and so do branches out of the function.
        block = _BLOCK + wasm.signed(numbering.type(FunctionType((), function.type.results)))
        prologue, epilogue = _move_stack(pointer, -_FRAME_SIZE) + block, release + END
    middle = chain.from_iterable(zip(runs, instructions, strict=True))
    return b"".join([locals_, charges.entry, prologue, *middle, body[reader.position :], epilogue])


def _call(function: Function, numbering: Numbering) -> bytes:
    return bytes([_CALL]) + wasm.unsigned(numbering.function(function))


def _needs_frame(instructions: list[bytes], runs: list[bytes], stack_pointer: int) -> bool:
    """Return whether a function measures the stack and makes calls, but takes none of it.

    CPython detects deep recursion by the stack pointer in linear memory, which a function with no
    arrays never moves. Freeing a long chain of objects would then overflow the host's stack.
    """
    read = bytes([_GLOBAL_GET]) + wasm.unsigned(stack_pointer)
    return (
        read in instructions
        and any(each[0] in (_CALL, _CALL_INDIRECT) for each in instructions)
        and not _SUBTRACTION.match(b"".join(runs[instructions.index(read) + 1 :][:1]))
    )


def _move_stack(stack_pointer: int, distance: int) -> bytes:
    index = wasm.unsigned(stack_pointer)
    moved = bytes([_GLOBAL_GET]) + index + constant("i32", distance) + _I32_ADD
    return moved + bytes([_GLOBAL_SET]) + index


class _Free:
    """What a function's work adds to its code: nothing, unless it is metered."""

    entry = loop = host_call = b""
    moves: Mapping[bytes, bytes] = {}
    """For a bulk instruction, a call of the function that charges for it and then runs it."""


class _Charges(_Free):
    def __init__(self, meter: Meter, function: Function, numbering: Numbering) -> None:
        fuel = wasm.unsigned(numbering.global_(meter.fuel))
        get, set_ = bytes([_GLOBAL_GET]) + fuel, bytes([_GLOBAL_SET]) + fuel
        tick = _call(meter.tick, numbering)
        self.moves = {COPY: _call(meter.copy, numbering), FILL: _call(meter.fill, numbering)}
        self.entry, turn, self.host_call = (
            get + constant("i32", -cost) + _I32_ADD + set_ if cost else b""
            for cost in (meter.entry(function), meter.turn(function), meter.HOST_CALL)
        )
        self.loop = turn + get + constant("i32", 0) + _I32_LESS + _IF + tick + END


def _instruction(
    reader: Reader, instance: Instance, numbering: Numbering, charges: _Free, guards: Guards
) -> bytes:
    start = reader.position
    prefix = reader.take(1)
    opcode = prefix[0]
    if opcode in (_GLOBAL_GET, _GLOBAL_SET):
        global_ = instance.globals[reader.unsigned()]
        if global_.mutable:
            return prefix + wasm.unsigned(numbering.global_(global_))
        if opcode == _GLOBAL_SET:
            raise FormatError(f"sets a global that was taken to be fixed, at byte {start}")
        return constant(global_.type, global_.value)
    if opcode == _RETURN:
        return prefix
    if opcode == _CALL:
        callee = instance.functions[reader.unsigned()]
        call = _call(callee, numbering)
        return call if callee.instance else call + charges.host_call
    if opcode == _CALL_INDIRECT:
        type_index = numbering.type(instance.types[reader.unsigned()])
        if reader.unsigned():
            raise FormatError(f"calls through a second table, at byte {start}")
        return prefix + wasm.unsigned(type_index) + b"\0"
    if opcode == _BR_TABLE:
        for _ in range(reader.unsigned() + 1):
            reader.unsigned()
        return reader.data[start : reader.position]
    if opcode in _BLOCKS:
        if (block_type := reader.signed()) >= 0:
            block_type = numbering.type(instance.types[block_type])
        return prefix + wasm.signed(block_type) + (charges.loop if opcode == _LOOP else b"")
    if opcode in REMAINDERS:
        return guards.remainder(opcode)
    for form in MOVES:
        if reader.data.startswith(form, start):
            reader.position = start + len(form)
            return charges.moves.get(form) or guards.move(form)
    raise FormatError(f"unknown opcode {reader.data[start : start + 2].hex(' ')}, at byte {start}")
