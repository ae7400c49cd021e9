"""Logs a new line on each call, by the route that the configuration names."""

import logging

from kubesched import CycleState, FilterPlugin, Handle, NodeInfo, Pod, klog

logging.basicConfig(level=logging.INFO)
log = logging.getLogger(__name__)

SLOW_ROUTES = {0: "print", 50: "logging"}
"""Of each 100 mixed calls, these two do not use klog."""


class Plugin(FilterPlugin):
    def __init__(self, config: str, handle: Handle) -> None:
        self.route = config
        self.calls = 0

    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> None:
        self.calls += 1
        route = self.route
        if route == "mixed":
            route = SLOW_ROUTES.get(self.calls % 100, "klog")
        if route == "klog":
            klog.info("filtering", node=node_info.name, call=self.calls)
        elif route == "print":
            print(f"filtering {node_info.name}, call {self.calls}")
        else:
            log.info("filtering %s, call %d", node_info.name, self.calls)
