import hashlib
import shutil
from importlib.metadata import version

import pytest

from support import examples
from support.command import kubesched
from support.shim import answers, module

SEVERITY = '(import "k8s.io/klog" "severity" (func (result i32)))'
PRODUCERS = '(@producers (processed-by "TinyGo" "0.39.0"))'


@pytest.fixture
def inspect(tmp_path):
    def run(*fields, output="json"):
        (tmp_path / "guest.wasm").write_bytes(module(*fields))
        return kubesched("inspect", tmp_path / "guest.wasm", "-o", output)

    return run


def test_json(inspect):
    fields = SEVERITY, answers(prefilter=0, score=0), PRODUCERS
    done = inspect(*fields)
    assert done.status == 0
    assert done.json == {
        "name": "guest",
        "kind": "core",
        "size": len(module(*fields)),
        "fileSha256": hashlib.sha256(module(*fields)).hexdigest(),
        "versions": {"TinyGo": "0.39.0"},
        "extensionPoints": ["preFilter", "preScore", "score"],
        "exports": ["prefilter", "score"],
        "imports": {"k8s.io/klog": ["severity"]},
        "loads": True,
        "problems": [],
        "hazards": [],
    }


def test_the_table_gives_every_problem_as_text(inspect):
    done = inspect(r'(import "env\1b[2J" "f" (func))', answers(reserve=0, permit=0), output="table")
    assert done.status == 1
    assert r"Host would load it  no: it imports the function env\x1b[2J f" in done.out
    assert "no: the host's mask refuses the set reserve, permit" in done.out


@pytest.mark.parametrize(
    ("field", "problem"),
    [
        ('(func (export "_start") unreachable)', "failed to start"),
        ('(func (export "enqueue") unreachable)', "failed to start: enqueue"),
        ("(func return_call 0)", "not valid WebAssembly 2.0"),
    ],
)
def test_why_it_would_not_load(inspect, field, problem):
    [found] = inspect(answers(filter=0), field).json["problems"]
    assert problem in found


@pytest.mark.parametrize(
    ("exports", "hazard"),
    [
        ("filter", "stops preemption"),
        ("reserve", "reserve without unreserve"),
        ("score postbind", "postbind without bind"),
        ("score normalizescore", "wrong nodes"),
        ("permit", "keeps an instance"),
        ("bind", "bind without permit"),
    ],
)
def test_hazards(inspect, exports, hazard):
    [found] = inspect(answers(prefilter=0, **dict.fromkeys(exports.split(), 0))).json["hazards"]
    assert hazard in found


def test_source_is_built_and_its_contents_shown():
    shown = kubesched("inspect", examples.FOLDER / "nodenumber", "-o", "json").json
    assert (shown["modules"], shown["data"], shown["dependencies"]) == (["plugin.py"], [], {})
    assert shown["sourceDigest"] == examples.built("nodenumber").contents.digest


def test_an_empty_folder_and_a_missing_file_are_bad_input(tmp_path):
    assert "no plugin.py here" in kubesched("inspect", tmp_path).err
    assert kubesched("inspect", tmp_path / "gone.wasm").status == 2


@pytest.mark.slow
def test_a_built_file_gives_its_schema_and_its_packages():
    built = examples.built("maintenance_window")
    bom = kubesched("inspect", built.core, "-o", "cyclonedx").json
    sha256 = hashlib.sha256(built.core.read_bytes()).hexdigest()
    assert bom["metadata"]["component"]["hashes"] == [{"alg": "SHA-256", "content": sha256}]
    purls = {each["purl"] for each in bom["components"]}
    assert f"pkg:pypi/python-dateutil@{version('python-dateutil')}" in purls
    assert f"pkg:generic/kubesched@{version('kubesched')}" in purls
    assert f"File SHA-256        {sha256}" in kubesched("inspect", built.core).out

    schema = kubesched("inspect", examples.built("nodenumber").core, "-o", "schema").json
    assert schema["$defs"]["Config"]["properties"] == {"reverse": {"type": "boolean"}}
    assert schema == kubesched("inspect", examples.FOLDER / "nodenumber", "-o", "schema").json


def test_whether_a_file_matches_a_folder(tmp_path):
    file = examples.built("nodenumber").core
    plugin = tmp_path / "plugin.py"
    shutil.copy(examples.FOLDER / "nodenumber" / "plugin.py", plugin)
    done = kubesched("inspect", file, "--source", tmp_path)
    assert (done.status, "matches" in done.out) == (0, True)
    (tmp_path / "more.py").touch()
    for edit, cause in (("# More.", "content of a file"), ("import more", "source has more.py")):
        plugin.write_text(f"{plugin.read_text('utf-8')}{edit}\n", "utf-8")
        done = kubesched("inspect", file, "--source", tmp_path)
        assert (done.status, cause in done.out) == (1, True)


@pytest.mark.parametrize("flag", ["--output=schema", "--output=cyclonedx", "--source=."])
def test_another_sdks_file_records_nothing(tmp_path, flag):
    (tmp_path / "go.wasm").write_bytes(module(answers(filter=0)))
    done = kubesched("inspect", tmp_path / "go.wasm", flag)
    assert (done.status, done.out) == (2, "")
    assert "go.wasm: does not record" in done.err
