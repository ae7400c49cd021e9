"""Prefers the nodes whose next maintenance is furthest away."""

LABEL = "example.com/maintenance-window"
"""The node label whose value names the node's entry in data/windows.toml."""
