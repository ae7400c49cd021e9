"""Regenerate the schema file and the SDK's types from the k8s.io/api version in go.mod.

python sdk/schema/generate.py           write them (needs Go and ruff)
python sdk/schema/generate.py --check   exit 1 if they are out of date
"""

import argparse
import json
import keyword
import re
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SCHEMA = ROOT / "sdk/kubesched_scheduler/manifests/schema.json"
TYPES = ROOT / "sdk/kubesched/_objects/types.py"
EXPORTS = ROOT / "sdk/kubesched/v1.py"
LINE_LENGTH = 100

Field = dict[str, Any]
Messages = dict[str, list[Field]]

# Schema type -> its annotation, and the arguments that decode it.
LEAVES = {
    "string": ("str", "STRING"),
    "bool": ("bool", "BOOL"),
    "int32": ("int", "INT"),
    "int64": ("int", "INT"),
    "quantity": ("Quantity", "MESSAGE, quantity"),
    "time": ("datetime | None", "MESSAGE, timestamp"),
    "int-or-string": ("int | str", "MESSAGE, int_or_string"),
    "json": ("str", "MESSAGE, json_text"),
}

DROPPED: Messages = {
    "NodeAllocatableResourceClaimStatus": [
        {"name": "resources", "number": 3, "type": "quantity", "shape": "map"}  # Until 1.36.
    ],
}
"""Fields that k8s.io/api no longer has, and that a supported cluster still sends to a plugin."""

TYPES_HEADER = '''\
"""Lazy, read-only views of Pod, Node and every message they contain."""

from collections.abc import Mapping
from datetime import datetime
from typing import Final

from kubesched._objects import message as _fields
from kubesched._objects.message import BOOL, INT, MESSAGE, STRING, Message
from kubesched._objects.message import mapping, message, one, optional, pointer, repeated
from kubesched._objects.quantity import Quantity
from kubesched._objects.repeated import Repeated
from kubesched._objects.scalars import int_or_string, json_text, quantity, timestamp
'''


def attribute_name(json_name: str) -> str:
    """Snake case that keeps acronyms whole, plural or not: podCIDRs is pod_cidrs."""
    words = re.findall(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z0-9]+|[A-Z]", json_name)
    name = "_".join(words).lower()
    return f"{name}_" if keyword.iskeyword(name) else name


def flatten(messages: Messages, name: str) -> Iterator[tuple[tuple[int, ...], Field]]:
    """Yield each field with its path of numbers, lifting those of inlined messages."""
    for field in messages[name]:
        if field.get("shape") == "inline":
            for path, inner in flatten(messages, field["type"]):
                yield (field["number"], *path), inner
        else:
            yield (field["number"],), field


def declaration(path: tuple[int, ...], field: Field, earlier: list[str]) -> str:
    kind, shape = field["type"], field.get("shape")
    annotation, decoding = LEAVES.get(kind, (kind, f"MESSAGE, {kind}"))
    constructor = "one"
    if shape == "list":
        constructor, annotation = "repeated", f"Repeated[{annotation}]"
    elif shape == "map":
        constructor, annotation = "mapping", f"Mapping[str, {annotation}]"
    elif shape == "pointer" and kind not in LEAVES:
        constructor = "pointer"
    elif shape == "pointer" and kind != "time":
        constructor, annotation = "optional", f"{annotation} | None"
    if constructor in earlier:  # In a class's body, a field named `optional` hides the function.
        constructor = f"_fields.{constructor}"
    where = path[0] if len(path) == 1 else path
    name = attribute_name(field["name"])
    return f"    {name}: Final[{annotation}] = {constructor}({where}, {decoding})"


def reachable(messages: Messages) -> list[str]:
    """The messages that an author can meet, each after those it contains."""
    contains: dict[str, list[str]] = {}
    pending = ["Node", "Pod"]
    while pending:
        name = pending.pop()
        contains[name] = [f["type"] for _, f in flatten(messages, name) if f["type"] in messages]
        pending += [inner for inner in contains[name] if inner not in contains]
    return list(TopologicalSorter(dict(sorted(contains.items()))).static_order())


def places(messages: Messages) -> dict[str, str]:
    """Return the shortest path to each message in a manifest, such as pod.spec.tolerations."""
    found = {"Pod": "pod", "Node": "node"}
    pending = deque(found)
    while pending:
        name = pending.popleft()
        for _, field in flatten(messages, name):
            if field["type"] in messages and field["type"] not in found:
                found[field["type"]] = f"{found[name]}.{field['name']}"
                pending.append(field["type"])
    return found


def docstring(name: str, place: str) -> str:
    summary = f"A read-only view of Kubernetes' {name}."
    advice = f"This command describes its fields:\n\n        kubectl explain {place}"
    long = len(advice.splitlines()[-1]) > LINE_LENGTH
    return f'    """{summary}\n\n    {advice}\n    """' + "  # noqa: E501" * long


def types_module(messages: Messages) -> str:
    lines, place = [TYPES_HEADER], places(messages)
    for name in reachable(messages):
        lines += f"@message\nclass {name}(Message):", docstring(name, place[name])
        earlier: list[str] = []
        for path, field in flatten(messages, name):
            lines.append(declaration(path, field, earlier))
            earlier.append(attribute_name(field["name"]))
    return "\n".join(lines)


def exports_module(messages: Messages) -> str:
    names = sorted(reachable(messages))
    return (
        '"""Pod, Node and the types inside them, for use in annotations."""\n\n'
        f"from kubesched._objects.types import {', '.join(names)}\n\n__all__ = {names}\n"
    )


def run(*command: str, text: str | None = None) -> str:
    return subprocess.run(
        command, input=text, stdout=subprocess.PIPE, cwd=HERE, encoding="utf-8", check=True
    ).stdout


def tidy(source: str, path: Path) -> str:
    ruff, options = (sys.executable, "-m", "ruff"), ("--quiet", "--stdin-filename", str(path))
    source = run(*ruff, "check", "--fix-only", "--select", "I,RUF022", *options, text=source)
    return run(*ruff, "format", *options, text=source)


def generate() -> dict[Path, str]:
    text = run("go", "run", ".")
    schema = json.loads(text)
    mark = f"# Generated from {schema['source']} by sdk/schema/generate.py. Do not edit.\n"
    messages = {name: own + DROPPED.get(name, []) for name, own in schema["messages"].items()}
    return {
        SCHEMA: text,
        TYPES: tidy(mark + types_module(messages), TYPES),
        EXPORTS: tidy(mark + exports_module(messages), EXPORTS),
    }


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--check", action="store_true", help="write nothing")
    check = parser.parse_args().check
    stale = False
    for path, text in generate().items():
        if path.exists() and path.read_text(encoding="utf-8") == text:
            continue
        if check:
            stale = True
            print(f"{path.relative_to(ROOT)} is out of date: run python sdk/schema/generate.py")
        else:
            path.write_text(text, encoding="utf-8", newline="\n")
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
