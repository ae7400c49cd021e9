import itertools

import pytest

from support import guests
from support.stage import node
from support.wazero import PROCESSORS, GoHost


@pytest.fixture(scope="session", params=PROCESSORS)
def processor(request):
    """The name of a processor. Each test of the Go host runs as on each."""
    return request.param


@pytest.fixture(scope="session")
def _process(processor):
    with GoHost(PROCESSORS[processor]) as host:
        yield host


@pytest.fixture
def go(_process):
    """The Go host, with the nodes n0 to n9."""
    _process.set_cluster(node(f"n{digit}") for digit in range(10))
    return _process


@pytest.fixture
def load_bytes(go, tmp_path):
    """Load a module, such as a naive guest."""
    numbers = itertools.count()

    def load_bytes(wasm, **settings):
        path = tmp_path / f"{next(numbers)}.wasm"
        path.write_bytes(wasm)
        return go.load(path, **settings)

    return load_bytes


@pytest.fixture
def load(go):
    """Load a class of the shared test guest, with the exports that a build would give it."""
    loaded = []

    def load(spec, **settings):
        shared = guests.shared(spec, "core")
        loaded.append(go.load(shared.path, shared.config(), exports=shared.exports, **settings))
        return loaded[-1]

    yield load
    for plugin in loaded:
        plugin.close()
