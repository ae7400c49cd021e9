"""A build that is told to end leaves nothing behind."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from kubesched._errors import PluginError
from kubesched_build import limits, process

STALLS = """
    import pathlib, subprocess, sys, tempfile, time
    if sys.platform {} "wasi":
        if sys.platform != "wasi":
            tempfile.mkdtemp()
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        pathlib.Path(__file__).with_name("stalled").touch()
        time.sleep(600)
"""


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("number", "stage"),
    [
        (signal.SIGTERM, "!="),
        (signal.SIGINT, "!="),
        pytest.param(signal.SIGTERM, "==", marks=pytest.mark.slow),
    ],
    ids=["terminated", "interrupted", "terminated in componentize-py"],
)
def test_no_child_and_no_temporary_file_is_left(source, tmp_path, number, stage):
    plugin, temporary = source(STALLS.format(stage)), tmp_path / "temporary"
    temporary.mkdir()
    build = psutil.Popen(
        [sys.executable, "-m", "kubesched_cli", "build", plugin.root],
        env={**os.environ, "TMPDIR": str(temporary)},
        stderr=subprocess.PIPE,
        # A shell's background job starts with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    places = [plugin.root, temporary]
    wait_until(
        lambda: build.poll() is not None or any(p for each in places for p in each.rglob("stalled"))
    )
    children = build.children(recursive=True)
    assert children
    build.send_signal(number)
    assert b"Traceback" not in build.communicate(timeout=120)[1]
    assert build.returncode != 0
    assert list(temporary.iterdir()) == []
    deadline = time.monotonic() + 30
    while any(map(is_alive, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(is_alive, children))


def test_the_time_for_an_import_counts_only_once_it_has_begun(source, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "IMPORT_SECONDS", 0)
    begun = tmp_path / "begun"
    code = f"import time; time.sleep(0.3); open({str(begun)!r}, 'w'); time.sleep(600)"
    with pytest.raises(PluginError, match="importing it took over 0 seconds"):
        process.run_importer(
            source(), ["-c", code], scratch=tmp_path, cwd=tmp_path, env={}, begun=begun
        )
    assert begun.exists()
