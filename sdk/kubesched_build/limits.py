"""The limits of a build. docs/building.md states them."""

MIB = 1 << 20

DEFAULT_MEMORY = 512 * MIB
LARGEST_MEMORY = 2048 * MIB
"""CPython's sizes are signed 32-bit integers in wasm."""
WORKING_MEMORY = 4 * MIB
"""The least room that the memory limit must leave above the snapshot."""

DEFAULT_BUDGET = 10.0
"""Seconds' worth of work for one call of a hook."""

IMPORT_SECONDS = 300
"""How long module-level code may run, natively and again in componentize-py."""
