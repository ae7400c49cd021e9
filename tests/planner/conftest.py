from contextlib import ExitStack

import pytest

import support.extender  # noqa: F401  It skips the folder if the serve extra is missing.
from support.planner.offline import Offline
from support.planner.served import Served
from support.planner.world import World


@pytest.fixture
def world():
    return World()


@pytest.fixture
def served(world):
    """Start the server's planner on the world, with a plugin."""
    with ExitStack() as stack:
        yield lambda *given: stack.enter_context(Served(world, *given))


@pytest.fixture(params=[Offline, Served], ids=["offline", "served"])
def either(request, world):
    """Start each executor on the world, with a plugin."""
    with ExitStack() as stack:
        yield lambda policy: stack.enter_context(request.param(world, policy))
