from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum
from typing import Any, Literal, NotRequired, TypedDict

from fakes import Started

from kubesched import FilterPlugin, Quantity


class Mode(Enum):
    PACK = "pack"


@dataclass
class Rule:
    key: str
    weight: float = 1.0


@dataclass
class Config:
    min_memory: Quantity = field(default_factory=Quantity)
    count: int = 0
    reverse: bool = False
    rules: list[Rule] = field(default_factory=list)
    extra: Rule | None = None
    weights: dict[str, int] = field(default_factory=dict)
    span: tuple[int, int] = (0, 1)
    mode: Mode | Literal["auto"] = "auto"


def configured(annotation, text):
    """Return what the constructor gets, or the reason that start-up fails."""
    got = []

    class Plugin(FilterPlugin):
        def __init__(self, config, handle):
            got.append(config)

        filter = None

    Plugin.__init__.__annotations__ = {"config": annotation, "handle": "OnlyForTheChecker"}
    return Started(Plugin, config=text).failure or got[0]


def test_the_annotation_decides_what_arrives():
    assert configured(str, " {not json") == " {not json"
    assert configured(dict[str, Any], '{"a": [1]}') == {"a": [1]}
    assert configured("Config", '\ufeff{"count": 2}\r\n') == Config(count=2)
    assert configured(Config, " \n") == Config()
    assert configured(Config | None, "") is None


def test_nested_values_and_camel_case_keys():
    text = """{"minMemory": "1Gi", "rules": [{"key": "a", "weight": 2}], "extra": null,
               "weights": {"x": 1}, "span": [2, 3], "mode": "pack"}"""
    assert configured(Config, text) == Config(
        Quantity(2**30), rules=[Rule("a", 2.0)], weights={"x": 1}, span=(2, 3), mode=Mode.PACK
    )


def test_a_wrong_configuration_names_the_key_and_the_type():
    for text, reason in (
        ('{"reverse": "yes"}', 'guestConfig.reverse: expected true or false, got "yes"'),
        ('{"count": true}', "guestConfig.count: expected an integer, got true"),
        ('{"rules": [{"key": "a", "weight": NaN}]}', "rules[0].weight: expected a number"),
        ('{"rules": [{}]}', 'guestConfig.rules[0]: the key "key" (str) is missing'),
        ('{"extra": 1}', "guestConfig.extra: expected an object or null, got 1"),
        ('{"extra": {"key": 1}}', "guestConfig.extra.key: expected a string"),
        ('{"weights": {"x": 1.5}}', 'guestConfig.weights["x"]: expected an integer'),
        ('{"span": [1]}', "expected an array of 2 items"),
        ('{"mode": "x"}', "expected one of 'pack' or one of 'auto'"),
        ('{"minMemory": "1GB"}', "guestConfig.minMemory: expected a quantity"),
        ('{"revers": true}', 'unknown key "revers"; the keys are: min_memory, count, reverse'),
        ('{"minMemory": 1, "min_memory": 2}', "given twice"),
        ("[]", "guestConfig: expected an object, got []"),
        ("reverse: true", "not valid JSON: Expecting value: line 1 column 1"),
    ):
        assert reason in configured(Config, text), configured(Config, text)
    assert "cannot read bytes from JSON" in configured(bytes, "1")


class Limits(TypedDict):
    max_wait: timedelta
    rule: "NotRequired[Rule]"


def test_a_typed_dict_and_durations():
    for text, seconds in (
        ("0", 0),
        ("90s", 90),
        ("1h30m", 5400),
        ("1.5m", 90),
        ("2m250ms", 120.25),
    ):
        expected = {"max_wait": timedelta(seconds=seconds)}
        assert configured(Limits, f'{{"maxWait": "{text}"}}') == expected
    assert configured(Limits, '{"max_wait": "1s", "rule": {"key": "a"}}')["rule"] == Rule("a")
    assert 'the key "max_wait" (timedelta) is missing' in configured(Limits, "")
    for text in ("5", '"5"', '""', '"-1s"', '"1d"', '"1 s"', '"1s\\n"', f'"{"9" * 30}h"'):
        assert "maxWait: expected a duration" in configured(Limits, f'{{"maxWait": {text}}}')


def test_a_message_leaves_out_a_value_that_could_be_a_secret():
    for value, shown in (
        ('"hunter22"', "a string of 8 characters"),
        ('{"token": "hunter22"}', "an object"),
        ("1234567890", "a number"),
    ):
        assert configured(Config, f'{{"reverse": {value}}}').endswith(f"false, got {shown}")


def test_a_failing_constructor_stops_start_up():
    class Plugin(FilterPlugin):
        def __init__(self):
            raise ValueError("no model")

        filter = None

    assert Started(Plugin).failure.startswith("ValueError: no model (test_config.py:")
