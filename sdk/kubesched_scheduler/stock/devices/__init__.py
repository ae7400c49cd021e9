"""Allocates devices to claims, as kube-scheduler's DynamicResources does.

`_inventory` reads the ResourceSlices, `_selectors` says which devices a request matches, `_search`
chooses devices on one node, and `_ledger` knows which are taken as pods come and go.
"""

from kubesched_scheduler.stock.devices._demand import Demand, demand_of, has_devices
from kubesched_scheduler.stock.devices._ledger import EXTENDED, Ledger, ledger_of, note_placement
from kubesched_scheduler.stock.devices._questions import (
    awaits_binding_conditions,
    awaits_claim_controller,
    deallocate,
    device_capacity,
    freed_nodes,
    held_devices,
    order_matters,
    ties_nodes_together,
)
from kubesched_scheduler.stock.devices._search import AllocationError, Want
from kubesched_scheduler.stock.devices._selectors import unsupported

__all__ = [
    "EXTENDED",
    "AllocationError",
    "Demand",
    "Ledger",
    "Want",
    "awaits_binding_conditions",
    "awaits_claim_controller",
    "deallocate",
    "demand_of",
    "device_capacity",
    "freed_nodes",
    "has_devices",
    "held_devices",
    "ledger_of",
    "note_placement",
    "order_matters",
    "ties_nodes_together",
    "unsupported",
]
