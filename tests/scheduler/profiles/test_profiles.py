import json

import pytest
import yaml

from kubesched._errors import InputError
from kubesched_scheduler.profiles import API_VERSION, KIND, open_configuration
from kubesched_scheduler.scheduling import schedule
from support.shim import answers, called, cluster, module, pod

FORTY = module(answers(prefilter=0, score=40 << 32))
BINDER = module(answers(prefilter=0, bind=5))
SOURCE = """
from kubesched import ScorePlugin

class Plugin(ScorePlugin):
    def __init__(self, config: str, handle):
        self.points = int(config or 40)

    def score(self, state, pod, node_info):
        return self.points
"""
PRE_BIND = """
from kubesched import PreBindPlugin

class Plugin(PreBindPlugin):
    def pre_bind(self, state, pod, node_name):
        return None
"""


def listed(*names, **weights):
    return [{"name": name} for name in names] + [
        {"name": n, "weight": w} for n, w in weights.items()
    ]


def on(*names, **weights):
    return {"enabled": listed(*names, **weights)}


def off(*names):
    return {"disabled": listed(*names)}


class Files:
    def __init__(self, folder):
        self.folder, self.warnings = folder, []
        (folder / "forty.wasm").write_bytes(FORTY)
        (folder / "binder.wasm").write_bytes(BINDER)
        (folder / "forty.py").write_text(SOURCE)

    def profile(self, plugins, file="forty.wasm", args=None, **fields):
        args = {"guestURL": f"file://{self.folder / file}", **(args or {})}
        configs = [{"name": name, "args": dict(args)} for name in "abc"]
        return {"plugins": plugins, "pluginConfig": configs, **fields}

    def write(self, *profiles, **fields):
        path = self.folder / "config.yaml"
        content = {"apiVersion": API_VERSION, "kind": KIND, "profiles": list(profiles), **fields}
        path.write_text(yaml.safe_dump(content, sort_keys=False))
        return path

    def run(self, path, pods=None, **options):
        with open_configuration(path, warn=self.warnings.append, **options) as opened:
            self.left_out = opened.left_out
            cycles = list(
                schedule(opened.profiles, cluster("n1", "n2"), pods or [pod()], trace=True)
            )
        return cycles if pods else cycles[0]

    def run_plugins(self, plugins, file="forty.wasm", **options):
        return self.run(self.write(self.profile(plugins, file)), **options)


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


@pytest.mark.parametrize(
    ("plugins", "total"),
    [
        ({"multiPoint": on(a=3)}, 120),
        ({"multiPoint": on(a=0)}, 40),
        ({"multiPoint": on("a")}, 40),
        ({"multiPoint": on(a=3), "score": on(a=6)}, 240),
        ({"multiPoint": on(a=3), "score": on("a")}, 40),
        ({"multiPoint": on(a=3) | off("a")}, 120),
        ({"multiPoint": on(a=3), "score": on(a=2) | off("*")}, 80),
    ],
)
def test_weights(files, plugins, total):
    cycle = files.run_plugins(plugins)
    assert cycle.totals["n1"] == total
    assert called(cycle, "score") == ["a.score(n1)", "a.score(n2)"]
    assert files.warnings == []


@pytest.mark.parametrize(
    ("score", "order"),
    [
        ({}, "abc"),
        (on("c", "b"), "cba"),
        (off("b"), "ac"),
        (on("b") | off("b"), "acb"),
        (on("c") | off("*"), "c"),
        (off("*"), ""),
    ],
)
def test_order(files, score, order):
    cycle = files.run_plugins({"multiPoint": on(*"abc"), "score": score})
    assert "".join(cycle.scores) == order


@pytest.mark.parametrize(("bind", "calls"), [({}, []), (on("a"), ["a.bind(n1)"])])
def test_the_default_binder_goes_first_unless_told_otherwise(files, bind, calls):
    cycle = files.run_plugins({"multiPoint": on("a"), "bind": bind}, "binder.wasm")
    assert (called(cycle, "bind"), cycle.node) == (calls, "n1")


