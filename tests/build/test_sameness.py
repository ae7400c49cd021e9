"""What a plugin sees and logs natively, it sees and logs in wasm."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from kubesched_build import pipeline
from kubesched_build.source import PluginSource
from kubesched_scheduler.plugins import Plugin, identify, inspect_file, open_guest
from support.command import kubesched

MAIN = """
    import glob, logging, os, pathlib, pkgutil, sqlite3, sys
    from contextlib import closing
    from datetime import datetime
    from importlib.resources import files
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError
    from dateutil import tz
    from kubesched import FilterPlugin, Status
    from . import DOMAIN, rules
    from .model import Tier
    from tiers.model import TIERS

    print("loading")
    HERE = pathlib.Path(__file__).parent
    with closing(sqlite3.connect(HERE / "more/data/t.db")) as database:
        ROWS = database.execute("select x from t").fetchall()
    SEEN = {
        "package": (__name__, DOMAIN, isinstance(TIERS[0], Tier)),
        "resource": files(__package__).joinpath("more/data/tiers.yaml").read_text(),
        "get_data": pkgutil.get_data(__package__, "more/data/tiers.yaml"),
        "exists": ((HERE / "flag").exists(), (HERE / "absent").exists(), (HERE / "empty").is_dir()),
        "size": (HERE / "flag").stat().st_size,
        "listed": sorted(os.listdir(HERE / "data")),
        "walked": sorted(path.name for path in (HERE / "tree").rglob("*")),
        "globbed": len(glob.glob(str(HERE / "data" / "*.txt"))),
        "modules": [found.name for found in pkgutil.iter_modules(rules.__path__)],
        "rows": ROWS,
    }

    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(message)s")
    own = logging.getLogger("own")
    own.addHandler(logging.StreamHandler(sys.stdout))
    own.setLevel(logging.INFO)
    own.propagate = False

    class Plugin(FilterPlugin):
        def filter(self, state, pod, node_info):
            logging.info("dropped")
            logging.warning("once")
            own.info("by its own handler")
            moment = datetime(2026, 7, 5, 3, 4, tzinfo=ZoneInfo(node_info.name))
            named = tz.gettz(node_info.name).tzname(moment)
            try:
                unknown = ZoneInfo("No/Where")
            except ZoneInfoNotFoundError:
                unknown = tz.gettz("No/Where")
            return Status.unschedulable(repr(SEEN | {
                "zones": (moment.strftime("%z %Z"), named, unknown),
                "formats": moment.strftime("%k|%l|%-d|%e|%P|%^b|%_m|%%|%F %T"),
                "epoch": abs(int(moment.strftime("%s")) - moment.timestamp()) <= 86400,
            }))
"""
POD = "{kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: app}]}}"
FILES = {
    "__init__.py": "DOMAIN = 'example.com'\n__version__ = '4.2'",
    "plugin.py": MAIN,
    "model.py": "class Tier: ...\nTIERS = [Tier()]",
    "more/data/tiers.yaml": "gold",
    "flag": "secret",
    **dict.fromkeys(["data/a.txt", "data/b.txt", "tree/deep/c"], ""),
    **dict.fromkeys(["rules/__init__.py", "rules/one.py"], ""),
}
EXPECTED = {
    "package": ("tiers.plugin", "example.com", True),
    "resource": "gold",
    "get_data": b"gold",
    "exists": (True, False, True),
    "size": 6,
    "listed": ["a.txt", "b.txt"],
    "walked": ["c", "deep"],
    "globbed": 2,
    "modules": ["one"],
    "rows": [(7,)],
    "zones": ("+0900 JST", "JST", None),
    "formats": " 3| 3|5| 5|am|JUL| 7|%|2026-07-05 03:04:00",
    "epoch": True,
}


@pytest.fixture
def project(write):
    package = write(FILES, "project/src/tiers")
    (package / "empty").mkdir()
    with closing(sqlite3.connect(package / "more/data/t.db")) as database:
        database.executescript("create table t (x); insert into t values (7)")
    return package.parents[1]


def check(path):
    with Plugin(open_guest(path)) as plugin:
        for _ in range(2):
            call = plugin.call("filter", node="Asia/Tokyo")
            assert call.reason == repr(EXPECTED)
            assert [line.message for line in call.logs] == ["WARNING once", "by its own handler"]


def test_natively(project, capsys):
    check(project)
    assert capsys.readouterr() == ("", "loading\n")


@pytest.mark.slow
def test_in_wasm(project):
    core = pipeline.build(PluginSource.find(project), strict=True).core
    check(core)
    contents = inspect_file(core).contents
    assert contents.data == ("tiers/more/data/t.db", "tiers/more/data/tiers.yaml")
    assert "python-dateutil" in contents.dependencies
    assert identify(core) == identify(project) == ("4.2", contents.digest)
    shown = kubesched("inspect", core).out
    assert all(text in shown for text in (*contents.data, "python-dateutil", contents.digest))


def test_what_an_import_prints_stays_out_of_json(source, write):
    code = """
        import logging, os, sys
        os.write(1, b"native")
        print("direct", file=sys.__stdout__)
        print("loading")
        sys.stdout.buffer.write(b"raw")
        logging.basicConfig(stream=sys.stdout)
        logging.warning("logged")
    """
    cluster = write({"all.yaml": "{kind: Node, metadata: {name: one}}"}, ".") / "all.yaml"
    pods = write({"pods.yaml": POD}, ".") / "pods.yaml"
    command = ["run", source(code).root, "--nodes", cluster, "--pods", pods, "-o", "json"]
    done = subprocess.run([sys.executable, "-m", "kubesched_cli", *command], capture_output=True)
    assert json.loads(done.stdout)["pods"][0]["node"] == "one"
    assert all(
        text in done.stderr for text in (b"native", b"direct", b"loading", b"raw", b"logged")
    )
