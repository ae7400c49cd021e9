"""Kubernetes' own round-trip files: a Pod and a Node with every field set."""

import json
import subprocess
from pathlib import Path

import pytest

from kubesched import Node, Pod
from kubesched._objects.message import BYTES, Message, one
from kubesched_scheduler.manifests import from_manifest, load_documents
from support.views import assert_reads_as

pytestmark = [
    pytest.mark.go,
    pytest.mark.parametrize("view", [Pod, Node]),
]


@pytest.fixture(scope="module", params=["v1.33.0", "HEAD"])
def version(request, go):
    """The folder of that version's files, in the Go module that the reference program uses."""
    command = [go, "mod", "download", "-json", "k8s.io/api"]
    module = json.loads(subprocess.check_output(command, cwd=Path(__file__).parent / "reference"))
    return Path(module["Dir"], "testdata", request.param)


class Envelope(Message):
    raw = one(2, BYTES)


def read(version, view):
    """Return the object's protobuf and its JSON."""
    stem = f"core.v1.{view.__name__}"
    envelope = (version / f"{stem}.pb").read_bytes().removeprefix(b"k8s\0")
    return Envelope(envelope).raw, json.loads((version / f"{stem}.json").read_bytes())


def test_every_field_reads_back(version, view):
    protobuf, expected = read(version, view)
    assert assert_reads_as(view(protobuf), expected) > 80


@pytest.mark.parametrize("suffix", ["json", "yaml"])
def test_our_encoding_is_the_same_object(version, view, suffix):
    protobuf, expected = read(version, view)
    (document,) = load_documents(version / f"core.v1.{view.__name__}.{suffix}")
    ours = from_manifest(document.value, view.__name__, defaults=False, warn=pytest.fail)
    assert_reads_as(ours.view, expected)
    assert ours.data == protobuf
