"""Slurm's accounting log."""

import pytest

from kubesched._errors import InputError
from kubesched_scheduler.simulation import load_trace
from support.simulating import files, node

GPU, GIB = "nvidia.com/gpu", 1000 << 30
LOG = """\
JobID|JobName|Account|Partition|Submit|Elapsed|Timelimit|State|AllocTRES
101|"my" job|lab|gpu|2025-03-04T09:00:00|1-00:00:29|1-00:00:00|TIMEOUT|\
billing=9,cpu=16,gres/gpu:a100=8,gres/gpu=8,mem=64G,node=2
101.batch|batch|lab||2025-03-04T09:10:00|1-00:00:30||CANCELLED|cpu=8,gres/gpu=4,mem=32G,node=1
101.extern|extern|lab||2025-03-04T09:10:00|1-00:00:31||COMPLETED|cpu=16,mem=64G,node=2
102_7|sweep|shop|cpu|2025-03-04T09:01:00|05:00|UNLIMITED|COMPLETED|cpu=1,mem=4096M,node=1
103|never|shop|cpu|2025-03-04T09:02:00|00:00:00|Partition_Limit|CANCELLED by 7|
"""


@pytest.fixture
def load(tmp_path):
    def load(text, name="sacct.txt"):
        nodes, jobs = files(tmp_path, [node("a")], text)
        load.warnings = []
        return load_trace(nodes, jobs.rename(tmp_path / name), warn=load.warnings.append).pods

    return load


@pytest.mark.parametrize(("name", "ending"), [("sacct.txt", "\n"), ("jobs.csv", "|\n")])
def test_each_job_that_ran_has_a_pod_for_each_node(load, name, ending):
    first, second, third = load(LOG.replace("\n", ending), name)
    assert [x.pod.address for x in (first, second, third)] == [
        "lab/101-0",
        "lab/101-1",
        "shop/102-7",
    ]
    assert first.requests == {"cpu": 8000, "memory": 32 * GIB, GPU: 4000}
    assert (first.job, first.duration, first.traits.needs_all_pods) == ("101", 86_400_000, True)
    assert first.pod.view.spec.active_deadline_seconds == 86_400
    labels = first.pod.view.metadata.labels
    assert (labels["slurm/partition"], labels["slurm/nodes"]) == ("gpu", "2")
    assert (third.arrival, third.duration, third.traits.time_limit) == (60_000, 300_000, None)
    (warning,) = load.warnings
    assert 'left out 1 of the jobs, such as "103"' in warning


@pytest.mark.parametrize(("memory", "each"), [("8G", 4), ("8Gn", 8), ("1024Mc", 3)])
def test_the_columns_that_say_the_same_in_another_way(load, memory, each):
    first, _ = load(
        "JobIDRaw|Submit|Start|End|TimelimitRaw|NNodes|NCPUS|ReqMem\n"
        f"7|2025-03-04T09:00:00|2025-03-04T10:00:00|2025-03-04T10:01:00|90|2|6|{memory}\n"
    )
    assert (first.duration, first.traits.time_limit) == (60_000, 5_400_000)
    assert first.requests == {"cpu": 3000, "memory": each * GIB}


def test_gpus_that_do_not_divide_evenly_still_add_up(load):
    pods = load(LOG.replace("=8,gres/gpu=8,", "=7,"))[:2]
    assert [(each.job, each.requests[GPU]) for each in pods] == [("101", 3000), ("101", 4000)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Elapsed", "ExitCode", ":1: no column says how long a job ran: run sacct"),
        ("05:00", "soon", r':5: column 6 \("Elapsed"\): "soon" is not a length'),
        ("2025-03-04T09:01:00", "09:01:00", ":5: column 5 .* unset SLURM_TIME_FORMAT"),
        ("mem=4096M", "mem=lots", ':5: column 9 .* "lots" is not an amount'),
        ("sweep", "a|b", ":5: column 10: this row has 10 cells"),
        ("4096M,node=1", "4096M,node=600K", ":5: the jobs have more than 500,000 pods"),
    ],
)
def test_a_log_that_cannot_be_read_is_refused(load, old, new, message):
    with pytest.raises(InputError, match=rf"sacct\.txt{message}"):
        load(LOG.replace(old, new))
