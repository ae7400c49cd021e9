"""The plugin's code as it was when the server started, for a process that replaces the first."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from kubesched_build import contents
from kubesched_build.source import PluginSource
from kubesched_scheduler.plugins import is_source


class Pinned(NamedTuple):
    root: Path
    main: str
    """What to open, relative to the root."""
    files: dict[str, bytes]

    @classmethod
    def of(cls, path: Path) -> Self:
        if not is_source(path):
            return cls(path.absolute().parent, path.name, {path.name: path.read_bytes()})
        source = PluginSource.find(path)
        files = {n: (source.root / n).read_bytes() for n in contents.describe(source).modules}
        return cls(source.root, f"{source.main}:{source.attribute}", files)

    @property
    def intact(self) -> bool:
        with suppress(OSError):
            return all((self.root / name).read_bytes() == it for name, it in self.files.items())
        return False

    def write(self, folder: Path) -> Path:
        """Write the code under an empty folder, and return what to open.

        Everything else beside the code is a link to the original, so data stays live.
        """
        copy = folder / self.root.name
        for name, content in self.files.items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(content)
        for inner in {parent for name in self.files for parent in Path(name).parents}:
            for entry in (self.root / inner).glob("*"):
                link = copy / inner / entry.name
                if entry.name != "__pycache__" and not link.exists():
                    link.symlink_to(entry, entry.is_dir())
        return copy / self.main
