"""Files as Helm, kubectl and the scheduler simulator write them, small and in many pieces."""

import json

import pytest
import yaml

from kubesched_scheduler.manifests import limits, load_inputs, load_objects, load_pods, notes, text
from support.charts import FLAWED_POD, pod, workload

POD = "---\n# Source: shop/templates/pod.yaml\napiVersion: v1\nkind: Pod\nmetadata:\n  name: web\n"
RELEASE = "NAME: shop\nLAST DEPLOYED: Mon Jan  5 10:00:00 2026\nSTATUS: pending-install\n"
NOTES = "\nNOTES:\n1. Get the URL: run\n\texport A=$(kubectl get pods -o jsonpath={.items[0]})\n"
START = "==== START logs for container app of pod default/a ====\n"
REPEATED = "kind: ConfigMap\nmetadata: {name: c}\ndata:\n  a: one\n  a: two\n"


@pytest.fixture(params=[text.PIECE_CHARACTERS, 97], ids=["whole", "pieces"], autouse=True)
def _pieces(request, monkeypatch):
    monkeypatch.setattr(text, "PIECE_CHARACTERS", request.param)


def names(objects):
    return [each.name for each in objects]


def bare(name, **fields):
    return {"metadata": {"name": name}, **fields}


def listed(kind, *items):
    return json.dumps({"kind": f"{kind}List", "apiVersion": "v1", "items": items}, indent=4) + "\n"


@pytest.mark.parametrize(
    "content",
    [
        f"Pulled: example.com/charts/shop:1.0.0\nDigest: sha256:0a1b\n{POD}",
        f"# Warning: 'bases' is deprecated.\n{POD}",
    ],
    ids=["pulled", "kustomize"],
)
def test_what_tools_print_around_manifests(save, refusal, content):
    assert names(load_pods(save(content), warn=pytest.fail)) == ["web"]
    assert names(load_pods(save(content.replace("\n", " \n")), warn=pytest.fail)) == ["web"]
    line = content.split("\n").index("  name: web") + 1
    assert refusal(load_pods, content.replace("name: web", "name: 1")).startswith(f"in:{line}: ")


@pytest.mark.parametrize(
    "content",
    [
        f"{RELEASE}HOOKS:\nMANIFEST:\n{POD}{NOTES}",
        f"{RELEASE}MANIFEST:\n{POD}\nNOTES:\nThen apply:\n{POD.replace('web', 'db')}",
        f'Release "shop" has been upgraded. Happy Helming!\n{RELEASE}HOOKS:\n{POD}MANIFEST:\n',
        f"{RELEASE}USER-SUPPLIED VALUES:\n{{}}\n\nCOMPUTED VALUES:\nkind: x\n\nMANIFEST:\n{POD}",
        f"install.go:224: 2026-01-05 [debug] CHART PATH: /shop\n\n{RELEASE}MANIFEST:\n{POD}",
        f'level=WARN msg="--dry-run is deprecated"\n{RELEASE}HOOKS:\nMANIFEST:\n{POD}',
    ],
    ids=["dry run", "manifest in the notes", "upgrade", "values", "debug", "v4"],
)
def test_helms_report_of_a_release_is_refused(refusal, content):
    """Its notes are free text with no end, so a manifest there may be advice or another file."""
    assert "Helm release: give its manifest, as helm template" in refusal(load_pods, content)


@pytest.mark.parametrize("start", ["Error from server (Forbidden)", "WARNING"])
def test_other_remarks_are_quoted(refusal, start):
    message = refusal(load_pods, f"{start}: pods is forbidden\n{POD}")
    assert message.startswith(f'in:1: this object has no kind and starts with "{start}": remove')


def test_a_release_as_json_or_yaml_names_the_cause(refusal):
    release = {"name": "shop", "info": {"status": "pending-install"}, "manifest": POD}
    for content in (release, yaml.safe_dump(release)):
        assert "this is a Helm release" in refusal(load_pods, content)


@pytest.mark.parametrize("form", ["json", "yaml"])
@pytest.mark.parametrize("end", [b"\n", b"  \r\n"])
def test_a_cluster_info_dump(save, form, end):
    logs = (
        b"==== START logs for container app of pod default/a ====\n"
        b'{"kind": "Pod", "metadata": {"name": "logged"}}\n\xff\x1b[0m\n---\nno line end'
        b"==== END logs for container app of pod default/a ====\n"
    )
    lists = [listed("Node", bare("n1")), listed("Event"), listed("Pod", bare("a"))]
    lists.append(listed("Pod", bare("b")))
    if form == "yaml":
        lists = [yaml.safe_dump(json.loads(each)) for each in lists]
        lists[1:] = [f"---\n{each}" for each in lists[1:]]
    content = "".join(lists[:3]).encode() + logs + lists[3].encode() + logs
    path = save(content.replace(b"\n", end))
    found = load_inputs(path, path, warn=pytest.fail)
    assert (names(found.nodes), names(found.pods)) == (["n1"], ["a", "b"])


@pytest.mark.parametrize("later", ["", f"{START}{START.replace('START', 'END')}"])
def test_a_log_without_an_end_does_not_hide_what_follows(refusal, later):
    message = refusal(load_pods, f"{POD}{START}{POD.replace('web', 'db')}{later}")
    assert message.startswith("in:7: this container's log has no END line")


