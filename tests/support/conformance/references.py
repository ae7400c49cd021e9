"""Runs upstream's guests from a checkout."""

from functools import cache

import wasmtime

from kubesched_scheduler.plugins import wasm_guest
from support import upstream
from support.conformance import traces


class _Constants:
    """A WAT guest whose globals are set, for each call, from the pod's annotations."""

    kind = name = "core"

    def __init__(self, wasm, hook):
        self.exports = (hook,)
        self._store = wasmtime.Store()
        module = wasmtime.Module(self._store.engine, wasm)
        self._wasm = wasmtime.Instance(self._store, module, []).exports(self._store)

    def instantiate(self, host, args):
        self._host = host
        return self

    def call(self, export):
        annotations = self._host.call.pod.view.metadata.annotations
        for name, item in self._wasm.items():
            if isinstance(item, wasmtime.Global):
                number = int(annotations["code" if name == "status_code_global" else "value"])
                item.set_value(self._store, (number + 2**31) % 2**32 - 2**31)
        return self._wasm[export](self._store)

    def close(self):
        pass


@cache
def _guest(checkout, pair):
    wasm = (checkout / pair.file).read_bytes()
    if pair.hook:
        return _Constants(wasm, pair.hook)
    return wasm_guest(upstream.without_exit(wasm) if pair.guest == "advanced" else wasm, pair.guest)


def trace(checkout, pair, scenario):
    def before(step):
        # imagelocality fails from the second score of a cycle on, so each gets a cycle of its own.
        return ["prefilter"] if (pair.guest, step.export) == ("imagelocality", "score") else []

    args = ["test", pair.variant] if pair.variant else []
    return traces.run(_guest(checkout, pair), scenario, pair.config, args, before)
