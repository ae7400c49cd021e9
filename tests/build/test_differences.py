"""The warnings of a build. A line that ends in `# warns: TEXT` must get one, and no other may."""

import re
import sqlite3
from contextlib import closing

import pytest

from kubesched_build.survey import survey
from support.command import kubesched

AT_IMPORT = """
    import os, pathlib, random, socket, struct, subprocess, sys, time
    import threading
    from os import getenv
    import library

    HERE = pathlib.Path(__file__).parent
    os.environ.get("UNSET", "default")  # warns: the variable UNSET
    getenv("SET")  # warns: the variable SET
    "UNSET" in os.environ  # warns: the variable UNSET
    library.setting("SET")  # warns: the variable SET
    library.setting("UNSET")
    os.environ.get("SET")  # kubesched: ignore
    STARTED = time.monotonic()  # warns: the same value
    time.strftime("%Y", time.gmtime(0))
    random.choice("ab")  # warns: the same value
    random.Random(1).random()
    class Worker(threading.Thread): ...
    LATER = time.time
    socket.gethostname()  # warns: describes this machine
    LARGEST = min(sys.maxsize, 16 * 2**30)  # warns: 32-bit
    struct.calcsize("l")  # warns: 32-bit
    struct.calcsize("<l")
    (HERE.parent / "outside.txt").read_text()  # warns: only the plugin's folder
    (HERE.parent / "absent.txt").exists()  # warns: only the plugin's folder
    (HERE / ".env").read_text()  # kubesched: ignore
    (HERE / "written.txt").write_text("")  # warns: writes written.txt
    (HERE / "data/a.txt").read_text()
    (HERE / "absent.txt").exists()
    os.listdir(HERE)
    os.path.exists("data/a.txt")  # warns: the working folder
    subprocess.run([sys.executable, "-c", ""])  # warns: a thread or a process; this machine

    def prepare():
        return os.environ.get("SET")  # warns: the variable SET

    def never_called():
        return time.time(), open("file")

    prepare()
    if __name__ == "__main__":
        print(sys.argv, time.time())
"""

IN_HOOKS = """
    import functools, os, pathlib, socket, sqlite3, sys, threading, time, urllib.request, uuid
    import secrets
    from dataclasses import dataclass, field
    from datetime import datetime
    from kubesched import FilterPlugin
    import helper
    from helper import Client

    HERE = pathlib.Path(__file__).parent
    ON_DISK = sqlite3.connect(HERE / "data/t.db")
    IN_MEMORY = sqlite3.connect(":memory:")
    RULES = {"a": lambda: os.getenv("A")}  # warns: reads the environment

    CLOCK = time.monotonic  # warns: measures no time
    TABLE = {"now": time.time}  # warns: reads the date
    WRAPPED = functools.partial(datetime.now, None)  # warns: reads the date

    def load():
        with open(HERE / "data/a.txt") as file:
            return file.read()

    @functools.cache
    def remembered():
        return (HERE / "data/a.txt").read_text()

    DATA = load(), remembered()

    @dataclass
    class Config:
        since: float = field(default_factory=time.time)  # warns: reads the date

    class Plugin(FilterPlugin):
        def __init__(self, config: Config, handle):
            self.client = Client()
            self.table = (HERE / "data/a.txt").read_text()  # warns: kubesched serve

        def filter(self, state, pod, node_info):
            open("prices.json")  # warns: kubesched serve
            socket.create_connection(("localhost", 1))  # warns: kubesched serve
            urllib.request.urlopen("http://localhost")  # warns: needs the network
            (HERE / "flag").exists()  # warns: uses a file
            threading.Thread()  # warns: a thread or a process
            datetime.now()  # warns: reads the date
            datetime.fromisoformat("2026-01-01")
            datetime.fromtimestamp(1)  # warns: time zone
            datetime.fromtimestamp(1, self.zone).astimezone(self.zone)
            pod.metadata.creation_timestamp.astimezone()  # warns: time zone
            hash(pod.metadata.uid) % 2  # warns: zlib.crc32
            uuid.uuid4()  # warns: secure random bytes
            min(sys.maxsize, 1)  # warns: 32-bit
            ON_DISK.execute("select 1")  # warns: uses a file
            IN_MEMORY.execute("select 1")
            remembered()
            CLOCK(), TABLE["now"](), WRAPPED()
            secrets.token_hex()  # warns: secure random bytes
            secrets.compare_digest("a", "b")
            RULES["a"]()
            helper.fetch()
            self.client.ask()
            self._shadowed(print)

        def _shadowed(self, open):
            open("text")
            from subprocess import run
            run(["true"])  # warns: a thread or a process
"""
HELPER = """
    import http.client, time

    def fetch():
        time.sleep(1)  # warns: returns at once
        IN_MEMORY.execute("select date('now')")  # warns: SQL's 'now' reads the date

    def unused():
        time.sleep(1)

    class Client:
        def ask(self):
            return http.client.HTTPConnection("localhost")  # warns: needs the network
"""


