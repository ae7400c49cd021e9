import pytest
import yaml

from kubesched_build.metadata import Metadata
from kubesched_scheduler.profiles import open_configuration
from support import examples
from support.command import kubesched
from support.shim import answers, module
from support.sources import plugin_file

URL = "http://127.0.0.1:8888"
ECHO = """
  (import "k8s.io/scheduler" "get_config" (func $config (param i32 i32) (result i32)))
  (import "k8s.io/scheduler" "result.status_reason" (func $reason (param i32 i32)))
  (func (export "score") (result i64)
    (call $reason (i32.const 0) (call $config (i32.const 0) (i32.const 9999))) i64.const 1)
"""


@pytest.fixture
def guest(tmp_path):
    path = tmp_path / "a folder #1" / "main.wasm"
    path.parent.mkdir()
    path.write_bytes(module(ECHO))
    return path


@pytest.mark.parametrize(
    "text", ["y", "1e3", "0o7", "null", '{"a": "b: #c"}', "a\n---\nkind: Pod\n", "é\x1b\u2028 "]
)
def test_users_text_stays_text(guest, tmp_path, text):
    flags = ("--name", "--scheduler-name", "--guest-config")
    done = kubesched("config", guest, "--weight", "7", *(f"{flag}={text}" for flag in flags))
    saved = tmp_path / "config.yaml"
    saved.write_text(done.out, "utf-8")
    with open_configuration(saved, warn=pytest.fail) as opened:
        [plugin] = opened.profiles[text].at("score")
        assert (plugin.name, plugin.call("score").reason) == (text, text)
        assert opened.profiles[text].weights[text] == 7


def test_defaults(guest):
    [profile] = yaml.safe_load(kubesched("config", guest).out)["profiles"]
    assert profile == {
        "schedulerName": "default-scheduler",
        "plugins": {"multiPoint": {"enabled": [{"name": "a folder #1", "weight": 1}]}},
        "pluginConfig": [
            {"name": "a folder #1", "args": {"guestURL": f"file://{guest.resolve().as_posix()}"}}
        ],
    }


@pytest.mark.parametrize("ours", [True, False])
def test_only_our_bind_hook_goes_before_the_default_binder(guest, ours):
    section = Metadata("b", ("bind",), {}, (), ("bind",)).section() if ours else b""
    guest.write_bytes(module(answers(bind=5)) + section)
    [profile] = yaml.safe_load(kubesched("config", guest).out)["profiles"]
    assert profile["plugins"].get("bind") == ({"enabled": [{"name": "b"}]} if ours else None)


def extender(plugin, arguments):
    done = kubesched("config", plugin, "--extender", *arguments.split())
    [found] = yaml.safe_load(done.out)["extenders"]
    return found


def test_an_extender(guest):
    assert extender(guest, "http://127.0.0.1:8888/ --weight 2") == {
        "urlPrefix": "http://127.0.0.1:8888",
        "prioritizeVerb": "score",
        "weight": 2,
        "nodeCacheCapable": True,
    }


def test_an_extender_without_its_plugin_is_refused():
    done = kubesched("config", "--extender", URL)
    assert (done.status, done.out) == (2, "")
    assert "kubesched config PLUGIN --extender URL" in done.err


def test_the_wasm_schedulers_version_is_told_with_the_other_way(guest):
    told = kubesched("config", guest).err
    for words in ("built on Kubernetes 1.33", "claims a device", "kubesched serve", "--extender"):
        assert words in told
    assert kubesched("config", guest, "--extender", URL).err == ""


def for_extender(plugin, *flags):
    done = kubesched("config", plugin, "--extender", URL, *flags)
    assert done.status == 0, done.err
    return yaml.safe_load(done.out)


FILTERS = {"filterVerb": "filter", "preemptVerb": "preempt"}
BINDS = {"filterVerb": "filter", "bindVerb": "bind", "httpTimeout": "10s"}
WAITS = BINDS | {"preemptVerb": "preempt"}  # It spares the pods that wait at Permit.


@pytest.mark.parametrize(
    ("interfaces", "watches", "flags", "expected"),
    [
        ("ScorePlugin", "", "--weight=3", {"prioritizeVerb": "score", "weight": 3}),
        ("ScorePlugin", "Pod", "", {"prioritizeVerb": "score", "weight": 1}),
        ("FilterPlugin", "", "", FILTERS),
        ("FilterPlugin", "", "--ignorable", FILTERS | {"ignorable": True}),
        ("FilterPlugin", "Pod", "", FILTERS | BINDS),
        ("PostBindPlugin", "", "", BINDS),
        ("PermitPlugin", "", "", WAITS | {"httpTimeout": "70s"}),
        ("PermitPlugin", "", "--permit-timeout=300", WAITS | {"httpTimeout": "310s"}),
        (
            "FilterPlugin",
            "",
            "--managed-resource=a.io/gpu --ignored-resource=a.io/slice",
            FILTERS
            | {
                "managedResources": [
                    {"name": "a.io/gpu"},
                    {"name": "a.io/slice", "ignoredByScheduler": True},
                ]
            },
        ),
    ],
)
def test_a_plugin_gets_only_what_it_needs(tmp_path, interfaces, watches, flags, expected):
    config = for_extender(plugin_file(tmp_path, interfaces, watches), *flags.split())
    assert config["extenders"] == [{"urlPrefix": URL, "nodeCacheCapable": True, **expected}]
    assert "percentageOfNodesToScore" not in config
    assert ("plugins" in config["profiles"][0]) == ("weight" in expected)


