"""Logs a new line on each call, by the route that the configuration names, or else leaks it."""

import logging

from kubesched import CycleState, FilterPlugin, Handle, NodeInfo, Pod, klog

logging.basicConfig(level=logging.INFO)
log = logging.getLogger(__name__)


class Plugin(FilterPlugin):
    def __init__(self, config: str, handle: Handle) -> None:
        self.route = config
        self.calls = 0
        self.kept: list[str] = []

    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> None:
        self.calls = call = self.calls + 1
        route = self.route
        if route == "mixed":  # The other two routes are far slower than klog.
            route = "klog" if call % 500 else "print" if call % 1000 else "logging"
        if route == "klog":
            klog.info("filtering", call=call)
        elif route == "print":
            print(f"filtering {node_info.name}, call {call}")
        elif route == "logging":
            log.info("filtering %s, call %d", node_info.name, call)
        else:
            klog.info("filtering", call=call)
            self.kept.append(f"filtering, call {call}")
