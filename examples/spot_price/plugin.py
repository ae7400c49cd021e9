"""Prefers the nodes whose CPUs cost least at today's spot prices.

The plugin fetches prices from a URL, as JSON by zone and instance type. prices.json shows the
format. Wasm has no network, so run this plugin from source with `kubesched serve`, which refreshes
the prices in the background.
"""

import json
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from urllib.request import urlopen

from kubesched import (
    MAX_NODE_SCORE,
    CycleState,
    Handle,
    NodeInfo,
    Pod,
    RefreshPlugin,
    ScorePlugin,
    klog,
)

ZONE = "topology.kubernetes.io/zone"
TYPE = "node.kubernetes.io/instance-type"


@dataclass
class Config:
    url: str = Path(__file__).absolute().with_name("prices.json").as_uri()
    dearest: float = 0.05
    """A node scores 0 if one of its CPUs costs this much for an hour, or more."""


class Plugin(ScorePlugin, RefreshPlugin):
    refresh_interval = timedelta(seconds=30)

    def __init__(self, config: Config, handle: Handle) -> None:
        if config.dearest <= 0:
            raise ValueError("dearest must be more than 0")
        self.config = config
        self.prices: dict[tuple[str, str], float] = {}

    def refresh(self) -> None:
        with urlopen(self.config.url, timeout=10) as answer:
            zones = json.load(answer)
        # Assign once, at the end, so that a failed fetch or a bad price keeps the old prices.
        self.prices = {
            (zone, kind): float(price) for zone in zones for kind, price in zones[zone].items()
        }
        klog.info("prices refreshed", count=len(self.prices))

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        node = node_info.node
        labels, cpus = node.metadata.labels, node.status.allocatable.get("cpu")
        price = self.prices.get((labels.get(ZONE, ""), labels.get(TYPE, "")))
        if price is None or not cpus:
            return 0
        share = price * 1000 / cpus.milli_value / self.config.dearest
        return round(MAX_NODE_SCORE * (1 - min(max(share, 0), 1)))
