"""What the shim lets one guest spend. The real host sets no limits."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    timeout: float = 10.0
    """Seconds for one call. 0 means no limit."""
    memory: int = 512 * 2**20
    """Bytes: a wasm instance's whole memory, or what the process may grow by in a native call."""
    on_stuck: Callable[[str], None] | None = None
    """Called from another thread, with a message, when a native call cannot be interrupted."""
    memory_built_in: bool = False
    """Whether `memory` is the maximum that the module itself declares."""

    @property
    def over_time(self) -> str:
        return f"still running after {self.timeout:g} s; fix the loop, or raise --timeout"

    @property
    def over_memory(self) -> str:
        size = f"{self.memory / 2**20:g} MiB"
        when = ", also when you build it" if self.memory_built_in else ""
        return f"needs more than {size} of memory; use less, or raise --memory-limit{when}"
