import json
from contextlib import ExitStack

import pytest

# The first of these skips the folder if the serve extra is missing.
from support import extender as wire
from support import shim

# isort: split
from kubesched_extender.plugin_process.stages import PluginStages
from kubesched_extender.shared import protocol
from kubesched_extender.shared.protocol import Answer, RequestFailed, RequestOutcome
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.cycle import CycleFailed
from support.mock_api import encode


class Client:
    """Plays the server and its watch, for a plugin's stages in this process."""

    def __init__(self, plugin):
        self.plugin, self.events = plugin, []
        self._stages = PluginStages(plugin, self.events.append)

    def show(self, nodes):
        """Have the watch show these nodes, and return their names. A node may be just its name."""
        nodes = [wire.node(each) if isinstance(each, str) else each for each in nodes]
        self._stages.update([(ApiObject.of("Node", encode("Node", x)), "") for x in nodes], ())
        return [each["metadata"]["name"] for each in nodes]

    def send(self, verb, body):
        try:
            pod, nodes = protocol.parse_names(body)
            if verb == "filter":
                feasible, refused, _ = self._stages.filter(pod.json, nodes.names())
                self.last = Answer(protocol.filter_result(feasible, refused))
            else:
                self.last = self._stages.score(verb, pod.uid, pod.json, nodes.listed)
        except RequestFailed as failure:
            self.last = Answer.failure(failure.outcome, str(failure))
        except CycleFailed as failure:
            self.last = Answer.failure(RequestOutcome.PLUGIN_ERROR, str(failure))
        self.status = self.last.status(verb)
        return json.loads(self.last.body)

    def filter(self, pod, nodes):
        return self.send("filter", wire.args(pod, self.show(nodes)))

    def prioritize(self, pod, nodes):
        return self.send("prioritize", wire.args(pod, self.show(nodes)))


@pytest.fixture
def serve():
    """Serve a started plugin, or a native one made of these methods."""
    with ExitStack() as plugins:

        def start(plugin=None, **methods):
            return Client(plugins.enter_context(plugin or shim.plugin(**methods)))

        yield start
