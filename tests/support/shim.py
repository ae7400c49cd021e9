"""Short ways to make objects, guests and plugins for the shim's tests."""

import wasmtime

from kubesched._runtime.hooks import HOOKS
from kubesched_host.limits import Limits
from kubesched_scheduler.cluster import Store
from kubesched_scheduler.cycle import Profile
from kubesched_scheduler.manifests import from_manifest
from kubesched_scheduler.plugins import Plugin, native_guest, wasm_guest
from kubesched_scheduler.scheduling import schedule
from support import guests

LIMITS = Limits()


def node(name, labels=None, **fields):
    return from_manifest({"metadata": {"name": name, "labels": labels}, **fields}, "Node")


def pod(name="web", *, status=None, metadata=None, **spec):
    metadata = {"name": name, "uid": name, **(metadata or {})}
    return from_manifest({"metadata": metadata, "spec": spec, "status": status}, "Pod")


def cluster(*names):
    return Store(map(node, names))


def plugin(name="p", **methods):
    """Start a native plugin. Each method takes the hook's arguments, and may use `handle`."""
    hooks = [hook for hook in HOOKS.values() if hook.method in methods]
    interfaces = tuple(dict.fromkeys(hook.interface for hook in hooks))
    wanted = {hook.method for hook in HOOKS.values() if hook.interface in interfaces}
    members = {method: staticmethod(methods.get(method, lambda *_: None)) for method in wanted}
    handles = []

    def construct(self, config: str, handle):
        handles.append(handle)

    made = type("Plugin", interfaces, {**members, "__init__": construct})
    started = Plugin(native_guest(made, name))
    started.handles = handles
    return started


def shared_plugin(spec, kind, limits=LIMITS, **options):
    """Start a class of the shared test guest."""
    shared = guests.shared(spec, kind)
    if kind == "native":
        guest = native_guest(shared.plugin_class, "shared", shared.exports, limits)
    else:
        guest = wasm_guest(shared.path.read_bytes(), "shared", shared.exports, limits)
    return Plugin(guest, config=shared.config(), **options)


def module(*fields, memory='(memory (export "memory") 1)'):
    """Assemble a core module. Imports go first among the fields."""
    return bytes(wasmtime.wat2wasm(f"(module {' '.join(fields)} {memory})"))


def answers(**results):
    """Return WAT for exports that return these constants."""
    bodies = {None: "", "i32": "(result i32) i32.const {}", "i64": "(result i64) i64.const {}"}
    return " ".join(
        f'(func (export "{name}") {bodies[HOOKS[name].result].format(value)})'
        for name, value in results.items()
    )


def wat_plugin(*fields, name="wat", limits=LIMITS, **options):
    return Plugin(wasm_guest(module(*fields), name, limits=limits), **options)


def run(*plugins, nodes=("n1", "n2", "n3"), pods=None, **options):
    """Return the cycle of one pod, or a list of cycles if `pods` is given."""
    nodes = nodes if isinstance(nodes, Store) else cluster(*nodes)
    cycles = list(schedule(Profile.of(*plugins), nodes, pods or [pod()], trace=True, **options))
    return cycles if pods else cycles[0]


def called(cycle, *exports):
    """Return "plugin.export" or "plugin.export(node)" for each call of these exports."""
    return [
        f"{call.plugin}.{call.export}" + (f"({call.node})" if call.node else "")
        for call in cycle.calls
        if call.export in exports
    ]
