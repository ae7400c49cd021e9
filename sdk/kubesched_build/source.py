"""Finds a plugin's source, and imports it natively."""

from dataclasses import dataclass
from pathlib import Path

from kubesched._errors import InputError, PluginError
from kubesched_build import checks
from kubesched_build.guest import blame
from kubesched_build.guest.loader import OwnModules

MAIN_FILE = "plugin.py"


@dataclass(frozen=True)
class PluginSource:
    name: str
    root: Path
    """The folder of the plugin's own modules and data."""
    file: Path
    shown_root: Path = Path()
    """`root` as the user wrote it."""

    @classmethod
    def find(cls, path: str | Path) -> "PluginSource":
        """Take a `.py` file, or a folder with `plugin.py`."""
        path = Path(path)
        if not path.exists():
            raise InputError(
                f"{path}: no such file or folder; give a .py file or a plugin's folder"
            )
        given = path / MAIN_FILE if path.is_dir() else path
        if not given.is_file():
            raise InputError(f"{path}: no {MAIN_FILE} here; add one, or give the plugin's .py file")
        if given.suffix != ".py":
            raise InputError(f"{path}: not Python source; give a .py file or a plugin's folder")
        root = given.parent.resolve()
        name = root.name if given.name == MAIN_FILE else given.stem
        return cls(name, root, root / given.name, given.parent)

    def error(self, file: str | Path, line: int | None, message: str) -> PluginError:
        """Return an error at a line of `file`, which may be relative to the root."""
        path = self.root / file
        if path.is_relative_to(self.root):
            path = self.shown_root / path.relative_to(self.root)
        place = f"{path}:{line}" if line else str(path)
        return PluginError(f"{place}: " + message.replace("\n", "\n  "))


def own_modules(source: PluginSource) -> OwnModules:
    return OwnModules(source.name, str(source.root))


def load_plugin(source: PluginSource, own: OwnModules | None = None) -> type:
    """Import the plugin afresh, and return its checked `Plugin` class."""
    own = own or own_modules(source)
    try:
        module = own.load(source.file.name)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        place = blame.place_of(error, own, source.file.name)
        raise source.error(*place, blame.explain(error, own)) from error
    try:
        return checks.plugin_class(module)
    except checks.MistakeError as mistake:
        raise source.error(mistake.file or source.file, mistake.line, str(mistake)) from None
