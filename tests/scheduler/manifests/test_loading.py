import gc

import pytest

from kubesched_scheduler.manifests import load_nodes, load_pods


def named(kind, name, owner=None, **fields):
    owners = [{"kind": owner["kind"], "name": owner["metadata"]["name"]}] if owner else []
    return {"kind": kind, "metadata": {"name": name, "ownerReferences": owners}, **fields}


def names(objects):
    return [item.name for item in objects]


A, B = named("Node", "a"), named("Node", "b")
TEMPLATE = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "app"}]}}


@pytest.mark.parametrize(
    "content",
    [
        {"kind": "List", "items": [A, B]},
        {"kind": "NodeList", "items": [{"metadata": {"name": "a"}}, {"metadata": {"name": "b"}}]},
        [A, B],
        {"kind": "List", "items": [A, {"kind": "List", "items": [B]}]},
        [named("Service", "a", apiVersion="v1", spec=1), A, named("Pod", "p"), B],
        [A, named("Node", "c", apiVersion="longhorn.io/v1beta2"), B],
    ],
    ids=["list", "typed list", "array", "nested", "other kinds", "custom resource"],
)
def test_nodes_are_found_in_order(save, content):
    assert names(load_nodes(save(content), warn=pytest.fail)) == ["a", "b"]
    assert gc.isenabled()


@pytest.mark.parametrize("items", [[], None])
def test_an_empty_list_is_no_objects(save, items):
    assert load_pods(save({"kind": "List", "items": items})) == []


@pytest.mark.parametrize(
    ("content", "start"),
    [
        ("# nothing\n", "in: no nodes here (it is empty)"),
        ([named("Pod", "p")], 'in: no nodes here (it holds 1 of kind "Pod")'),
        ("NAME STATUS\nn1 Ready\n", "in:1: expected a Kubernetes object, found the text"),
        ("metadata: {name: a}\n", "in:1: this object has no kind"),
        ("apiVersion: v1\nkind: node\n", 'in:2: kind: unknown kind "node": did you mean "Node"?'),
        ("apiVersion: v1\nkind: Ndoe\n", 'in:2: kind: unknown kind "Ndoe": did you mean "Node"?'),
        ("kind: [Node]\n", "in:1: kind: expected text, found a list"),
        ("kind: List\nitem: []\n", 'in:1: this "List" has no "items"'),
        ("kind: Node\nmetadata: {}\n", "in:2: metadata.name: missing"),
    ],
)
def test_files_without_usable_nodes(refusal, content, start):
    assert refusal(load_nodes, content).startswith(start)


@pytest.mark.parametrize(
    "workload",
    [
        *(
            {"kind": kind, "spec": {"replicas": 3, "template": TEMPLATE}}
            for kind in ("Deployment", "Job", "StatefulSet", "DaemonSet", "ReplicaSet")
        ),
        {"kind": "CronJob", "spec": {"jobTemplate": {"spec": {"template": TEMPLATE}}}},
    ],
    ids=lambda workload: workload["kind"],
)
def test_a_workload_gives_one_pod(save, workload):
    metadata = {"name": "web", "namespace": "shop", "labels": {"not": "inherited"}}
    (pod,) = load_pods(save(workload | {"metadata": metadata}), warn=pytest.fail)
    assert (pod.kind, pod.name, pod.namespace) == ("Pod", "web", "shop")
    assert (pod.view.metadata.labels["app"], pod.view.metadata.labels.get("not")) == ("web", None)
    assert pod.view.spec.containers[0].name == "app"
    (owner,) = pod.view.metadata.owner_references
    kind = {"Deployment": "ReplicaSet", "CronJob": "Job"}.get(workload["kind"], workload["kind"])
    assert (owner.kind, owner.name.partition("-")[0], owner.controller) == (kind, "web", True)


def test_a_workload_and_what_it_owns_count_once(save):
    deployment = named("Deployment", "web", spec={"template": TEMPLATE})
    old, new = (named("ReplicaSet", n, deployment, spec={"template": TEMPLATE}) for n in "12")
    assert names(load_pods(save([deployment, old, new]))) == ["web"]
    assert names(load_pods(save([named("Pod", "web-x", new), deployment, old, new]))) == ["web-x"]


def test_a_workload_may_share_a_name_with_a_pod(save):
    pods = load_pods(save([named("Job", "web", spec={"template": TEMPLATE}), named("Pod", "web")]))
    assert names(pods) == ["web-job", "web"]
    assert pods[0].uid != pods[1].uid


