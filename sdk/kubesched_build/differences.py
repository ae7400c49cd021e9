"""Warns of what a plugin does natively that would go differently in wasm: place, problem and fix.

What module-level code asks of the machine was seen as it ran. The rest is read from the source.
"""

import ast
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

from kubesched._internal import watches_of
from kubesched_build import imports, zones
from kubesched_build.guest import truth
from kubesched_build.reach import Module, Reach, Use, value_of
from kubesched_build.source import PluginSource, parse
from kubesched_build.watching import Touch, Watcher

_SERVE = "run the plugin with `kubesched serve`"
_CONFIG = "Pass the value in guestConfig"


class _Rule(NamedTuple):
    problem: str
    """`{}` is the name that was used."""
    fix: str
    names: str = ""
    """Dotted names, each of which also stands for all that is inside it."""

    def covers(self, name: str) -> bool:
        return any(f"{name}.".startswith(f"{each}.") for each in self.names.split())


_DATE = """time.time time.time_ns datetime.datetime.now datetime.datetime.utcnow
    datetime.datetime.today datetime.date.today uuid.uuid1 uuid.uuid6 uuid.uuid7"""
_TIMERS = "time.monotonic time.monotonic_ns time.perf_counter time.perf_counter_ns"
_UNLESS_GIVEN = {
    **dict.fromkeys(("time.localtime", "time.gmtime", "time.ctime", "time.asctime"), 0),
    "time.strftime": 1,
}
"""These read the clock when they have no more arguments than this."""
_FROM_TIMESTAMPS = ("time.localtime", "time.mktime", "datetime.datetime.fromtimestamp")
"""With one argument, these use the local time zone."""
_ENTROPY = """os.urandom uuid.uuid4 random.SystemRandom secrets.SystemRandom secrets.choice
    secrets.randbelow secrets.randbits secrets.token_bytes secrets.token_hex
    secrets.token_urlsafe"""
_RANDOM = """random.random random.randint random.randrange random.getrandbits random.randbytes
    random.choice random.choices random.sample random.shuffle random.uniform random.gauss"""
_MACHINE = """os.getpid os.getcwd os.getlogin os.uname os.cpu_count socket.gethostname getpass
    socket.getfqdn pathlib.Path.cwd pathlib.Path.home sys.argv sys.executable time.tzname
    time.timezone platform.node platform.machine platform.system platform.platform
    multiprocessing.cpu_count os.path.getmtime"""
_CONSTANTS = ("sys.maxsize", "sys.argv", "sys.executable", "time.tzname", "time.timezone")
_NARROW = _Rule(
    "{} differs in the guest, which is 32-bit",
    'Write the number, such as 2**63 - 1; in a struct format or an array, use "q" or "Q".',
    "sys.maxsize",
)
_FILES = _Rule(
    "{} uses a file after the import, and by then the guest has none",
    f"Read it at the top of the module, which bundles the result, or {_SERVE}.",
    """open io.open codecs.open gzip.open glob.glob glob.iglob shutil tempfile shelve dbm os.open
    os.listdir os.scandir os.walk os.stat os.access os.remove os.unlink os.rename os.mkdir
    os.makedirs os.path.exists os.path.isfile os.path.isdir os.path.getsize pkgutil.get_data
    importlib.resources importlib.metadata logging.FileHandler""",
)
_NETWORK = _Rule(
    "{} needs the network, and the guest has none",
    f"{_CONFIG}, or {_SERVE}.",
    """socket.socket socket.create_connection socket.getaddrinfo socket.gethostbyname ssl smtplib
    http.client.HTTPConnection http.client.HTTPSConnection urllib.request.urlopen xmlrpc.client
    requests httpx urllib3 aiohttp redis boto3 kubernetes.client lightkube.Client""",
)
_PROCESSES = _Rule(
    "{} needs a thread or a process, and the guest cannot start one",
    f"Do the work in the hook itself, or {_SERVE}.",
    """subprocess os.system os.popen os.fork multiprocessing threading.Thread threading.Timer
    concurrent.futures.ThreadPoolExecutor concurrent.futures.ProcessPoolExecutor asyncio.run
    signal.signal signal.alarm""",
)
_ZONES = _Rule(
    "{} finds no time zone data in the guest",
    "Use zoneinfo.ZoneInfo, or look the zone up at the top of the module.",
    "pytz.timezone" if zones.on_system() else "pytz.timezone dateutil.tz.gettz",
)
_OF_MACHINE = _Rule("{} describes this machine, and differs in the guest", f"{_CONFIG}.", _MACHINE)
_LOCAL_TIME = _Rule(
    "{} uses this machine's time zone, and the guest's is UTC",
    "Name a zone, such as datetime.UTC.",
)
_HASH = _Rule(
    "{} of text differs from one process or build to the next, and has 32 bits in the guest",
    "Use zlib.crc32 or hashlib.",
)
_USE_SERVE = "Run the plugin with `kubesched serve`."
_NEEDS_SERVE = (
    _Rule(f"{{}} {truth.DATE}, which fails in the wasm scheduler", _USE_SERVE, _DATE),
    _Rule(f"{{}} {truth.ENTROPY}, which fails in the wasm scheduler", _USE_SERVE, _ENTROPY),
)
_NO_TIMER = _Rule(
    "{} measures no time in the wasm scheduler, whose timer gains 1 ms with each reading",
    f"Compare the times in objects, or {_SERVE}.",
    _TIMERS,
)
_NO_SLEEP = _Rule(
    "{} returns at once in the wasm scheduler", "Return Status.wait from permit.", "time.sleep"
)
_IN_HOOKS = (
    *_NEEDS_SERVE,
    *(_NARROW, _OF_MACHINE, _FILES, _NETWORK, _PROCESSES, _ZONES),
    _Rule(
        "{} reads the environment, and the guest has none",
        f"{_CONFIG}, or {_SERVE}.",
        "os.environ os.getenv",
    ),
    _NO_TIMER,
    _NO_SLEEP,
)
# guest/snapshot.py refuses the date and secure random bytes here, however they are reached.
_AT_IMPORT = (
    *(_NARROW, _OF_MACHINE, _PROCESSES),
    _Rule(
        "{} runs once, in the build, so every instance of the guest gets the same value",
        "Move it into the constructor.",
        f"{_TIMERS} {_RANDOM}",
    ),
)
_FILE_METHODS = {"read_text", "read_bytes", "write_text", "write_bytes", "iterdir", "rglob"}
_PATH_METHODS = {"open", "exists", "is_file", "is_dir", "glob", "stat", "mkdir", "touch", "unlink"}
"""Other classes have these too, so they count only on what is seen to be a path."""
_IN_SQL = r"(?i)'now'|\bcurrent_(date|time|timestamp)\b", r"(?i)\brandomblob\b"
"""For each rule of `_NEEDS_SERVE`."""
_NATIVE_SIZES = re.compile(r"(?![<>=!]).*[lLnNP]")