def check(plugin):
    found = {}
    for warning in survey(plugin).warnings:
        place, _, text = warning.partition(": ")
        assert text.count("\n") == 1, "a problem, and then a fix"
        found.setdefault(place, []).append(text)
    expected = {
        f"{path}:{number}": match[1]
        for path in plugin.root.rglob("*.py")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if (match := re.search("# warns: (.*)", line))
    }
    assert sorted(found) == sorted(expected)
    for place, texts in expected.items():
        assert len(found[place]) == len(texts.split("; ")), found[place]
        assert all(text in "".join(found[place]) for text in texts.split("; ")), found[place]


def test_what_module_level_code_would_see_differently(source, write, install, monkeypatch):
    monkeypatch.setenv("SET", "1")
    install({"library.py": "import os\ndef setting(name): return os.environ.get(name)"})
    write({"outside.txt": ""}, ".")
    check(source(AT_IMPORT, {".env": "TOKEN=1", "data/a.txt": ""}))


@pytest.mark.parametrize(
    "name", ["token", "login.json", ".kube/config", "data/.env", "data/tls.key", "link.txt"]
)
@pytest.mark.parametrize("reader", ["pathlib.Path.read_text", "library.load"])
def test_a_file_that_may_hold_secrets_fails_the_build(source, write, install, name, reader):
    install({"library.py": "def load(path): return path.read_text()"})
    code = f"import pathlib, library\n{reader}(pathlib.Path(__file__).parent / {name!r})"
    plugin = source(code, {} if name == "link.txt" else {name: "TOKEN=1"})
    (plugin.root / "link.txt").symlink_to(write({"outside.txt": ""}, ".") / "outside.txt")
    done = kubesched("build", plugin.root)
    assert done.status == 1
    assert f"error: {plugin.file}:2: this would bundle {name}" in done.err
    assert "guestConfig" not in done.err
    assert not plugin.output.exists()


def test_what_a_hook_uses_and_the_guest_lacks(source):
    plugin = source("", {"plugin.py": IN_HOOKS, "helper.py": HELPER, "data/a.txt": ""})
    with closing(sqlite3.connect(plugin.root / "data/t.db")) as database:
        database.execute("create table t (x)")
    check(plugin)


IMPORTS_IN_HOOKS = """
    import importlib
    from kubesched import FilterPlugin

    class Plugin(FilterPlugin):
        def filter(self, state, pod, node_info):
            from datetime import datetime
            datetime.now()  # warns: reads the date
            try:
                import socket
            except ImportError:
                socket = None
            socket.gethostname()  # warns: describes this machine
            importlib.import_module("uuid").uuid4()  # warns: secure random bytes
            __import__("os.path").getpid()  # warns: describes this machine
            clock = importlib.import_module("time")
            clock.time()  # warns: reads the date
            import library  # warns: the variable SET
            import helper, tools.inner
            helper.fetch()
            helper.Client.ask(None)
            tools.inner.run()

        def _other(self):
            import datetime
            datetime.datetime.now()  # warns: reads the date
"""


def test_a_module_that_a_hook_imports_is_judged_like_any_other(source, install, monkeypatch):
    monkeypatch.setenv("SET", "1")
    install({"library.py": "import os\nSETTING = os.environ.get('SET')"})
    inner = "import time\ndef run():\n    time.time()  # warns: reads the date"
    files = {"plugin.py": IMPORTS_IN_HOOKS, "helper.py": HELPER, "tools/inner.py": inner}
    check(source("", files))


def test_seeded_randomness_is_the_same_everywhere(source):
    check(source("import random\nrandom.seed(1)\nSALT = random.random()"))


def test_strict_makes_a_warning_an_error(source):
    plugin = source("import sys\nLARGEST = sys.maxsize")
    done = kubesched("build", plugin.root, "--strict")
    assert done.status == 1
    assert f"warning: {plugin.file}:2: sys.maxsize differs" in done.err
    assert "error: my plugin: --strict" in done.err
    assert not plugin.output.exists()
