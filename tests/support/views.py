"""Making the SDK's views from manifests, and comparing a view with the JSON that Go writes."""

import json
from collections.abc import Mapping
from datetime import datetime

from kubesched import Quantity
from kubesched._objects.message import Field, Message
from kubesched_scheduler.manifests import from_manifest


def pod(**spec):
    return from_manifest({"spec": spec}, "Pod", defaults=False).view


def node(name="node", labels=None, **spec):
    manifest = {"metadata": {"name": name, "labels": labels}, "spec": spec}
    return from_manifest(manifest, "Node", defaults=False).view


def assert_reads_as(view, expected, path=""):
    """Assert that `view` has each value of `expected` and no other; return how many there were.

    Attributes are paired with keys by their letters, so this does not rely on the schema.
    """
    if isinstance(view, Message):
        return _assert_message(view, expected, path)
    if isinstance(view, Mapping):
        assert view.keys() == expected.keys(), path
        return sum(assert_reads_as(view[key], expected[key], f"{path}[{key}]") for key in expected)
    if isinstance(view, tuple):
        pairs = enumerate(zip(view, expected, strict=True))
        return sum(assert_reads_as(*pair, f"{path}[{index}]") for index, pair in pairs)
    if isinstance(view, Quantity):
        view = str(view)
    elif isinstance(view, datetime):
        expected = datetime.fromisoformat(expected)
    elif path.endswith(".fieldsV1"):
        view = json.loads(view)
    assert (view, type(view)) == (expected, type(expected)), path
    return 1


def _assert_message(view, expected, path):
    attributes = {
        name.replace("_", ""): name
        for name, member in vars(type(view)).items()
        if isinstance(member, Field)
    }
    count = 0
    for key, value in expected.items():
        is_type_meta = not path and key in ("apiVersion", "kind")
        if value is not None and not is_type_meta:
            actual = getattr(view, attributes.pop(key.lower()))
            count += assert_reads_as(actual, value, f"{path}.{key}")
    for name in attributes.values():
        actual, blank = getattr(view, name), getattr(type(view)(), name)
        assert not actual, f"{path}.{name} should be unset"
        assert (actual is None) == (blank is None), f"{path}.{name} should be None"
    return count
