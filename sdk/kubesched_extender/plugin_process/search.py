"""Looks for a node that fits, outside a sample of nodes that the plugin has refused.

`server.sampling` says when, and what becomes of the answer.
"""

import random
import time
from collections.abc import Collection
from dataclasses import replace

from kubesched_extender.plugin_process.served_cycle import ServedCycle
from kubesched_extender.shared.stages import Found
from kubesched_host.records import UNSCHEDULABLE
from kubesched_scheduler.cluster import Store
from kubesched_scheduler.cycle import filter_nodes
from kubesched_scheduler.stock import Settings, Stock

_BATCH = 200


class Search:
    def __init__(self, cluster: Store, stock: Settings) -> None:
        # The server does not watch volumes. The real scheduler checks them on the nominated node.
        pre_filters = tuple(name for name in stock.pre_filters if "Volume" not in name)
        filters = tuple(name for name in stock.filters if "Volume" not in name)
        self._stock = Stock(cluster, replace(stock, pre_filters=pre_filters, filters=filters))

    def find(self, cycle: ServedCycle, tried: Collection[str]) -> Found:
        """Go on with a cycle that refused a sample, over the other nodes in a random order.

        A node in `tried` is returned only if no other fits.
        """
        if cycle.allowed == set():
            return Found()  # PreFilter has refused the pod itself.
        refused = cycle.refused
        names = [name for name in cycle.cluster.nodes if name not in refused]
        random.shuffle(names)
        names.sort(key=tried.__contains__)
        may_preempt, crowded = (cycle.pod.view.spec.priority or 0) > 0, False
        halfway = (time.monotonic() + cycle.deadline) / 2
        for start in range(0, len(names), _BATCH):
            if time.monotonic() > halfway:
                return Found(worth_retrying=True)
            batch = names[start : start + _BATCH]
            unfit = self._stock.refusals(cycle.pod, batch)
            crowded = crowded or any(each.code == UNSCHEDULABLE for each in unfit.values())
            if fitting := filter_nodes(cycle, [name for name in batch if name not in unfit]):
                return Found(fitting[0], worth_retrying=True)
        return Found(worth_retrying=may_preempt and crowded)
