"""What the built guest does where wasm differs from a process, and at the edges of the ABI."""

import json
import zlib
from functools import cache, partial

import pytest

from kubesched_host import stack
from kubesched_host.guests import Fault
from kubesched_host.limits import Limits
from kubesched_scheduler.plugins import wasm_guest
from support import guests

ERROR, UNSCHEDULABLE = 1, 2
BUFFER = 65536
ANOTHER_POD = b"\x0a\x03\x2a\x01b"  # metadata.uid is "b".
PLAIN_GETTERS = "node_list config current_pod target_pod filtered_node_list".split()  # noqa: SIM905
GETTERS = [*PLAIN_GETTERS, "node_to_status_map", "node_score_list", "node n", "node_image_states n"]


class Host:
    """Answers each function from `answers`, and keeps the calls."""

    def __init__(self, config):
        self.answers = {"config": config.encode(), "severity": 0}
        self.calls = []

    def __getattr__(self, name):
        return partial(self._call, name)

    def _call(self, name, *arguments):
        self.calls.append((name, *arguments))
        return self.answers.get(name, None if name.startswith(("set_", "log", "event")) else b"")


@cache
def compiled(kind):
    shared = guests.shared("probes:Probe", kind)
    limits = Limits(timeout=120)
    return shared, wasm_guest(shared.path.read_bytes(), "probes", shared.exports, limits)


@pytest.fixture(scope="module", autouse=True)
def _release_compiled():
    """wasmtime cannot free them any more once the interpreter is shutting down."""
    yield
    compiled.cache_clear()


class Probes:
    def __init__(self, kind, config="", args=()):
        shared, guest = compiled(kind)
        self.host = Host(shared.config(config))
        self.instance = stack.run(lambda: guest.instantiate(self.host, args))

    def run(self, probe, **answers):
        """Return the status code and the reason."""
        self.host.answers.update(answers, current_node_name=probe.encode())
        self.host.calls.clear()
        code = stack.run(lambda: self.instance.call("filter"))
        reasons = [call[1] for call in self.host.calls if call[0] == "set_status_reason"]
        return code, "".join(reasons[-1:])

    def next_pod(self):
        """A pod that fills the memory is refused for the rest of its cycle."""
        self.host.answers["current_pod"] = ANOTHER_POD
        stack.run(lambda: self.instance.call("prefilter"))

    def result(self, probe, **answers):
        code, reason = self.run(probe, **answers)
        assert code == UNSCHEDULABLE, reason
        return reason


@pytest.fixture
def start():
    started = []

    def start(*arguments, **options):
        started.append(Probes(*arguments, **options))
        return started[-1]

    yield start
    for probes in started:
        probes.instance.close()


@pytest.fixture
def core(start):
    return start("core")


@pytest.fixture(params=["core", "component"])
def guest(start, request):
    return start(request.param)


def summary(data):
    return str((len(data), zlib.crc32(data)))


