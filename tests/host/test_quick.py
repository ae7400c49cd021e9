"""A core module that was opened for a short run behaves as it does otherwise."""

import pytest

from kubesched._errors import InputError
from kubesched_build import metadata, wasm
from kubesched_build.limits import MIB
from kubesched_scheduler.plugins import Plugin, wasm_guest
from support import guests, shim


def started(spec, binary):
    shared = guests.shared(spec, "native")
    return Plugin(wasm_guest(binary, "shared", shared.exports, quick=True), config=shared.config())


def filtered(plugin, name, **annotations):
    pod = shim.pod(name, metadata={"annotations": annotations})
    plugin.call("prefilter", shim.cluster("n1"), pod)
    return plugin.call("filter", shim.cluster("n1"), pod, "n1")


def test_another_sdks_module_runs():
    binary = shim.module(shim.answers(prefilter=0, filter=2))
    with Plugin(wasm_guest(binary, "other", quick=True)) as plugin:
        assert filtered(plugin, "web").code == 2


def test_a_damaged_snapshot_is_blamed_on_the_file():
    binary = guests.built().core.read_bytes()
    assert metadata.read(binary).stack_top
    data = wasm.Module(binary).sections[wasm.Section.DATA]
    damaged = binary.replace(data, data[:100] + b"\xff" * 1000 + data[1100:])
    with pytest.raises(InputError, match=r"shared: .* the snapshot is damaged; copy or build it"):
        started("runaway:Filter", damaged)


@pytest.mark.slow
def test_a_preloaded_instance_starts_and_still_heals_from_its_packed_snapshot():
    binary = guests.built(budget=0.2, memory_limit=64 * MIB).core.read_bytes()
    with started("runaway:Filter", binary) as plugin:
        for attempt in range(2):
            full = filtered(plugin, f"leak-{attempt}", runaway="leak")
            assert full.reason.startswith("MemoryError")
            roomy = filtered(plugin, "web", runaway="", room=str(32 * MIB))
            assert roomy.reason == str(32 * MIB)