@pytest.mark.parametrize("write", [json.dumps, yaml.safe_dump])
def test_an_export_of_the_simulator(save, write):
    export = {
        "pods": [bare("a", spec={"priorityClassName": "high"})],
        "nodes": [bare("n1")],
        "pvs": None,
        "priorityClasses": [bare("high", value=9)],
        "schedulerConfig": {"kind": "KubeSchedulerConfiguration"},
    }
    path = save(write(export))
    found = load_inputs(path, path, warn=pytest.fail)
    assert (names(found.nodes), found.pods[0].view.spec.priority) == (["n1"], 9)
    assert [each.api_version for each in found.objects] == ["scheduling.k8s.io/v1", "v1"]


def test_a_repeated_key_matters_only_where_it_is_read(save):
    path = save(REPEATED + POD)
    assert names(load_pods(path, warn=pytest.fail)) == ["web"]
    warnings = []
    (kept,) = load_objects(path, warn=warnings.append)
    assert json.loads(kept.data)["data"] == {"a": "two"}
    assert warnings == ['in:5: the key "a" is already set at line 4: the later value is kept']


@pytest.mark.parametrize(
    ("other", "said"),
    [
        ("kind: ConfigMap\nmetadata: {name: c}\ndata: {a: !Ref b}\n", "unknown YAML tag"),
        ("kind: ServiceAccount\nmetadata:\n  labels: {a: b, a: b}\n  name: s\n", "the key"),
    ],
)
def test_other_flaws_beside_pods_are_one_warning(save, other, said):
    path, warnings = save(f"{other}{POD}---\nkind: Node\nmetadata: {{name: a}}\n"), []
    assert names(load_inputs(path, path, warn=warnings.append).pods) == ["web"]
    (warning,) = warnings
    assert warning.startswith(f"in:3: {said}")


def test_a_missing_separator_does_not_hide_an_object(refusal):
    assert "put a line of ---" in refusal(load_pods, POD + REPEATED + POD)


@pytest.mark.parametrize("write", [json.dumps, yaml.safe_dump])
@pytest.mark.parametrize("kind", ["List", "PodList"])
def test_the_limits_are_on_an_item_and_not_on_its_list(save, refusal, monkeypatch, write, kind):
    monkeypatch.setattr(text, "PIECE_CHARACTERS", 97)
    monkeypatch.setattr(limits, "MAX_OBJECT_CHARACTERS", 2000)
    monkeypatch.setattr(limits, "MAX_OBJECT_VALUES", 30)

    def listing(*items):
        # The items of a typed list state no kind, so they are held until its end.
        stated = {"kind": "Pod"} if kind == "List" else {}
        return write({"items": [each | stated for each in items], "kind": kind})

    nearly = [bare(f"p{index}", spec={"hostname": "x" * 1800}) for index in range(50)]
    assert len(load_pods(save(listing(*nearly)))) == 50
    assert "one object is longer than" in refusal(load_pods, listing(*nearly, bare("x" * 3000)))
    crowded = bare("a", spec={"containers": [{} for _ in range(40)]})
    assert "keys and values, which is the limit" in refusal(load_pods, listing(*nearly, crowded))


def test_a_list_that_must_be_held_has_a_limit_too(refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_CHARACTERS", 2000)
    held = {"items": [bare(f"p{index}") for index in range(200)], "kind": "PodList"}
    assert 'write its "kind" before its items' in refusal(load_pods, held)


def test_progress_gives_the_share_of_a_file_that_is_read(save, monkeypatch):
    monkeypatch.setattr(notes, "PROGRESS_SECONDS", 0)
    path, lines = save(listed("Node", bare("n1")).encode("utf-16")), []
    load_inputs(path, None, progress=lines.append)
    assert lines[-1] == "Read 1 objects of in (100%)"


def test_hooks_that_an_install_does_not_run_take_no_room(save):
    hooks = ["test", "test-success", "pre-delete", "test, post-install", "pre-upgrade"]
    chart = [pod(f"p{n}", annotations={"helm.sh/hook": hook}) for n, hook in enumerate(hooks)]
    chart.append(workload("Job", "check"))
    chart[-1]["metadata"]["annotations"] = {"helm.sh/hook": "test"}
    chart.append(pod("dumped", annotations={"helm.sh/hook": "test"}))
    chart[-1]["metadata"]["uid"] = "from-a-cluster"
    warnings = []
    assert names(load_pods(save(chart), warn=warnings.append)) == ["p3", "p4", "dumped"]
    assert len(warnings) == 3
    assert warnings[0] == (
        'in:2: the Pod "p0" is left out, because Helm creates it only for the hook "test"'
        " (first of 2 places)"
    )


def test_a_pod_with_flaws_is_read_as_kubectl_reads_it(save):
    warnings = []
    [loaded] = load_pods(save(FLAWED_POD), warn=warnings.append)
    assert dict(loaded.view.metadata.labels) == {"app": "second"}
    assert [each.value for each in loaded.view.spec.containers[0].env] == ["80", "hi"]
    assert warnings == [
        'in:7: the key "app" is already set at line 6: the later value is kept',
        'in:14: unknown YAML tag "tag:yaml.org,2002:string": the text after it is kept',
    ]
