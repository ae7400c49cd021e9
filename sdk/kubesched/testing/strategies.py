"""Hypothesis strategies for pods, nodes and clusters that the API server would accept.

Pods and nodes draw their labels, taints and images from the same small sets, so that they often
match. To steer a strategy, map each key that your plugin reads to a list of values or to another
strategy. The key is then usually present, and sometimes missing.
"""

from kubesched_testing.strategies import Cluster, clusters, label_values, nodes, pods, quantities

__all__ = ["Cluster", "clusters", "label_values", "nodes", "pods", "quantities"]
