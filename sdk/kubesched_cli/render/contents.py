"""What is inside a built plugin, as `build` and `inspect` show it."""

from collections.abc import Iterator, Mapping, Sequence

from kubesched_build.metadata import Contents
from kubesched_cli.render.terminal import columns


def sections(contents: Contents) -> dict[str, Sequence[str]]:
    versions = [f"{name} {version}".strip() for name, version in contents.dependencies.items()]
    return {
        "Version": [contents.version or "none declared"],
        "Digest": [contents.digest],
        "Modules": contents.modules,
        "Data": contents.data or ["none"],
        "Dependencies": versions or ["none"],
    }


def lines(titled: Mapping[str, Sequence[str]], indent: str = "") -> Iterator[str]:
    rows = [
        ("" if index else title, line)
        for title, section in titled.items()
        for index, line in enumerate(section)
    ]
    return columns(rows, indent)
