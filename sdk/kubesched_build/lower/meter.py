"""What work costs, in the fuel of budget.wat. A unit is about a nanosecond under wazero.

Whatever can go on for long is charged: each turn of a loop, each byte that is copied or filled,
each object that is made or compared, and each call of the host. Only a loop looks at what is left.
"""

from kubesched_build.lower.program import Function, Program

_TURNS = {
    "_PyEval_EvalFrameDefault": 14,
    "sre_ucs1_match": 25,
    "sre_ucs2_match": 25,
    "sre_ucs4_match": 25,
}
_USUAL_TURN = 4
_ENTRIES = {"PyObject_Malloc": 50, "PyObject_RichCompare": 30}
"""Built-in functions do much between two turns, and mostly it is with objects."""

_ALLOCATOR = {"dlmalloc", "dlfree", "dispose_chunk", "prepend_alloc"}
"""Their loops are short, and a call that is about to trap still needs a sound heap."""
_ADAPTERS = {"budget.wat", "bulk.wat", "image.wat"}


class Meter:
    HOST_CALL = 1000

    def __init__(self, program: Program) -> None:
        self.fuel = program.global_("budget.fuel")
        self.tick, self.copy, self.fill = (
            program.function(f"budget.{name}") for name in ("tick", "copy", "fill")
        )

    def counts(self, function: Function) -> bool:
        owner = function.instance.name if function.instance else ""
        return function.name not in _ALLOCATOR and owner not in _ADAPTERS

    def entry(self, function: Function) -> int:
        return _ENTRIES.get(function.name, 0)

    def turn(self, function: Function) -> int:
        return _TURNS.get(function.name, _USUAL_TURN)
