"""hypothesis strategies for pods, nodes and clusters that the API server would accept."""

from kubesched_testing.strategies import Cluster, clusters, label_values, nodes, pods, quantities

__all__ = ["Cluster", "clusters", "label_values", "nodes", "pods", "quantities"]