def test_errors_in_a_template_name_their_place(refusal):
    head = "kind: Job\nmetadata: {name: a}\nspec:\n"
    assert refusal(load_pods, head).startswith("in:3: spec.template: missing")
    wrong = head + "  template:\n    spec:\n      containers: {}\n"
    assert refusal(load_pods, wrong).startswith("in:6: spec.template.spec.containers: expected a l")


def test_uids_are_stable_and_distinct(save):
    pods = [
        {"kind": "Pod", "metadata": metadata}
        for metadata in (
            {"name": "a"},
            {"name": "a", "namespace": "other"},
            {"generateName": "job-"},
            {"generateName": "job-"},
            {"name": "dumped", "uid": "given"},
            {"name": "copy", "uid": "given"},
        )
    ]
    first, second = load_pods(save(pods)), load_pods(save(pods))
    assert first == second
    assert len({pod.uid for pod in first}) == 6
    assert first[4].uid == "given"
    assert names(first[2:4]) == ["job-00002", "job-00003"]


@pytest.mark.parametrize(("load", "kind"), [(load_nodes, "Node"), (load_pods, "Pod")])
def test_duplicates_are_refused(refusal, load, kind):
    text = f"kind: {kind}\nmetadata:\n  name: a\n"
    expected = f'in:7: metadata.name: duplicate {kind.lower()} "a", first at line 1'
    assert refusal(load, f"{text}---\n{text}").startswith(expected)
    expected = f'in:12: [1].metadata.name: duplicate {kind.lower()} "a", first at line 2'
    assert refusal(load, [named(kind, "a")] * 2).startswith(expected)


def test_a_wrong_type_names_file_line_and_path(refusal):
    text = "kind: Node\nmetadata:\n  name: a\n  labels:\n    example.com/ssd: yes\n"
    assert refusal(load_nodes, text).startswith(
        'in:5: metadata.labels["example.com/ssd"]: expected text, found the boolean true: put it in'
    )
    listed = {"kind": "List", "items": [{"kind": "Node", "spec": {"unschedulable": "true"}}]}
    assert refusal(load_nodes, listed) == (
        'in:7: items[0].spec.unschedulable: expected true or false, found the text "true": '
        "remove the quotes"
    )


def test_one_warning_for_each_unknown_field(save):
    text = "kind: Node\nmetadata:\n  name: {}\n  lables: {{}}\ntaints: []\n---\n"
    warnings = []
    assert len(load_nodes(save(text.format("a") + text.format("b")), warn=warnings.append)) == 2
    assert warnings == [
        'in:4: unknown field metadata.lables is ignored: did you mean "labels"? '
        "(first of 2 places)",
        'in:5: unknown field taints is ignored: did you mean to indent it under "spec"? '
        "(first of 2 places)",
    ]


def test_warnings_are_bounded_and_safe_to_print(save, capsys):
    load_nodes(save(A | {f"\x1b[2J\n{index}": 0 for index in range(150)}))
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 101
    assert 'unknown field ["\\u001b[2J\\n0"] is ignored: the nearest known name is' in lines[0]
    assert lines[-1] == "warning: and 50 more about the input"


def test_a_warning_comes_before_the_error_it_explains(refusal, capsys):
    assert "name: missing" in refusal(load_nodes, "kind: Node\nmetadata: {nmae: a}")
    assert '"name"' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        ("2024-01-01T00:00:00Z", 1704067200),
        ('"2024-01-01T00:00:00Z"', 1704067200),
        ("2024-01-01T09:00:00.75+09:00", 1704067200),
        ("2024-01-01 01:00:00+0100", 1704067200),
        ("null", None),
    ],
)
def test_timestamps(save, written, seconds):
    (pod,) = load_pods(save(f"kind: Pod\nmetadata:\n  name: a\n  creationTimestamp: {written}\n"))
    created = pod.view.metadata.creation_timestamp
    assert (created and created.timestamp()) == seconds


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("2", "2"),
        ("0.1", "100m"),
        ("2.0", "2"),
        ("129e6", "129M"),
        ('"129e6"', "129e6"),
        ("17179869184", "17179869184"),
        ("0.1m", "1m"),
        ("0.00001", "1m"),
    ],
)
def test_unquoted_numbers_are_quantities(save, written, stored):
    text = f"kind: Node\nmetadata: {{name: a}}\nstatus:\n  capacity:\n    cpu: {written}\n"
    (node,) = load_nodes(save(text))
    assert str(node.view.status.capacity["cpu"]) == stored
