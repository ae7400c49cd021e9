"""No ordinary mistake traps under wazero, or spoils the instance for the next pod."""

import pytest

from kubesched import Code
from support import stage

pytestmark = pytest.mark.go


@pytest.fixture
def make(load):
    """Make a mistake twice, and check that the instance works after each time."""
    plugin = load("mistakes:Mistaken")

    def make(mistake):
        pods = [stage.pod("web", {"mistake": name}) for name in (mistake, "", mistake, "")]
        calls = ({"hook": hook, "pod": pod} for pod in pods for hook in ("prefilter", "filter"))
        results = plugin.calls(calls)
        assert [result.trap for result in results] == [""] * 8
        first, after_first, second, after_second = results[1::2]
        assert (after_first.code, after_second.code, second.code) == (0, 0, first.code)
        return second

    return make


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        ("recursion", "RecursionError"),
        ("recursion through C", "RecursionError"),
        ("deep JSON", "RecursionError"),
        ("sys.exit", "SystemExit: 3"),
        ("one huge allocation", "MemoryError"),
        ("many allocations", "MemoryError"),
        ("many small allocations", "MemoryError"),
        ("open", "FileNotFoundError"),
        ("write", "FileNotFoundError"),
        ("socket", "Error: [Errno"),
        ("input", "EOFError"),
        ("wrong type", "filter returned int"),
    ],
)
def test_it_is_an_error_with_its_place(make, mistake, reason):
    result = make(mistake)
    assert result.code == Code.ERROR
    assert reason in result.reason
    assert "mistakes.py:" in result.reason


def test_a_lone_surrogate_is_escaped(make):
    assert make("lone surrogate").reason == r"\ud800"


@pytest.mark.parametrize(
    ("mistake", "severity", "message"), [("print", 0, "printed"), ("logging", 2, "logged")]
)
def test_output_reaches_klog(make, mistake, severity, message):
    result = make(mistake)
    assert result.code == Code.SUCCESS
    assert [(line["severity"], line["message"]) for line in result.logs] == [(severity, message)]


@pytest.mark.parametrize("mistake", ["raw write", "sleep"])
def test_other_system_calls_work(make, mistake):
    assert make(mistake).code == Code.SUCCESS


def test_freeing_a_long_chain_does_not_overflow_the_stack(make):
    assert make("long chain").code == Code.SUCCESS
