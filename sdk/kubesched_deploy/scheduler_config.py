"""Writes a KubeSchedulerConfiguration."""

import math
from typing import Any

import yaml

from kubesched_scheduler.profiles import API_VERSION, KIND


class Quoted(str):
    """A user's text. PyYAML and Go disagree on what needs quotes (`y`, `1e3`), so it gets them."""


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(
    Quoted, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), '"')
)


def document(**fields: Any) -> str:
    content = {"apiVersion": API_VERSION, "kind": KIND, **fields}
    return str(yaml.dump(content, Dumper=_Dumper, sort_keys=False, width=math.inf))