def test_a_member_of_a_group_can_wait_at_bind_while_devices_are_attached():
    [entry] = for_extender(examples.FOLDER / "gang")["extenders"]
    assert entry["httpTimeout"] == "730s"


def test_a_built_file_gets_the_verbs_of_its_source():
    source, built = examples.FOLDER / "zone", examples.built("zone")
    assert for_extender(built.core) == for_extender(built.component) == for_extender(source)


def test_a_second_scheduler_has_its_own_lease(guest):
    assert "leaderElection" not in for_extender(guest)
    for flags in ([guest], [guest, "--extender", URL]):
        config = yaml.safe_load(kubesched("config", *flags, "--scheduler-name=cheap").out)
        assert config["leaderElection"] == {"resourceName": "kubesched-cheap"}


EXISTING = """
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}
percentageOfNodesToScore: 30
profiles:
  - plugins:
      multiPoint: {disabled: [{name: ImageLocality}]}
      score: {enabled: [{name: NodeResourcesFit, weight: 5}]}
extenders:
  - {urlPrefix: "http://other", prioritizeVerb: rank, weight: 2, bindVerb: bind}
"""


def test_merging_keeps_the_rest_in_proportion_and_can_be_repeated(guest, tmp_path):
    (existing := tmp_path / "scheduler.yaml").write_text(EXISTING, "utf-8")
    done = kubesched("config", guest, "--extender", URL, "--merge", existing)
    config = yaml.safe_load(done.out)
    assert config["percentageOfNodesToScore"] == 30
    assert config["clientConnection"] == {"kubeconfig": "/etc/kubernetes/scheduler.conf"}
    assert [(e["urlPrefix"], e["weight"]) for e in config["extenders"]] == [
        ("http://other", 20),
        (URL, 1),
    ]
    plugins = config["profiles"][0]["plugins"]
    assert plugins["score"]["enabled"] == [{"name": "NodeResourcesFit", "weight": 50}]
    weights = {each["name"]: each["weight"] for each in plugins["multiPoint"]["enabled"]}
    assert (weights["TaintToleration"], weights.get("ImageLocality")) == (30, None)

    assert weights["DynamicResources"] == 20

    existing.write_text(done.out, "utf-8")
    assert for_extender(guest, "--merge", existing) == config
    # A stored file may have no weight for DynamicResources, and the rest scaled.
    earlier = yaml.safe_load(done.out)
    earlier["profiles"][0]["plugins"]["multiPoint"]["enabled"].remove(
        {"name": "DynamicResources", "weight": 20}
    )
    existing.write_text(yaml.safe_dump(earlier), "utf-8")
    [again] = for_extender(guest, "--merge", existing)["profiles"]
    assert {e["name"]: e["weight"] for e in again["plugins"]["multiPoint"]["enabled"]} == weights


@pytest.mark.parametrize(
    ("interfaces", "watches", "arguments", "message"),
    [
        ("FilterPlugin", "Pod", "", "it watches the cluster, which the wasm host cannot show"),
        ("FilterPlugin", "Pod", f"--extender={URL} --ignorable", "--ignorable is not safe"),
        ("PermitPlugin", "", f"--extender={URL} --merge=EXISTING", "only one may"),
        ("PostFilterPlugin", "", f"--extender={URL}", "no hook that an extender can run"),
        ("ScorePlugin", "", f"--extender={URL} --managed-resource=cpu", "not an extended"),
    ],
)
def test_what_could_not_work_is_refused(tmp_path, interfaces, watches, arguments, message):
    (existing := tmp_path / "scheduler.yaml").write_text(EXISTING, "utf-8")
    flags = (word.replace("EXISTING", str(existing)) for word in arguments.split())
    done = kubesched("config", plugin_file(tmp_path, interfaces, watches), *flags)
    assert done.status != 0
    assert done.out == ""
    assert message in done.err


def test_an_extender_with_tls(guest):
    found = extender(
        guest, "https://localhost --ca-file ca --cert-file c --key-file k --server-name s"
    )
    assert found["enableHTTPS"] is True
    assert found["tlsConfig"] == {
        "caFile": "ca",
        "certFile": "c",
        "keyFile": "k",
        "serverName": "s",
    }


def test_verification_is_never_switched_off_unasked(guest):
    assert "enableHTTPS" not in extender(guest, "https://localhost")
    assert extender(guest, "https://localhost --insecure")["tlsConfig"] == {"insecure": True}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "add PLUGIN"),
        ("GUEST --name NodeAffinity", "pass another --name"),
        ("GUEST --guest-url /plugin.wasm", "must start with file://"),
        ("GUEST --weight 0", "not a whole number"),
        ("GUEST --ca-file ca", "--ca-file goes with --extender"),
        ("GUEST --extender localhost:8888", "is not a URL"),
        ("GUEST --extender http://localhost:port", "is not a URL"),
        ("GUEST --extender http://localhost --ca-file ca", "goes with an https:// URL"),
        ("GUEST --extender https://localhost --cert-file c", "go together"),
    ],
)
def test_bad_arguments(guest, arguments, message):
    done = kubesched("config", *(guest if a == "GUEST" else a for a in arguments.split()))
    assert (done.status, done.out) == (2, "")
    assert message in done.err
