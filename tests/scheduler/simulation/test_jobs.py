"""The CSV of jobs."""

import pytest

from kubesched._errors import InputError
from kubesched.helpers import pod_requests
from kubesched_scheduler.simulation import load_trace
from support.simulating import files, node

CLEAN = """\
name,arrival,duration,replicas,cpu,memory,gpu,label:team
train,0,7200,2,1.5,32Gi,8,vision
étude,1500,5400.5,1,0.5,8Gi,0,speech
"""
URGENT = {
    "apiVersion": "scheduling.k8s.io/v1",
    "kind": "PriorityClass",
    "metadata": {"name": "urgent"},
    "value": 7,
}


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        load.warnings = []
        paths = files(tmp_path, [node("a"), URGENT], text)
        return load_trace(*paths, warn=load.warnings.append, **options).pods

    return load


def test_a_row_becomes_the_pods_of_a_job(load):
    first, second, third = load(CLEAN)
    assert [each.pod.name for each in (first, second, third)] == ["train-0", "train-1", "étude"]
    assert (third.arrival, third.duration) == (1_500_000, 5_400_500)
    requests = {name: str(amount) for name, amount in pod_requests(first.pod.view).items()}
    assert requests == {"cpu": "1500m", "memory": "32Gi", "nvidia.com/gpu": "8"}
    labels = {"team": "vision", "batch.kubernetes.io/job-name": "train"}
    assert dict(second.pod.view.metadata.labels) == labels
    assert load.warnings == []


def test_the_other_columns(load):
    first, second = load(
        "name,namespace,job,priority,scheduler,labels,annotation:Note,node:pool,example.com/fpga\n"
        'a,lab,big,urgent,mine,"x=1, y=2","two\nlines",east,2\n'
        "b,,,-3,,,,,\n",
        namespace="shop",
    )
    metadata, spec = first.pod.view.metadata, first.pod.view.spec
    assert dict(metadata.labels) == {"batch.kubernetes.io/job-name": "big", "x": "1", "y": "2"}
    assert (metadata.namespace, dict(metadata.annotations)) == ("lab", {"Note": "two\nlines"})
    assert (spec.priority, spec.scheduler_name) == (7, "mine")
    assert dict(spec.node_selector) == {"pool": "east"}
    assert pod_requests(first.pod.view) == {"example.com/fpga": 2}
    assert (second.pod.namespace, second.duration) == ("shop", None)
    assert (second.pod.view.spec.priority, second.pod.view.spec.scheduler_name) == (
        -3,
        "default-scheduler",
    )


SAVED = {
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "decimal commas": CLEAN.replace(",", ";").replace(".5", ",5"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Jobs of March,,,\n,,,\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "empty rows and columns": CLEAN.replace("\n", ",\n,,,,,,,,\n \n"),
    "capitals": CLEAN.splitlines()[0].upper() + CLEAN[CLEAN.index("\n") :],
    "number formats": CLEAN.replace("7200,2,", "7.2E+03,2.0,").replace(",8,", ",8.0,"),
    "exponents": CLEAN.replace("1.5", "1.5E+00").replace(",8,", ",8E+00,"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "clock times": CLEAN.replace("7200", "2:00:00").replace("1500", "0:25:00"),
    "units": CLEAN.replace("32Gi", "32 GiB").replace("7200", "2h"),
    "dates": CLEAN.replace("n,0,", "n,2025-03-01 10:00,").replace("1500", "2025-03-01T11:25+01:00"),
    "repeated header": CLEAN.replace("étude", CLEAN.splitlines()[0] + "\nétude"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_spreadsheets_save_it_gives_the_same_pods(load, text):
    assert load(text) == load(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("5400.5", "#N/A", r':3: column 3 \("duration"\): "#N/A" is not a length of time'),
        ("5400.5", "-1", r":3: column 3 .* not a length of time"),
        ("1500", "31/01/2025", r":3: column 2 .* a date such as 2025-01-31"),
        ("1500", "2025-02-30", r":3: column 2 .* not a time"),
        ("1500", "2025-01-31", r":3: column 2 .* some arrivals are dates"),
        ("1500", '"1,500"', r":3: column 2 .* thousands or decimals"),
        ("1500", "1,500", r":3: column 9: this row has 9 cells and the header has 8"),
        (",0,speech", "", r":3: column 7: this row has 6 cells"),
        ("7200,2,", "7200,1.5,", r':2: column 4 \("replicas"\): "1.5" is not a number of pods'),
        ("7200,2,", "7200,999999999,", r":2: the jobs have more than 500,000 pods"),
        ("32Gi", "32", r":2: column 6 .* add a unit, as in 32Gi"),
        ("32Gi", "lots", r":2: column 6 .* not an amount"),
        (",8,", ",0.5,", r":2: column 7 .* only whole numbers"),
        ("étude", "train-1", r":3: column 1 .* line 2 already has a pod"),
        ("étude", "", r":3: column 1 .* give the job a name"),
        ("étude", "Total", r":3: column 1 .* row of totals"),
        ("étude", "\x1b[31mx", r':3: column 1 .*"\\u001b\[31mx" has a character'),
        ("étude", '"open', r":3: cannot read this row"),
        ("name", "id", r':1: found no header with a column called "name"'),
        ("memory", "CPU", r":1: column 6 .* same as column 5"),
        ("label:team", "priority", r':2: column 8 .* no PriorityClass "vision"'),
        ("label:team", "labels", r":2: column 8 .* write labels as"),
        (CLEAN[CLEAN.index("\n") :], "", r": no jobs here"),
    ],
)
def test_a_bad_row_is_an_error_with_its_line_and_column(load, old, new, message):
    with pytest.raises(InputError, match=r"jobs\.csv" + message):
        load(CLEAN.replace(old, new))


def test_points_between_thousands_are_not_read_as_decimals(load):
    with pytest.raises(InputError, match="thousands or decimals"):
        load(CLEAN.replace(",", ";").replace("1500", "1.500"))


def test_an_unknown_column_and_a_spreadsheets_dates_get_warnings(load):
    load("name,arrival,durration,owner\na,45717.5,1h,ann\n")
    misspelt, unknown, dates = load.warnings
    assert 'did you mean "duration"' in misspelt
    assert '"label:owner"' in unknown
    assert "numbers for dates" in dates


def test_two_spellings_of_a_label_get_a_warning(load):
    load(CLEAN.replace("speech", "Vision."))
    (warning,) = load.warnings
    assert 'jobs.csv:3: "Vision." and "vision" count as different values' in warning
