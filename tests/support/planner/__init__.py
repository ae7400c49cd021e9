"""Tests the planner from outside: a small model cluster, the rules, and generated histories.

`world` is the cluster, and `policies` are the plugins. An executor (`offline`, `served` or `real`)
lets the planner act on the world. `rules` judges what it did, and `histories` makes the changes.
"""
