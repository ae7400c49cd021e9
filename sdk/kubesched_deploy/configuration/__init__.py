"""The KubeSchedulerConfiguration that runs a plugin, in the wasm host or through an extender."""

from kubesched_deploy.configuration._extender import Extender, with_extender
from kubesched_deploy.configuration._wasm import WasmPlugin, with_wasm_plugin

__all__ = ["Extender", "WasmPlugin", "with_extender", "with_wasm_plugin"]
