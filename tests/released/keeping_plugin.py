"""Uses `keep_nodes` as release 5dfc8f3 has it. Do not update it."""

from datetime import timedelta

import kubesched as k


class Plugin(k.FilterPlugin):
    keep_nodes = timedelta(seconds=5)

    def filter(self, state, pod, node_info):
        return None if node_info.node.metadata.name == "b" else k.Status.unschedulable("not b")
