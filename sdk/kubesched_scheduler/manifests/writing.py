"""Writes YAML, quoting each string that kubectl or PyYAML would read as another type."""

import math
import re

import yaml

from kubesched_scheduler.manifests.yaml_scalars import resolve

_WORD = re.compile(r"[A-Za-z][\w./-]*", re.ASCII)


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # PyYAML leaves y and 1e3 bare, which Kubernetes reads as a boolean and a number.
        bare = _WORD.fullmatch(text) and resolve(text) == text
        # PyYAML itself turns to quotes where a block cannot hold the text.
        style = None if bare else "|" if text.endswith("\n") else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_text)


def dump_yaml(*documents: object) -> str:
    """Write plain values, with keys in their own order and no line folded."""
    return str(yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=math.inf))