class _Warning(NamedTuple):
    file: str
    line: int
    problem: str
    fix: str


def find(
    source: PluginSource, watcher: Watcher, plugin: type, library: Iterable[str]
) -> tuple[list[str], list[str]]:
    """Return the warnings, and then the lines that fail in the wasm scheduler, accepted or not.

    `watcher` saw the plugin load. `library` has the paths of the dependencies' files.
    """
    files = {str(each.__file__): each for each in source.modules.loaded().values()}
    modules = [Module.of(files[f], parse(Path(f))) for f in files if f.endswith(".py")]
    reach = Reach(modules, plugin)
    bundled = {*map(Path, library)}
    bundled |= {path.parent for path in bundled}
    found = [each for touch in watcher.touches for each in _of_touch(touch, watcher, bundled)]
    found += [each for use in reach.in_hooks() for each in _of_use(use, _IN_HOOKS)]
    if watches_of(plugin):  # The wasm scheduler cannot load it, and every other host has a clock.
        moot = _USE_SERVE, _NO_TIMER.fix, _NO_SLEEP.fix
        found = [each for each in found if each.fix not in moot]
    at_import = list(reach.at_import())
    if any(_dotted(use, use.node) == "random.seed" for use in at_import):
        at_import = [use for use in at_import if _called(use) not in _RANDOM.split()]
    found += [each for use in at_import for each in _of_use(use, _AT_IMPORT)]
    # One for each line and fix: `dict(os.environ)` reads every variable.
    unique = sorted({(e.file, e.line, e.fix): e for e in reversed(found)}.values())
    warnings = [
        f"{source.place(each.file, each.line)}: {each.problem}\n{each.fix}"
        for each in unique
        if not truth.is_accepted(each.file, each.line)
    ]
    return warnings, [
        f"{Path(os.path.relpath(each.file, source.root)).as_posix()}:{each.line}: {each.problem}"
        for each in unique
        if each.fix == _USE_SERVE
    ]


def _of_touch(touch: Touch, watcher: Watcher, bundled: set[Path]) -> Iterator[_Warning]:
    if Path(touch.file).is_file() and (said := _judge(touch, watcher, bundled)):
        yield _Warning(touch.file, touch.line, *said)


def _judge(touch: Touch, watcher: Watcher, bundled: set[Path]) -> tuple[str, str] | None:
    if touch.kind in ("network", "process"):
        rule = _NETWORK if touch.kind == "network" else _PROCESSES
        return rule.problem.format("this"), rule.fix
    if touch.kind == "relative":
        problem = f"{touch.what} depends on the working folder, which in a build is the plugin's"
        return (problem, "Start the path from __file__.") if touch.direct else None
    if touch.kind == "variable":
        # Libraries look for switches of their own, and one that is unset is unset in both.
        if not touch.direct and touch.what not in os.environ:
            return None
        problem = f"this reads the variable {touch.what}, and the guest has no environment"
        return problem, f"{_CONFIG}, or {_SERVE}."
    path, root = Path(touch.what), Path(watcher.own.root)
    if not watcher.is_own(path):
        is_python = any(path.is_relative_to(prefix) for prefix in _python_folders())
        if is_python or path in bundled or not (touch.direct or path.is_file()):
            return None
        problem = f"this uses {path}, and the build sees only the plugin's folder"
        return problem, f"Move it into {root.name}, and find it from __file__; or {_SERVE}."
    name = path.relative_to(root).as_posix()
    if touch.kind == "written":
        return f"this writes {name}, which the guest will not have", "Print or log it instead."
    return None


