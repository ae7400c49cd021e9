"""Compiles the guest's standard library and the SDK so that they take less of the snapshot.

It is staged at the top of the path, so that Python runs it at start-up. componentize-py offers no
way to pass -OO, which would also take the asserts out of the plugin's own code.
"""

import sys
from importlib.machinery import SourceFileLoader
from types import CodeType

_STANDARD_LIBRARY = "/python/"
_SHRUNK = (_STANDARD_LIBRARY, "/1/kubesched/", "/1/kubesched_build/")
_compile = SourceFileLoader.source_to_code

_LARGEST = (
    *("typing", "inspect", "enum", "_ast_unparse", "locale", "_strptime", "collections/__init__"),
    *("dataclasses", "dis", "re/_parser", "annotationlib", "functools", "calendar"),
)
"""Every snapshot has these. Compiling one takes megabytes, and memory never shrinks, so they go
first: what is imported later then fills that room."""
_compiled: dict[str, CodeType] = {}


def _source_to_code(self: SourceFileLoader, data: bytes, path: str) -> CodeType:
    if not path.startswith(_SHRUNK):
        return _compile(self, data, path)
    return _compiled.pop(path, None) or _compile(self, data, path, _optimize=2)


if sys.platform == "wasi":
    # Writing a .pyc leaves a second copy of each function's bytecode in memory.
    sys.dont_write_bytecode = True
    setattr(SourceFileLoader, "source_to_code", _source_to_code)  # noqa: B010
    for _name in _LARGEST:
        _path = f"{_STANDARD_LIBRARY}{_name}.py"
        _loader = SourceFileLoader(_name, _path)
        _compiled[_path] = _source_to_code(_loader, _loader.get_data(_path), _path)