@pytest.mark.parametrize("file", ["forty.wasm", "forty.py"])
@pytest.mark.parametrize(
    ("plugins", "message"),
    [
        ({"multiPoint": on("a", "a")}, r'multiPoint.enabled\[1\]: plugin "a" already registered'),
        ({"multiPoint": on("a"), "score": on("a", "a")}, r"score.enabled\[1\]: .*already"),
        ({"multiPoint": on("NodeName", "NodeName")}, "already registered"),
        ({"multiPoint": on("a"), "filter": on("a")}, 'plugin "a" does not extend filter'),
        ({"score": on("NodeName")}, 'plugin "NodeName" does not extend score'),
        ({"multiPoint": on("nodeaffinity")}, r'does not exist \(did you mean "NodeAffinity"\?\)'),
        ({"score": on("a")}, "registers only the names under multiPoint.enabled"),
        ({"filter": on("a")}, "registers only the names under multiPoint.enabled"),
        ({"multiPoint": on("a"), "preFilter": off("a")}, "state would never reset"),
        ({"multiPoint": on("a"), "preFilter": off("*")}, "state would never reset"),
        ({"multiPoint": on("a") | off("*")}, "one queue sort plugin is required"),
        ({"multiPoint": on("a"), "bind": off("*")}, "at least one bind plugin"),
        ({"multiPoint": on(a="3")}, 'weight: expected a whole number, found the text "3": remove'),
        ({"multiPoint": on(a=2**31)}, "from -2147483648 to 2147483647"),
        ({"multiPoint": {"enabled": ["a"]}}, r"enabled\[0\]: expected a mapping"),
        ({"multiPoint": {"enabled": [{"weight": 1}]}}, "name: missing"),
    ],
)
def test_refusals_name_the_line(files, plugins, message, file):
    with pytest.raises(InputError, match=rf"config.yaml:\d+: profiles\[0\].plugins.*{message}"):
        files.run_plugins(plugins, file)


@pytest.mark.parametrize("who", ["a", "*"])
@pytest.mark.parametrize(
    ("point", "harm"),
    [
        ("postBind", "keep an instance for each pod that is bound"),
        ("reserve", "keep an instance for each pod that fails to bind"),
        ("permit", "take the instance of another pod"),
    ],
)
def test_a_plugin_that_binds_needs_its_whole_binding_cycle(files, point, harm, who):
    (files.folder / "early.py").write_text(PRE_BIND)
    with pytest.raises(InputError, match=rf"config.yaml:\d+: .*disabled at {point} .*{harm}"):
        files.run_plugins({"multiPoint": on("a"), point: off(who)}, "early.py")
    assert files.run_plugins({"multiPoint": on("a"), point: on("a") | off("*")}, "early.py").node
    assert files.run_plugins({"multiPoint": on("a"), point: off(who)}).node


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("Coscheduling", {"args": {"permitWaitingTimeSeconds": 10}}),
        ("Coscheduling", None),
        ("InHouse", {"args": {"url": "https://metrics.invalid"}}),
        ("InHouse", {}),
    ],
)
def test_a_go_plugin_is_left_out(files, name, config):
    profile = files.profile({"multiPoint": on("a", name), "queueSort": on(name) | off("*")})
    if config is not None:
        profile["pluginConfig"].append({"name": name, **config})
    cycle = files.run(files.write(profile))
    assert (cycle.node, cycle.totals["n1"], files.left_out[-1]) == ("n1", 40, name)
    [warning] = files.warnings
    assert "compiled into the scheduler, and is left out" in warning


def test_go_plugins_beside_the_default_queue_sort(files):
    files.run_plugins({"multiPoint": on("a", "NodeResourcesAllocatable", "TargetLoadPacking")})
    assert files.left_out[-2:] == ["NodeResourcesAllocatable", "TargetLoadPacking"]