def _python_folders() -> list[str]:
    installed = [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    return [str(Path(os.__file__).parent), *installed]


def _of_use(use: Use, rules: tuple[_Rule, ...]) -> Iterator[_Warning]:
    for name, rule in _matches(use, rules):
        line = getattr(use.node, "lineno", 1)
        yield _Warning(str(use.module.loaded.__file__), line, rule.problem.format(name), rule.fix)


def _matches(use: Use, rules: tuple[_Rule, ...]) -> Iterator[tuple[str, _Rule]]:
    node, in_hook = use.node, rules is _IN_HOOKS
    match node:
        case ast.BinOp(ast.Call(ast.Name("hash")), ast.Mod() | ast.BitAnd()):
            yield "hash()", _HASH
        case ast.Call(ast.Attribute(attr="astimezone"), [], []):
            yield "astimezone()", _LOCAL_TIME
        case ast.Call(_, [_], []) if _called(use) in _FROM_TIMESTAMPS:
            yield _called(use), _LOCAL_TIME
    if not isinstance(node, ast.Call):
        name = _dotted(use, node)
        # Module-level code may only name a function, for later. Its calls are judged below.
        if in_hook or name in _CONSTANTS:
            yield from ((name, rule) for rule in rules if name and rule.covers(name))
        if in_hook and (held := _resource(use)):
            yield ast.unparse(node), held
        return
    name = _called(use)
    first = node.args[0].value if node.args and isinstance(node.args[0], ast.Constant) else None
    if not in_hook and name:
        yield from ((name, rule) for rule in rules if rule.covers(name))
    if len(node.args) == _UNLESS_GIVEN.get(name):
        yield from ((name, rule) for rule in rules if rule.covers("time.time"))
    elif name.startswith(("struct.", "array.array")) and _NATIVE_SIZES.match(str(first or "")):
        yield f'the size of "{first!s}"', _NARROW
    elif in_hook and name == "sqlite3.connect" and first != ":memory:":
        yield name, _FILES
    elif in_hook and isinstance(node.func, ast.Attribute):
        method, owner = node.func.attr, node.func.value
        if method in _FILE_METHODS or (method in _PATH_METHODS and _is_path(use, owner)):
            yield method, _FILES
        elif method.startswith("execute"):
            for pattern, rule in zip(_IN_SQL, _NEEDS_SERVE, strict=True):
                if found := re.search(pattern, str(first or "")):
                    yield f"SQL's {found[0]}", rule


def _dotted(use: Use, node: ast.AST) -> str:
    """Return the full name of something imported, or of the built-in `open`; or else nothing."""
    match node:
        case ast.Name(name, ast.Load()) if name not in use.hidden:
            is_builtin = name == "open" and name not in vars(use.module.loaded)
            return use.module.aliases.get(name, name if is_builtin else "")
        case ast.Attribute(owner, name, ast.Load()) if base := _dotted(use, owner):
            return f"{base}.{name}"
        case ast.Call():
            return imports.imported_by(node) or ""
    return ""


def _called(use: Use) -> str:
    return _dotted(use, use.node.func) if isinstance(use.node, ast.Call) else ""


def _value(use: Use, node: ast.AST) -> object:
    is_local = isinstance(node, ast.Name) and node.id in use.hidden
    return None if is_local else value_of(use.module, node)


def _is_path(use: Use, node: ast.AST) -> bool:
    return any(
        _dotted(use, part).startswith("pathlib.") or isinstance(_value(use, part), PurePath)
        for part in ast.walk(node)
    )


def _resource(use: Use) -> _Rule | None:
    """Return the rule for a global that holds something which the import left open."""
    value = _value(use, use.node)
    kind = f"{type(value).__module__}.{type(value).__name__}"
    if kind == "sqlite3.Connection":
        return _FILES if _has_file(value) else None
    if isinstance(value, io.FileIO | io.BufferedReader | io.BufferedWriter | io.TextIOWrapper):
        return None if value in (sys.stdin, sys.stdout, sys.stderr) else _FILES
    return _NETWORK if _NETWORK.covers(kind) else None


def _has_file(connection: object) -> bool:
    import sqlite3

    assert isinstance(connection, sqlite3.Connection)
    try:
        return any(row[2] for row in sqlite3.Cursor(connection).execute("pragma database_list"))
    except sqlite3.Error:
        return False
