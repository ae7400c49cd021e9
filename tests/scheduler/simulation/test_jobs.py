"""The CSV of jobs."""

import pytest

from kubesched._errors import InputError
from kubesched.helpers import pod_requests
from kubesched_scheduler.simulation import _jobs, load_trace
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


def test_a_time_limit_is_the_pods_active_deadline(load):
    pods = load("name,time_limit\na,2h\nb,\nc,0.5\n")
    assert [each.pod.view.spec.active_deadline_seconds for each in pods] == [7200, None, 1]
    with pytest.raises(InputError, match=r":2: column 2 .* for none, leave the cell empty"):
        load("name,time_limit\na,0\n")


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
    "short hour": CLEAN.replace("n,0,", "n,2025-03-04 9:00,").replace(
        "1500", "2025-03-04 9:25 UTC"
    ),
    "decimal comma and unit": CLEAN.replace(",", ";").replace("7200", "2,0 h"),
    "full-width letters": CLEAN.replace("vision", "\uff56ision"),
    "no-break spaces": CLEAN.replace("32Gi", "32\xa0Gi\xa0"),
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
        ("32Gi", "4000m", r":2: column 6 .* fraction of a byte: .* as in 4000Mi"),
        ("32Gi", "65536 m", r":2: column 6 .* as in 65536Mi"),
        ("7200", "10³", r":2: column 3 .* not a length of time"),
        ("1500", "2025-03-04 09.30", r":3: column 2 .* not a time"),
        ("étude", "#b", r":3: column 1 .* may be a comment or a job"),
        ("étude", "# a remark\nétude", r":3: column 1 .* may be a comment or a job"),
        ("étude", "total", r":3: column 1 .* row of totals"),
        ("name,", "a,0,1h,1,1,1Gi,0,x\nname,", r":1: .* title or a job: .* from line 2 to the top"),
        (",label:team", ",x;name", r':1: the cells may be separated by "," or ";"'),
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


@pytest.mark.parametrize("separator", ";\t|")
def test_points_between_thousands_are_not_read_as_decimals(load, separator):
    with pytest.raises(InputError, match=r":2: column 2 .* thousands or decimals: .* as 3600, or"):
        load("name duration cpu\na 3.600 0,5\n".replace(" ", separator))


@pytest.mark.parametrize("rows", ['a,3.600,"0,5"\n', 'a,1h,"0,5"\nb,3.600,1\n'])
def test_nor_are_they_beside_a_quoted_decimal_comma(load, rows):
    with pytest.raises(InputError, match=r'beside "0,5", the point in "3\.600" may separate'):
        load(f"name,duration,cpu\n{rows}")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,20250304,1h\nb,20250305,1h", "column 2 .* such as 2025-03-04, .* as in 20250304s"),
        ('a,2025-03-04,"7,200"', "column 3 .* thousands or decimals"),
        ("a,45717.5,1h\nb,,1h\nc,45718,1h", "column 2 .* may be a date or seconds"),
        ("a,2025-03-04,0.0833333\nb,2025-03-05,1", "column 3 .* 0.0833333s or 0.0833333d"),
    ],
)
def test_a_column_of_numbers_that_may_be_days_is_refused(load, rows, message):
    with pytest.raises(InputError, match=rf"jobs\.csv:2: {message}"):
        load(f"name,arrival,duration\n{rows}\n")


@pytest.mark.parametrize(
    ("rows", "seconds"),
    [
        ("a,0,0.5\nb,20250304,1", [(0, 0.5), (20_250_304, 1)]),
        ("a,20250304s,1\nb,20250305,1", [(20_250_304, 1), (20_250_305, 1)]),
        ("a,12h,1.125", [(43_200, 1.125)]),
        ("a,2025-03-04,0.5\nb,2025-03-05,3600", [(0, 0.5), (86_400, 3600)]),
        ('a,2025-03-04,"1,5 h"\nb,2025-03-05,30', [(0, 5400), (86_400, 30)]),
    ],
)
def test_other_numbers_are_seconds(load, rows, seconds):
    pods = load(f"name,arrival,duration\n{rows}\n")
    assert [(each.arrival / 1000, each.duration / 1000) for each in pods] == seconds
    assert load.warnings == []


def test_rows_of_one_name_are_separate_jobs(load):
    pods = load("name,replicas,namespace,job\na,2,,\na,1,,\na,2,,\na,1,lab,\na,1,,big\n")
    assert [(each.pod.address, each.job) for each in pods] == [
        ("default/a-0", "a"),
        ("default/a-1", "a"),
        ("default/a-line-3", "a-line-3"),
        ("default/a-line-4-0", "a-line-4"),
        ("default/a-line-4-1", "a-line-4"),
        ("lab/a", "a"),
        ("default/a-line-6", "big"),
    ]


def test_too_many_pods_are_refused_before_any_is_made(load, monkeypatch):
    monkeypatch.setattr(_jobs, "Timed", lambda *_, **__: pytest.fail("made a pod"))
    with pytest.raises(InputError, match=":502: the jobs have more than 500,000 pods"):
        load("name,replicas\n" + "".join(f"job{index},1000\n" for index in range(501)))


@pytest.mark.parametrize("text", [CLEAN, SAVED["unicode text"]], ids=["commas", "tabs"])
def test_a_table_under_another_name_is_told_which_name_it_needs(tmp_path, text):
    nodes, pods = files(tmp_path, [node("a")], text)
    with pytest.raises(InputError, match=r"jobs\.txt:\d+: .* name that ends in \.csv or \.tsv"):
        load_trace(nodes, pods.rename(tmp_path / "jobs.txt"))
    with pytest.raises(InputError, match=r"absent: cannot read it: [\w ]+$"):
        load_trace(tmp_path / "absent", tmp_path / "jobs.txt")


def test_an_unknown_column_gets_a_warning(load):
    load("name,arrival,durration,owner\na,5,1h,ann\n")
    misspelt, unknown = load.warnings
    assert 'did you mean "duration"' in misspelt
    assert '"label:owner"' in unknown


def test_two_spellings_of_a_label_get_a_warning(load):
    load(CLEAN.replace("speech", "Vision."))
    (warning,) = load.warnings
    assert 'jobs.csv:3: "Vision." and "vision" count as different values' in warning