def pattern(size):
    return (bytes(range(1, 252)) * (size // 251 + 1))[:size]


@pytest.mark.parametrize(
    "probe",
    ["most_common", "strptime", "uuid5", "huge_integers", "codecs", "own_late_import"],
)
def test_late_imports_work_as_they_do_natively(guest, probe):
    native = guests.find("probes:PROBES")[probe]()
    assert guest.result(probe) == str(native)


def test_an_optional_import_that_is_missing_falls_back(guest):
    assert guest.result("optional_import") == "fell back"


@pytest.mark.parametrize("name", ["turtle", "_elementtree"])
def test_a_computed_import_of_an_unbundled_module_names_the_fix(guest, name):
    code, reason = guest.run(f"computed_import {name}")
    assert code == ERROR
    assert f"No module named '{name}' was bundled; import it at the top of a file" in reason


@pytest.mark.parametrize(
    ("probe", "exception"),
    [
        ("recursion", "RecursionError"),
        ("recursion_in_c", "RecursionError"),
        ("recursion_through_c", "RecursionError"),
        ("recursion_in_json", "RecursionError"),
        ("exhaustion", "MemoryError"),
        ("sys_exit", "SystemExit: 3"),
        ("os_exit", "SystemExit: 3"),
        ("abort", "SystemExit: abort"),
        ("read", "FileNotFoundError"),
        ("write", "FileNotFoundError"),
        ("list_folder", "FileNotFoundError"),
        ("tcp", "PermissionError"),
        ("udp", "PermissionError"),
        ("name_lookup", "PermissionError"),
        ("input", "EOFError"),
    ],
)
def test_a_mistake_is_an_error_and_the_next_call_works(guest, probe, exception):
    for _ in range(2):
        code, reason = guest.run(probe)
        assert code == ERROR
        assert reason.startswith(exception)
        assert "(probes.py:" in reason
    guest.next_pod()
    assert guest.result("most_common") == "[('b', 2)]"


def test_recursion_in_c_functions_that_use_no_stack_is_still_bounded(core):
    assert core.run("free_long_chains") == (0, "")
    assert core.run("compare_long_chains")[1].startswith("RecursionError")


def test_output_reaches_the_log(guest):
    assert guest.run("output") == (0, "")
    logged = "\n".join(call[2] for call in guest.host.calls if call[0] in ("log", "logs"))
    for word in ("printed", "logged", "UserWarning: warned"):
        assert word in logged


def test_waiting_returns(guest):
    assert guest.run("wait") == (0, "")


def test_tracebacks_have_relative_paths_and_source_lines(guest):
    text = guest.result("show_traceback")
    assert 'File "./probes.py", line' in text
    assert "return 1 // 0" in text


@pytest.mark.parametrize("args", [[], ["name", "", "é b"]])
def test_arguments(start, args):
    assert start("core", args=args).result("arguments") == str(args)


def test_the_snapshot_is_out_of_the_collectors_way(guest):
    assert guest.result("frozen") == "True"


def test_a_failed_start_prints_the_reason_and_exits_1(start):
    with pytest.raises(Fault, match=r"^ValueError: né \(probes.py:\d+ in __init__\)\n.*status 1"):
        start("core", "né")


@pytest.mark.parametrize("getter", GETTERS)
def test_a_getter_returns_a_value_of_any_size(core, getter):
    name = getter.partition(" ")[0]
    for size in (0, 1, BUFFER - 1, BUFFER, BUFFER + 1, 3_000_000, 100_000, 0, 5, 200_000):
        data = pattern(size)
        assert core.result(f"fetch {getter}", **{name: data}) == summary(data)


def test_a_getter_that_was_large_asks_only_once_next_time(core):
    asked = []
    for size in (10, 1_000_000, 1_010_000, 10):
        core.run("fetch node_list", node_list=bytes(size))
        asked.append(core.host.calls.count(("node_list",)))
    # The shim may answer a retry from what it kept, so two calls need not show as two.
    assert asked[1] in (1, 2)
    assert [asked[0], *asked[2:]] == [1, 1, 1]


def test_a_getter_with_no_memory_left_raises(core):
    code, reason = core.run("fetch_with_no_memory node_list", node_list=bytes(2**23))
    assert (code, reason.partition(" ")[0]) == (ERROR, "MemoryError")
    core.next_pod()
    assert core.result("fetch node_list") == summary(bytes(2**23))


def pod_of_size(size):
    """Return three fields that fill `size` bytes. The last is empty, so it ends in a zero."""
    content = size - 8
    length = bytes([content & 0x7F | 0x80, content >> 7 & 0x7F | 0x80, content >> 14])
    return b"\x0a\x00\x12" + length + bytes(content) + b"\x1a\x00"


@pytest.mark.parametrize(
    "size", [0, 8, 5000, BUFFER - 1, BUFFER, BUFFER + 1, 2 * BUFFER, 2**20 + 9]
)
def test_a_waiting_pod_of_any_size_ends_in_the_right_place(core, size):
    pod = pod_of_size(size) if size else b""
    assert core.result("fetch get_waiting_pod uid", get_waiting_pod=pod) == summary(pod)


@pytest.mark.parametrize(
    "call",
    [
        ("set_nominated_node_name", "né"),
        ("set_node_names", "a\0b\0"),
        ("set_normalized_score_list", ""),
        ("set_cluster_events", [(1, 8191), (10, 2**32 - 1)]),
        ("set_cluster_events", []),
        ("eventf", "{}"),
        ("log", 2, "né"),
        ("logs", 2, "message", "key\0value\0"),
    ],
)
def test_arguments_reach_the_host(guest, call):
    arguments = json.dumps(call[1:], separators=(",", ":"))
    assert guest.result(f"call {call[0]} {arguments}") == "None"
    assert call in guest.host.calls


@pytest.mark.parametrize("waiting", [True, False])
def test_rejecting_a_waiting_pod(guest, waiting):
    assert guest.result('call reject_waiting_pod ["u"]', reject_waiting_pod=waiting) == str(waiting)


@pytest.mark.parametrize(
    ("call", "exception"),
    [
        ("node []", "TypeError"),
        ("node [1]", "TypeError"),
        ('eventf ["\\ud800"]', "UnicodeEncodeError"),
        ('log ["a","b"]', "TypeError"),
        ("logs [0,1,2]", "TypeError"),
        ("set_cluster_events [[[1]]]", "SystemError"),
        ("set_cluster_events [1]", "TypeError"),
    ],
)
def test_a_wrong_argument_raises_in_the_core_module(core, call, exception):
    code, reason = core.run(f"call {call}")
    assert (code, reason.partition(":")[0]) == (ERROR, exception)
    assert call.partition(" ")[0] not in [call[0] for call in core.host.calls if call[0] != "logs"]


@pytest.mark.slow
def test_a_million_calls_leave_memory_flat(core):
    def calls(count):
        for probe in ("nothing", "fetch node n", "fetch target_pod", "fetch get_waiting_pod u"):
            core.host.answers["current_node_name"] = probe.encode()
            for _ in range(count // 4):
                core.instance.call("filter")
                core.host.calls.clear()
        return core.instance._memory.size

    core.host.answers["node"] = pattern(4000)
    warm = stack.run(lambda: calls(1000))
    assert stack.run(lambda: calls(1_000_000)) == warm
