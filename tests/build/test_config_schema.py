"""The schema of a configuration accepts what the parser accepts."""

import json

import pytest
from jsonschema import Draft202012Validator

from kubesched._internal import PluginError, config
from kubesched_build.config_schema import schema_of
from kubesched_build.source import PluginSource, load_plugin

PLUGIN = """
    from __future__ import annotations
    import enum, os
    from dataclasses import dataclass, field
    from datetime import timedelta
    from typing import Any, Literal, NotRequired, TypedDict
    from kubesched import FilterPlugin, Quantity

    class Mode(enum.Enum):
        PACK = "pack"

    class Team(TypedDict):
        name: str
        teams: NotRequired[list[Team]]

    @dataclass
    class Config:
        max_wait: timedelta
        token: str = os.environ.get("TOKEN", "")
        size: Quantity | None = None
        mode: Mode | Literal["auto", 1] = "auto"
        span: tuple[int, float] = (0, 1)
        weights: dict[str, bool] = field(default_factory=dict)
        team: Team | None = None
        extra: Any = None
        raw: bytes = b""

    class Plugin(FilterPlugin):
        def __init__(self, config: Config, handle): ...
        def filter(self, state, pod, node_info): ...
"""
KEYS = "max_wait maxWait token size mode span weights team extra raw unknown".split()  # noqa: SIM905
VALUES = [
    *(None, True, 1, 1.5, "", "0", "5m", "1h30m", "1d", "2Gi", "2GB", "1e3", "pack", "auto"),
    *([], [1], [1, 2], [1.5, 2], [1, 2, 3], {}, {"a": True}, {"a": 1}, {"name": "a"}),
    *({"name": "a", "teams": [{"name": "b"}]}, {"name": "a", "teams": [{}]}),
]


def test_the_schema_and_the_parser_agree(write, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter22")
    source = PluginSource.find(write({"plugin.py": PLUGIN}))
    schema, wanted = schema_of(source), config.annotation(load_plugin(source))
    Draft202012Validator.check_schema(schema)
    assert "hunter22" not in json.dumps(schema)
    validator, accepted = Draft202012Validator(schema), set()
    for base in ({}, {"max_wait": "1s"}):
        for key, value in ((key, value) for key in KEYS for value in VALUES):
            document = base | {key: value}
            try:
                config.parse(wanted, json.dumps(document))
            except config.ConfigError:
                assert not validator.is_valid(document), document
            else:
                assert validator.is_valid(document), document
                accepted.add(key)
    assert accepted == set(KEYS) - {"raw", "unknown"}


def test_a_type_that_only_a_checker_knows_is_an_error(write):
    source = PluginSource.find(write({"plugin.py": PLUGIN.replace("Team | None", "Absent")}))
    with pytest.raises(PluginError, match=r"plugin\.py: .*'Absent' is not defined"):
        schema_of(source)
