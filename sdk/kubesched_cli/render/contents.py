"""What is inside a built plugin, as `build` and `inspect` show it."""

from collections.abc import Iterator, Mapping, Sequence

from kubesched_build.metadata import Contents
from kubesched_cli.render.terminal import columns


def packages(contents: Contents) -> list[str]:
    return [f"{name} {version}".strip() for name, version in contents.dependencies.items()]


def sections(contents: Contents) -> dict[str, Sequence[str]]:
    return {
        "Version": [contents.version or "none declared"],
        "Source digest": [contents.digest],
        "Modules": contents.modules,
        "Data": contents.data or ["none"],
        "Dependencies": packages(contents) or ["none"],
    }


def lines(titled: Mapping[str, Sequence[str]], indent: str = "") -> Iterator[str]:
    rows = [
        ("" if index else title, line)
        for title, section in titled.items()
        for index, line in enumerate(section)
    ]
    return columns(rows, indent)
