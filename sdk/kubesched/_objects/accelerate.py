"""Joins the guest's C extension (sdk/scanner) to its Python twins.

The interpreter is slow under wazero, so only the author's code should run in it for each node. A
class or function marked `accelerated` is complete as written, and runs that way natively. In
wasm, the C one of the same name replaces it, and borrows each method that it does not define.
"""

import sys
from abc import ABCMeta
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any, TypeVar

T = TypeVar("T")

extension: Any = None
if sys.platform == "wasi":
    import _kubesched_scanner as extension


def accelerated(twin: T) -> T:
    if extension is None:
        return twin
    fast: Any = getattr(extension, twin.__name__)  # type: ignore[attr-defined]
    return complete(fast, twin) if isinstance(twin, type) else fast(twin)  # type: ignore[no-any-return]


def complete(fast: type, twin: type) -> Any:
    """Give a C type the names and the other methods of its twin, and return it."""
    # A C type that compares gets a `__hash__` of None, which is not its own.
    taken = {name for name, value in vars(fast).items() if value is not None}
    taken |= {"__abstractmethods__", "__abc_tpflags__", "__subclasshook__", "_abc_impl"}
    for base in twin.__mro__[:-1]:
        if base is not twin and isinstance(base, ABCMeta):
            base.register(fast)
        elif base is not twin:
            break  # The C type inherits these.
        for name, value in vars(base).items():
            is_storage = isinstance(value, MemberDescriptorType | GetSetDescriptorType)
            if name not in taken and not is_storage:
                taken.add(name)
                setattr(fast, name, value)
    for name in ("__name__", "__qualname__", "__module__", "__doc__"):
        setattr(fast, name, getattr(twin, name))
    return fast
