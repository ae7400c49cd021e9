import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from kubesched_scheduler.manifests import dump_yaml, from_manifest, load_documents, to_manifest

LOOKALIKES = ["y", "N", "off", "null", "1e3", "010", "1_000", "12:30", "<<", "", "a: b", "---\n"]


@given(st.sampled_from(LOOKALIKES) | st.text() | st.text("a \n\t#-:\r\x85"))
@example(" indented\n\n")
def test_text_stays_text(tmp_path_factory, text):
    documents = [{text: [text, 1, True, None]}, {"last": text}]
    path = tmp_path_factory.getbasetemp() / "written.yaml"
    path.write_text(dump_yaml(*documents), encoding="ascii")
    assert [document.value for document in load_documents(path)] == documents
    assert list(yaml.safe_load_all(path.read_text())) == documents


def test_it_reads_as_people_write_it():
    shared = {"kind": "Pod"}
    written = dump_yaml({"b": shared, "a": shared, "file": "one\ntwo\n", "y": "1e3"})
    assert written == 'b:\n  kind: Pod\na:\n  kind: Pod\nfile: |\n  one\n  two\n"y": "1e3"\n'


def test_an_object_gives_its_manifest_back():
    fields = [{"time": "2024-01-01T00:00:00Z", "fieldsV1": {"f:spec": {}}}]
    container = {
        "name": "caf\u00e9",
        "resources": {"limits": {"cpu": "500m", "memory": "0"}},
        "livenessProbe": {"httpGet": {"port": "http"}},
        "readinessProbe": {"tcpSocket": {"port": 80}},
    }
    manifest = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "p", "labels": {"a": ""}, "managedFields": fields},
        "spec": {
            "containers": [container],
            "priority": -5,
            "enableServiceLinks": False,
            "volumes": [{"name": "v", "emptyDir": {}}],
        },
    }
    assert to_manifest(from_manifest(manifest, "Pod", defaults=False, warn=pytest.fail)) == manifest
