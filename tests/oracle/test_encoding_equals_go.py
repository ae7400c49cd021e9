import base64
import json
from datetime import UTC, datetime, timedelta, timezone
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubesched._errors import InputError
from kubesched_scheduler.manifests import from_manifest, load_documents
from kubesched_scheduler.manifests.schema import FIELDS_BY_KEY
from support.views import assert_reads_as

pytestmark = pytest.mark.go

texts = st.text(max_size=6) | st.just("x" * 200)
int32s = st.integers(-(2**31), 2**31 - 1)
zones = st.sampled_from([UTC, timezone(timedelta(hours=5, minutes=30))])
SCALARS = {
    "string": texts,
    "bool": st.booleans(),
    "int32": int32s,
    "int64": st.integers(-(2**63), 2**63 - 1),
    "int-or-string": int32s | texts,
    "quantity": st.sampled_from(["0", "0.1m", "1.5Gi", "1000m", "1E3", "-2k", " 1 ", 3, 0.25]),
    "time": st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=zones).map(
        datetime.isoformat
    ),
    "json": st.just({"f:metadata": {".": {}, 'k:{"a":"b"}': {}}}),
}
FULL_SCALARS = {
    "string": "text",
    "bool": True,
    "int32": -5,
    "int64": 2**40,
    "int-or-string": "http",
    "quantity": "1Gi",
    "time": "2024-01-01T00:00:00Z",
    "json": {"f:spec": {}},
}


@cache
def values_of(field):
    element = SCALARS[field.type] if field.type in SCALARS else messages(field.type)
    if field.shape == "list":
        return st.lists(element, max_size=2)
    return st.dictionaries(texts, element, max_size=3) if field.shape == "map" else element


@st.composite
def messages(draw, name):
    fields = FIELDS_BY_KEY[name]
    keys = draw(st.lists(st.sampled_from(list(fields)), max_size=6, unique=True)) if fields else []
    return {key: draw(values_of(fields[key])) for key in keys}


def filled(name, scalars):
    """A message with every field set, and no two strings alike."""

    def value(path, type_name):
        if type_name == "string" and scalars["string"]:
            return path
        if type_name in scalars:
            return scalars[type_name]
        return {key: shaped(f"{path}.{key}", f) for key, f in FIELDS_BY_KEY[type_name].items()}

    def shaped(path, field):
        element = value(path, field.type)
        return {"list": [element], "map": {"key": element}}.get(field.shape, element)

    return value("", name)


def assert_agrees_with_go(reference, kind, manifest):
    expected = reference("marshal", kind=kind, object=manifest)
    ours = from_manifest(manifest, kind, defaults=False, warn=pytest.fail)
    assert ours.data == base64.b64decode(expected["protobuf"])
    assert_reads_as(ours.view, expected["object"])


@pytest.mark.parametrize("kind", ["Pod", "Node"])
@given(data=st.data())
def test_generated_objects(reference, kind, data):
    manifest = {key: data.draw(values_of(field)) for key, field in FIELDS_BY_KEY[kind].items()}
    assert_agrees_with_go(reference, kind, manifest)


@pytest.mark.parametrize("kind", ["Pod", "Node"])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"string": "", "bool": False, "int32": 0, "int64": 0, "int-or-string": 0, "quantity": 0},
        dict.fromkeys(FULL_SCALARS),
    ],
    ids=["set", "zero", "null"],
)
def test_every_field(reference, kind, changes):
    assert_agrees_with_go(reference, kind, filled(kind, FULL_SCALARS | changes))


@pytest.fixture(scope="module")
def read_yaml(tmp_path_factory):
    path = tmp_path_factory.mktemp("yaml") / "input.yaml"

    def read(text):
        path.write_text(text, encoding="utf-8")
        try:
            (document,) = load_documents(path)
            return json.loads(json.dumps(document.value, allow_nan=False))
        except (InputError, ValueError):
            return None

    return read


@settings(max_examples=max(settings().max_examples, 1000))
@given(
    st.text("0123456789_.+-eExob:", min_size=1, max_size=6)
    | st.from_regex(r"(?i)y|n|yes|no|on|off|true|false|null|~|[+-]?\.(inf|nan)", fullmatch=True)
    | st.from_regex(r"-?[0-9]{18,22}|2024-01-0[1-9](T00:00:00Z)?", fullmatch=True)
)
def test_unquoted_yaml_means_what_it_means_to_kubectl(reference, read_yaml, scalar):
    text = f"key: {scalar}\n"
    ours, expected = read_yaml(text), reference("yaml", text=text)
    if ours and isinstance(ours["key"], float):
        expected["key"] = float(expected["key"])
    assert ours == expected


@pytest.mark.parametrize(
    "text",
    [
        "on: a\n2: b\n0x10: c\n1.5: d\n'no': e\n",
        "a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nc: {<<: [*a, *b], z: 3}\n",
        "a: &a {x: 1}\nb: {x: 2, <<: *a}\n'<<': text\n",
        "a: !!str 1\nb: !!int '2'\nc: |\n  1\nd: >-\n  2\ne: &e 3\nf: *e\n",
    ],
)
def test_yaml_keys_merges_and_tags(reference, read_yaml, text):
    expected = reference("yaml", text=text)
    assert expected
    assert read_yaml(text) == expected
