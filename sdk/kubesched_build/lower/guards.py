"""Replaces the instructions that wazero 1.7.2, the scheduler's runtime, compiles wrongly.

- On amd64, `memory.copy`, `memory.fill` and `memory.init` call Go's `memmove`. Since Go 1.24,
  `memmove` may overwrite the DX register when it moves 2,048 bytes or more, and wazero may have a
  live value there. https://github.com/wazero/wazero/issues/2375
- On arm64, a remainder can be garbage when registers are scarce.
  https://github.com/wazero/wazero/pull/2508

`code.rewrite` passes every one of these instructions through `Guards`, including those of the
adapters. No function is exempt, so a lowered module cannot contain an unguarded one.
"""

from collections.abc import Callable

from kubesched_build import wasm

LONGEST_MOVE = 2032
"""The most bytes that one instruction may move: the last multiple of 16 below 2,048."""

COPY, FILL, INIT = b"\xfc\x0a\x00\x00", b"\xfc\x0b\x00", b"\xfc\x08\x00\x00"
MOVES = {COPY: "bulk.copy", FILL: "bulk.fill", INIT: "bulk.init"}
"""Each bulk instruction, and the function of bulk.wat that does the same work in pieces."""

_I32, _I64 = b"\x7f", b"\x7e"
REMAINDERS = {0x6F: (_I32, True), 0x70: (_I32, False), 0x81: (_I64, True), 0x82: (_I64, False)}
"""The type of each remainder instruction, and whether it is signed."""

_ARITHMETIC = {
    # const, eq, sub, mul, div_s, div_u
    _I32: (b"\x41", b"\x46", b"\x6b", b"\x6c", b"\x6d", b"\x6e"),
    _I64: (b"\x42", b"\x51", b"\x7d", b"\x7e", b"\x7f", b"\x80"),
}
_GET, _SET, _SELECT = b"\x20", b"\x21", b"\x1b"
_IF, _ELSE, _END = b"\x04\x40", b"\x05", b"\x0b"
_IS_SHORT = b"\x41" + wasm.signed(LONGEST_MOVE) + b"\x4d"  # i32.const, i32.le_u


class Guards:
    """Writes the safe forms for one function, and adds the locals that they need.

    `first_local` is the first index that the function does not use. `call` returns an instruction
    that calls the adapter function of a given name.
    """

    def __init__(self, first_local: int, call: Callable[[str], bytes]) -> None:
        self._first_local = first_local
        self._call = call
        self._locals: dict[tuple[bytes, int], bytes] = {}

    def declarations(self) -> list[bytes]:
        """Return the entries to append to the function's vector of locals."""
        return [b"\x01" + type_ for type_, _ in self._locals]

    def move(self, instruction: bytes) -> bytes:
        """Return code that runs a bulk instruction if it is short, and else calls bulk.wat."""
        target, source, size = (self._local(_I32, number) for number in range(3))
        operands = _GET + target + _GET + source + _GET + size
        short, long = operands + instruction, operands + self._call(MOVES[instruction])
        save = _SET + size + _SET + source + _SET + target
        return save + _GET + size + _IS_SHORT + _IF + short + _ELSE + long + _END

    def remainder(self, opcode: int) -> bytes:
        """Return code that computes `a % b` as `a - a / b * b`."""
        type_, signed = REMAINDERS[opcode]
        const, equal, subtract, multiply, divide_signed, divide_unsigned = _ARITHMETIC[type_]
        a, b = self._local(type_, 0), self._local(type_, 1)
        code = _SET + b + _SET + a
        if signed:
            # Dividing the lowest integer by -1 traps. Dividing by 1 leaves the same remainder, 0.
            is_minus_one = _GET + b + const + wasm.signed(-1) + equal
            code += const + wasm.signed(1) + _GET + b + is_minus_one + _SELECT + _SET + b
        quotient = _GET + a + _GET + b + (divide_signed if signed else divide_unsigned)
        return code + _GET + a + quotient + _GET + b + multiply + subtract

    def _local(self, type_: bytes, number: int) -> bytes:
        following = wasm.unsigned(self._first_local + len(self._locals))
        return self._locals.setdefault((type_, number), following)
