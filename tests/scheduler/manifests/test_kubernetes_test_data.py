"""Kubernetes' own round-trip files: a Pod and a Node with every field set."""

import json
from pathlib import Path

import pytest

from kubesched import Node, Pod
from kubesched._objects.message import BYTES, Message, one
from kubesched_scheduler.manifests import from_manifest, load_documents
from support.views import assert_reads_as

DATA = Path(__file__).resolve().parents[4] / "shared" / "data" / "k8s-roundtrip"

pytestmark = [
    pytest.mark.skipif(not DATA.is_dir(), reason="needs k8s.io/api's testdata in ../shared/data"),
    pytest.mark.parametrize("version", ["v1.33.0", "v1.36.0"]),
    pytest.mark.parametrize("view", [Pod, Node]),
]


class Envelope(Message):
    raw = one(2, BYTES)


def read(version, view):
    """Return the object's protobuf and its JSON."""
    stem = f"core.v1.{view.__name__}"
    envelope = (DATA / version / f"{stem}.pb").read_bytes().removeprefix(b"k8s\0")
    return Envelope(envelope).raw, json.loads((DATA / version / f"{stem}.json").read_bytes())


def test_every_field_reads_back(version, view):
    protobuf, expected = read(version, view)
    assert assert_reads_as(view(protobuf), expected) > 80


@pytest.mark.parametrize("suffix", ["json", "yaml"])
def test_our_encoding_is_the_same_object(version, view, suffix):
    protobuf, expected = read(version, view)
    (document,) = load_documents(DATA / version / f"core.v1.{view.__name__}.{suffix}")
    ours = from_manifest(document.value, view.__name__, defaults=False, warn=pytest.fail)
    assert_reads_as(ours.view, expected)
    assert ours.data == protobuf
