import json
from contextlib import ExitStack

import pytest

# The first of these skips the folder if the serve extra is missing.
from support import extender as wire
from support import shim

# isort: split
from kubesched_extender.plugin_process.unwatched_stages import UnwatchedStages


class Client:
    """Asks an `UnwatchedStages` in this process."""

    def __init__(self, plugin):
        self.plugin = plugin
        self.extender = UnwatchedStages(plugin)

    def send(self, verb, body):
        self.last = self.extender.answer_unwatched(verb, body)
        self.status = self.last.status(verb)
        return json.loads(self.last.body)

    def filter(self, pod, nodes):
        return self.send("filter", wire.args(pod, nodes))

    def prioritize(self, pod, nodes):
        return self.send("prioritize", wire.args(pod, nodes))


@pytest.fixture
def serve():
    """Serve a started plugin, or a native one made of these methods."""
    with ExitStack() as plugins:

        def start(plugin=None, **methods):
            return Client(plugins.enter_context(plugin or shim.plugin(**methods)))

        yield start
