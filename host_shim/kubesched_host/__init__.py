"""The shim: runs one wasm guest on wasmtime, against the ABI of the scheduler's wasm host.

`guests` moves calls in and out of a guest, and `host` answers its imports. It states the ABI for
itself, and imports nothing from the SDK that it checks.
"""
