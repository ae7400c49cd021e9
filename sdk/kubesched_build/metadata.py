"""The `kubesched` custom section, which says what a built file is."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from kubesched._internal import Watch
from kubesched_build import wasm

SECTION = "kubesched"
FORMAT = 1


@dataclass(frozen=True)
class Contents:
    version: str
    """The plugin's own. Empty if it declares none."""
    digest: str
    modules: tuple[str, ...]
    """With `data`, the plugin's own files, relative to its folder."""
    data: tuple[str, ...]
    dependencies: dict[str, str]
    """Each one's version, or nothing if it was not installed from a distribution."""

    @classmethod
    def of(cls, fields: dict[str, Any]) -> "Contents":
        return cls(
            str(fields["version"]),
            str(fields["digest"]),
            tuple(map(str, fields["modules"])),
            tuple(map(str, fields["data"])),
            {str(name): str(version) for name, version in dict(fields["dependencies"]).items()},
        )


@dataclass(frozen=True)
class Metadata:
    name: str
    exports: tuple[str, ...]
    """The hooks that a host should call."""
    versions: dict[str, str]
    """Of kubesched, componentize-py and the guest's Python."""
    modules: tuple[str, ...]
    """Every Python module in the snapshot."""
    implemented: tuple[str, ...]
    """The hooks that the plugin's class has. `exports` adds do-nothing ones."""
    contents: Contents | None = field(default=None, kw_only=True)
    """None in a file from before builds recorded it."""
    watches: tuple[Watch, ...] = field(default=(), kw_only=True)
    needs_serve: tuple[str, ...] | None = field(default=None, kw_only=True)
    """The lines that fail in upstream's host. None in a file that believes that host's date."""
    config_schema: dict[str, Any] | None = field(default=None, kw_only=True)
    """The JSON Schema of the configuration. None in a file from before builds recorded it."""
    guarded: bool = field(default=False, kw_only=True)
    """Whether this is a core module that lower/guards.py made safe from wazero 1.7.2's faults."""
    stack_top: int = field(default=0, kw_only=True)
    """Where a core module unpacks its snapshot, or 0 if a host may not do that for it."""

    def section(self) -> bytes:
        """Return the encoded section, to append to a core module or a component."""
        content = json.dumps({"format": FORMAT, **asdict(self)}, separators=(",", ":"))
        return wasm.section(wasm.Section.CUSTOM, wasm.name(SECTION) + content.encode())


def read(binary: bytes) -> Metadata | None:
    """Return the metadata of a core module or component, or None if another SDK built it."""
    content = wasm.custom_section(binary, SECTION)
    if content is None:
        return None
    try:
        fields = json.loads(content)
        if fields["format"] != FORMAT:
            raise wasm.FormatError(
                f"built by another version of kubesched (format {fields['format']!r}, "
                f"not {FORMAT}); build it again"
            )
        lines = fields.get("needs_serve")
        return Metadata(
            str(fields["name"]),
            tuple(map(str, fields["exports"])),
            dict(fields["versions"]),
            tuple(map(str, fields["modules"])),
            tuple(map(str, fields["implemented"])),
            contents=Contents.of(fields["contents"]) if fields.get("contents") else None,
            watches=tuple(Watch(*each) for each in fields.get("watches", ())),
            needs_serve=None if lines is None else tuple(map(str, lines)),
            config_schema=dict(fields.get("config_schema") or {}) or None,
            guarded=fields.get("guarded") is True,
            stack_top=int(fields.get("stack_top", 0)),
        )
    except (ValueError, KeyError, TypeError) as error:
        raise wasm.FormatError(f"its {SECTION} section is damaged; build it again") from error
