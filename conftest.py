import os

import pytest
from hypothesis import HealthCheck, settings

# Seeded and quick by default. HYPOTHESIS_PROFILE=deep tries more, and thorough explores new inputs.
_patient = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", derandomize=True, max_examples=100, **_patient)
settings.register_profile("deep", derandomize=True, max_examples=1500, **_patient)
settings.register_profile("thorough", max_examples=5000, **_patient)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

# What no run can install: upstream's own binaries, and the history that a partial clone lacks.
_MAY_BE_MISSING = ("of kube-scheduler-wasm-extension in $", "a clone")


def pytest_sessionfinish(session):
    """With KUBESCHED_NO_SKIPS set, as in CI, fail a run that skipped for any other reason."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and os.environ.get("KUBESCHED_NO_SKIPS"):
        for report in reporter.stats.get("skipped", ()):
            if not any(text in report.longrepr[2] for text in _MAY_BE_MISSING):
                reporter.write_line(f"\nunexpected skip: {report.nodeid}: {report.longrepr[2]}")
                session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
