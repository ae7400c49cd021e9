import logging
import sys
import threading

from fakes import FakeHost

from kubesched import klog
from kubesched._runtime import output as _output
from kubesched._runtime.runtime import Runtime


def runtime(severity=0):
    host = FakeHost(severity=severity)
    return Runtime(object, host), host


def test_print_and_logging_reach_the_log(capsys):
    plugin, host = runtime()
    with _output.captured(plugin.log):
        print("one", end=" ")
        print("line\ntwo")
        print("careful", file=sys.stderr)
        logging.getLogger("model").info("loaded %d", 3)
        logging.getLogger("model").debug("dropped")
    assert host.sent == [
        ("log", 0, "one line"),
        ("log", 0, "two"),
        ("logs", 0, "careful", "level\0warning\0"),
        ("logs", 0, "loaded 3", "logger\0model\0"),
    ]
    assert capsys.readouterr() == ("", "")


def test_a_critical_record_passes_the_fatal_threshold():
    plugin, host = runtime(severity=3)
    with _output.captured(plugin.log):
        logging.getLogger("model").error("dropped")
        logging.getLogger("model").critical("kept")
    assert host.sent == [("log", 2, "'kept' logger='model' level='fatal'")]


def test_other_threads_and_later_output_are_left_alone(capsys):
    before = sys.stdout, sys.stderr, logging.root.level, list(logging.root.handlers)
    plugin, host = runtime()
    with _output.captured(plugin.log):
        thread = threading.Thread(target=print, args=["elsewhere"])
        thread.start()
        thread.join()
    klog.info("outside", key=1)
    assert (sys.stdout, sys.stderr, logging.root.level, logging.root.handlers) == before
    assert (host.sent, capsys.readouterr()) == ([], ("elsewhere\n", "outside key=1\n"))
