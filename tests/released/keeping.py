"""Uses `keep_nodes` as a plugin written for its first release does."""

from datetime import timedelta

import kubesched as k


class Plugin(k.FilterPlugin):
    keep_nodes = timedelta(seconds=30)

    def filter(self, state, pod, node_info):
        return None if node_info.node else k.Status.unschedulable("gone")
