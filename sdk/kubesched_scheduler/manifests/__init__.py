"""Pods and nodes, from the files people have to the bytes a guest receives."""

from kubesched_scheduler.manifests.decoding import to_manifest
from kubesched_scheduler.manifests.device_claims import claimed_devices, quota_name
from kubesched_scheduler.manifests.documents import Document
from kubesched_scheduler.manifests.loading import (
    Inputs,
    load_inputs,
    load_nodes,
    load_objects,
    load_pods,
)
from kubesched_scheduler.manifests.moving import reason_to_stay
from kubesched_scheduler.manifests.objects import from_manifest
from kubesched_scheduler.manifests.reading import load_documents
from kubesched_scheduler.manifests.writing import dump_yaml

__all__ = [
    "Document",
    "Inputs",
    "claimed_devices",
    "dump_yaml",
    "from_manifest",
    "load_documents",
    "load_inputs",
    "load_nodes",
    "load_objects",
    "load_pods",
    "quota_name",
    "reason_to_stay",
    "to_manifest",
]
