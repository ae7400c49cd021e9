"""Pods, nodes and their parts: read-only views of protobuf bytes."""
