"""The KubeSchedulerConfiguration that runs a plugin, in the wasm host or through an extender.

Take a `starting_point`, then add the plugin to it by one of the two routes.
"""

from kubesched_deploy.configuration._document import Config, starting_point
from kubesched_deploy.configuration._extender import (
    Extender,
    add_extender,
    needs_of,
)
from kubesched_deploy.configuration._opening import opened
from kubesched_deploy.configuration._wasm import (
    SERVE_INSTEAD,
    WASM_FAULTS,
    WASM_KUBERNETES,
    WASM_SKEW,
    WasmPlugin,
    add_wasm_plugin,
    as_module,
)

__all__ = [
    "SERVE_INSTEAD",
    "WASM_FAULTS",
    "WASM_KUBERNETES",
    "WASM_SKEW",
    "Config",
    "Extender",
    "WasmPlugin",
    "add_extender",
    "add_wasm_plugin",
    "as_module",
    "needs_of",
    "opened",
    "starting_point",
]
