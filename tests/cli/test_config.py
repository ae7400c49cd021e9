import pytest
import yaml

from kubesched_build.metadata import Metadata
from kubesched_scheduler.profiles import open_configuration
from support.command import kubesched
from support.shim import answers, module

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


def extender(arguments):
    [found] = yaml.safe_load(kubesched("config", "--extender", *arguments.split()).out)["extenders"]
    return found


def test_an_extender():
    assert extender("http://127.0.0.1:8888/ --weight 2") == {
        "urlPrefix": "http://127.0.0.1:8888",
        "filterVerb": "filter",
        "prioritizeVerb": "prioritize",
        "weight": 2,
        "nodeCacheCapable": False,
    }


def test_an_extender_with_tls():
    found = extender("https://localhost --ca-file ca --cert-file c --key-file k --server-name s")
    assert found["enableHTTPS"] is True
    assert found["tlsConfig"] == {
        "caFile": "ca",
        "certFile": "c",
        "keyFile": "k",
        "serverName": "s",
    }


def test_verification_is_never_switched_off_unasked():
    assert "enableHTTPS" not in extender("https://localhost")
    assert extender("https://localhost --insecure")["tlsConfig"] == {"insecure": True}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "either PLUGIN.wasm or --extender"),
        ("GUEST --name NodeAffinity", "pass another --name"),
        ("GUEST --guest-url /plugin.wasm", "must start with file://"),
        ("GUEST --weight 0", "not a whole number"),
        ("GUEST --ca-file ca", "--ca-file goes with --extender"),
        ("--extender localhost:8888", "is not a URL"),
        ("--extender http://localhost:port", "is not a URL"),
        ("--extender http://localhost --ca-file ca", "goes with an https:// URL"),
        ("--extender http://localhost --guest-config x", "goes with PLUGIN.wasm"),
        ("--extender https://localhost --cert-file c", "go together"),
    ],
)
def test_bad_arguments(guest, arguments, message):
    done = kubesched("config", *(guest if a == "GUEST" else a for a in arguments.split()))
    assert (done.status, done.out) == (2, "")
    assert message in done.err
