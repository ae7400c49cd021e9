"""Prefers the nodes whose next maintenance is furthest away."""

LABEL = "example.com/maintenance-window"
"""On a node: the name of an entry in windows.toml."""