def test_a_plugin_disabled_everywhere_is_fine(files):
    everywhere = dict.fromkeys(("preFilter", "preScore", "score"), off("a"))
    assert files.run_plugins({"multiPoint": on("a"), **everywhere}).calls == []


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"guestURL": "https://plugins.invalid/a.wasm"}, "not download.*--plugin a=PATH"),
        ({"guestURL": "file://gone.wasm"}, 'no file "gone.wasm".*--plugin a=PATH'),
        ({"guestURL": "/a.wasm"}, "must start with file://"),
        ({"guestURL": None}, "guestURL: missing"),
        ({"guestConfig": {"reverse": True}}, "guestConfig: expected text, found a mapping: put"),
    ],
)
def test_bad_plugin_config(files, args, message):
    with pytest.raises(InputError, match=message):
        files.run(files.write(files.profile({"multiPoint": on("a")}, args=args)))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"kind": "Pod"}, f"no {KIND} here"),
        ({"kind": "ConfigMap"}, "the file that the ConfigMap holds"),
        ({"apiVersion": API_VERSION + "beta3"}, f"apiVersion: expected {API_VERSION}"),
        ({"percentageOfNodesToScore": 101}, "a whole number from 0 to 100"),
        ({"profiles": [{}, {}]}, "give each profile a name"),
        ({"profiles": [{"schedulerName": "x"}, {"schedulerName": "x"}]}, "duplicate profile"),
        ({"profiles": [{"pluginConfig": listed("a", "a")}]}, "repeated config"),
        (
            {"profiles": [{"pluginConfig": [{"name": "NodeName", "args": {"guestURL": "x"}}]}]},
            "an in-tree plugin is named",
        ),
    ],
)
def test_bad_files(files, fields, message):
    with pytest.raises(InputError, match=rf"config.yaml:\d+: .*{message}"):
        files.run(files.write(**fields))


def test_the_scheduler_name_chooses_the_profile(files):
    path = files.write(
        files.profile({"multiPoint": on("a")}, schedulerName="default-scheduler"),
        files.profile({"multiPoint": on(b=2)}, schedulerName="other"),
    )
    pods = [pod("x"), pod("y", schedulerName="other"), pod("z", schedulerName="nobody")]
    default, other, nobody = files.run(path, pods)
    assert (default.weighted("n1"), other.weighted("n1")) == ({"a": 40}, {"b": 80})
    assert nobody.status[:2] == (5, 'no profile has the schedulerName "nobody"')


def test_one_name_in_two_profiles_runs_with_a_warning(files):
    profiles = [files.profile({"multiPoint": on("a")}, schedulerName=name) for name in "pq"]
    [cycle] = files.run(files.write(*profiles), [pod(schedulerName="q")])
    assert cycle.totals["n1"] == 40
    [warning] = files.warnings
    assert "refuses one name in two profiles" in warning


def test_a_stand_in_gets_the_files_configuration(files):
    args = {"guestURL": "https://plugins.invalid/a.wasm", "GuestConfig": "7"}
    path = files.write(files.profile({"multiPoint": on("a")}, args=args))
    assert files.run(path, stand_ins={"a": files.folder / "forty.py"}).totals["n1"] == 7
    with pytest.raises(InputError, match=r'--plugin: no profile in .* has "z"'):
        files.run(path, stand_ins={"z": files.folder / "forty.py"})


def test_a_stand_in_for_an_in_tree_plugin_takes_its_weight(files):
    cycle = files.run(files.write(), stand_ins={"TaintToleration": files.folder / "forty.wasm"})
    assert cycle.weighted("n1") == {"TaintToleration": 120}
    assert "TaintToleration" not in files.left_out


def test_a_relative_url_is_found_beside_the_file(files):
    profile = files.profile({"multiPoint": on("a")}, args={"guestURL": "file://forty.wasm"})
    assert files.run(files.write(profile)).totals["n1"] == 40


def test_only_enabled_in_tree_plugins_are_named(files):
    multi_point = on("a", "PrioritySort", "DefaultBinder", "NodeName") | off("*")
    files.run_plugins({"multiPoint": multi_point, "score": on("ImageLocality")})
    assert files.left_out == ["PrioritySort", "NodeName", "ImageLocality"]


def test_an_unknown_field_gives_one_warning_with_the_nearest_name(files):
    files.run_plugins({"multiPoint": on("a"), "prefilter": on("a")})
    [warning] = files.warnings
    assert 'plugins.prefilter is ignored: did you mean "preFilter"? (kube-scheduler' in warning


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"---\n---\nkind: Namespace\n---\n{text}---\n".encode("utf-8-sig"),
        lambda text: json.dumps(yaml.safe_load(text), indent="\t").encode(),
        lambda text: text.replace("weight: 3", "weight: 3.0").encode(),
    ],
)
def test_the_file_as_people_save_it(files, save):
    path = files.write(files.profile({"multiPoint": on(a=3)}))
    path.write_bytes(save(path.read_text()))
    assert files.run(path).totals["n1"] == 120
