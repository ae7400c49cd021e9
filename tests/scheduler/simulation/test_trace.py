"""The times that pods get from annotations and from a dump's timestamps."""

import pytest

from kubesched._errors import InputError
from kubesched_scheduler.simulation import load_trace
from support.simulating import ARRIVAL, DURATION, files, node, pod


@pytest.fixture
def load(tmp_path):
    def load(pods, nodes=None):
        load.warnings = []
        return load_trace(*files(tmp_path, nodes or [node("a")], pods), warn=load.warnings.append)

    return load


def times(trace):
    return {each.pod.name: (each.arrival, each.duration) for each in trace.pods}


def at(clock):
    return f"2025-03-01T{clock}Z"


def dumped(name, created, status, **metadata):
    metadata |= {"uid": name, "creationTimestamp": at(created)}
    return pod(name, metadata=metadata, status=status, nodeName="a")


def workload(kind, name, annotations, template, **spec):
    del template["apiVersion"], template["kind"], template["status"]
    spec |= {"template": template}
    return {
        "apiVersion": "batch/v1" if "Job" in kind else "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"jobTemplate": {"spec": spec}} if kind == "CronJob" else spec,
    }


@pytest.mark.parametrize(
    ("text", "milliseconds"),
    [
        ("90s", 90_000),
        ("2h", 7_200_000),
        ("1h30m", 5_400_000),
        ("1h 30m", 5_400_000),
        ("1.5d", 129_600_000),
        ("250ms", 250),
        ("90", 90_000),
        ("0.1", 100),
        ("7.2E+03", 7_200_000),
        ("26:30:00", 95_400_000),
        ("1-02:30:00", 95_400_000),
    ],
)
def test_lengths_of_time(load, text, milliseconds):
    assert times(load([pod("p", text, text)])) == {"p": (milliseconds, milliseconds)}


@pytest.mark.parametrize("text", ["soon", "-5s", "1h30", "1:30", "NaN", "inf", "1e999", "5 years"])
def test_a_bad_annotation_is_named_with_its_line(load, text):
    with pytest.raises(InputError, match=r"pods\.json:\d+: \[1\].metadata.annotations.*/duration"):
        load([pod("good", "1s", "1s"), pod("bad", "1s", text)])


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        ("2025-03-04", 0),
        ("2025/3/4 9:00", 540),
        ("2025-03-04 09:30:00 UTC", 570),
        ("2025-03-04T09:30:00.000Z", 570),
        ("2025-03-04T09:30+01:00", 510),
        ("2025-03-04 09:30:00 -0100", 630),
    ],
)
def test_dates(load, text, minutes):
    trace = load([pod("midnight", "2025-03-04T00:00:00Z"), pod("p", text)])
    assert times(trace)["p"] == (minutes * 60_000, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("20250304", "may be a date or seconds: write 2025-03-04 or 20250304s"),
        ("2025-03-04 09.30", "is not a time"),
        ("2025-03-04 09:30.5", "is not a time"),
        ("2025-03-04+01:00", "is not a time"),
        ("2025-03-04 9:00 PM", "is not a time"),
        ("2025-03-04 9:00 CST", "is not a time"),
        ("1969-12-31", "is out of range"),
    ],
)
def test_an_arrival_that_could_be_misread_is_refused(load, text, message):
    with pytest.raises(InputError, match=rf"pods\.json:\d+: .*/arrival.* {message}"):
        load([pod("p", text)])


def test_pods_are_in_order_of_arrival_and_then_of_the_file(load):
    trace = load([pod("late", "1m"), pod("z"), pod("a")])
    assert list(times(trace).items()) == [
        ("z", (0, None)),
        ("a", (0, None)),
        ("late", (60_000, None)),
    ]


@pytest.mark.parametrize("kind", ["Job", "CronJob", "Deployment", "StatefulSet"])
def test_a_workload_gives_its_times_to_all_of_its_pods(load, kind):
    own = {ARRIVAL: "1m", DURATION: "1h"}
    trace = load([workload(kind, "w", own, pod("", duration="5s"), replicas=2, parallelism=2)])
    assert list(times(trace).values()) == [(60_000, 5000)] * 2


def test_a_job_does_not_take_the_times_of_a_cron_job_with_a_like_name(load):
    cron = workload("CronJob", "train", {ARRIVAL: "1m"}, pod(""))
    trace = load([cron, workload("Job", "train-1", {}, pod(""))])
    assert times(trace) == {"train-1-0": (0, None), "train-0": (60_000, None)}


def test_a_dumps_pods_take_its_timestamps_and_lose_their_nodes(load):
    done = {"name": "app", "state": {"terminated": {"finishedAt": at("11:05:00")}}}
    succeeded = {"phase": "Succeeded", "startTime": at("10:05:00"), "containerStatuses": [done]}
    running = {"phase": "Running", "startTime": at("10:02:00")}
    trace = load(
        [
            dumped("running", "10:01:00", running),
            dumped("succeeded", "10:00:00", succeeded),
            dumped("leaving", "10:02:00", running, deletionTimestamp=at("10:02:30")),
            dumped("told", "10:03:00", succeeded, annotations={ARRIVAL: "1h", DURATION: "1s"}),
        ]
    )
    assert times(trace) == {
        "succeeded": (0, 3_600_000),
        "running": (60_000, None),
        "leaving": (120_000, 30_000),
        "told": (3_600_000, 1000),
    }
    for view in (each.pod.view for each in trace.pods):
        assert (view.spec.node_name, view.status.phase) == ("", "Pending")
        assert view.metadata.deletion_timestamp is None


def test_pods_that_no_scheduler_placed_keep_their_nodes(load):
    static = dumped("static", "10:00:00", None, annotations={"kubernetes.io/config.mirror": "x"})
    trace = load([static, pod("by-hand", nodeName="a")])
    assert [(each.pinned, each.pod.view.spec.node_name) for each in trace.pods] == [("a", "a")] * 2


def test_what_is_left_out_or_ignored_gets_a_warning(load):
    typo = pod("typo", metadata={"annotations": {"kubesched.io/durtion": "1h"}})
    trace = load([typo, dumped("lost", "10:00:00", {"phase": "Failed"})])
    assert list(times(trace)) == ["typo"]
    spelling, lost = load.warnings
    assert f'did you mean "{DURATION}"' in spelling
    assert '"default/lost"' in lost
