"""Collects everything that goes into a component, as the files that componentize-py will see."""

import json
from pathlib import Path

import kubesched
from kubesched_build import dependencies, zones
from kubesched_build.guest import snapshot
from kubesched_build.source import PluginSource
from kubesched_build.survey import Needs

PLUGIN, LIBRARY, WIT = "plugin", "library", "wit"
"""The staged folders. The plugin's own files are apart, so that errors can point at them."""

Files = dict[str, bytes | int | None]
"""By staged name: the content, or only the size of a file that nothing reads. None is a folder."""

_PACKAGE = Path(__file__).parent
_SCANNER = "_kubesched_scanner.cpython-314-wasm32-wasi.so"


def wit_folder() -> Path:
    """Return where a wheel has the WIT world, or else where a checkout has it."""
    in_wheel = _PACKAGE / "wit"
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parents[1] / "wit"


def collect(source: PluginSource, needs: Needs) -> Files:
    """Return the content of each staged file. The same bytes are hashed and then built."""
    library = {name: Path(path) for name, path in needs.library_files.items()}
    sdk = dependencies.tree("kubesched", Path(kubesched.__file__).parent)
    library |= {name: path for name, path in sdk if not name.startswith("kubesched/testing")}
    library |= dependencies.tree("kubesched_build/guest", _PACKAGE / "guest")
    library["sitecustomize.py"] = library.pop("kubesched_build/guest/sitecustomize.py")
    library[_SCANNER] = _PACKAGE / _SCANNER
    paths = {f"{LIBRARY}/{name}": path for name, path in library.items()}
    paths |= {f"{PLUGIN}/{name}": source.root / name for name in needs.own_files}
    paths |= dependencies.tree(WIT, wit_folder())
    files: Files = {}
    for name in needs.seen:
        path = source.root / name
        files[f"{PLUGIN}/{name}"] = None if path.is_dir() else path.stat().st_size
    files |= {name: path.read_bytes() for name, path in sorted(paths.items())}
    if needs.time_zones:
        files[f"{LIBRARY}/{snapshot.ZONES}"] = zones.archive()
    request = {
        "package": source.package,
        "file": source.main,
        "attribute": source.attribute,
        "imports": needs.imports,
        "top_level": needs.top_level,
        "codecs": needs.codecs,
    }
    files[f"{LIBRARY}/{snapshot.REQUEST}"] = json.dumps(request).encode()
    return files


def write(files: Files, folder: Path) -> None:
    for name, content in files.items():
        path = folder / name
        (path if content is None else path.parent).mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        elif content is not None:
            with path.open("wb") as file:
                file.truncate(content)
