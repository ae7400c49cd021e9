"""Marks the tests that the planner does not pass yet."""

import pytest

not_yet = pytest.mark.xfail(strict=True, reason="the planner does not do this yet")
