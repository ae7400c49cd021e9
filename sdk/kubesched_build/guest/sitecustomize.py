"""Compiles the guest's standard library without docstrings, to keep them out of the snapshot.

It is staged at the top of the path, so that Python runs it at start-up. componentize-py offers no
way to pass -OO, which would also take the asserts out of the plugin's own code.
"""

import sys
from importlib.machinery import SourceFileLoader
from types import CodeType

_STANDARD_LIBRARY = "/python/"
_compile = SourceFileLoader.source_to_code


def _source_to_code(self: SourceFileLoader, data: bytes, path: str) -> CodeType:
    return _compile(self, data, path, _optimize=2 if path.startswith(_STANDARD_LIBRARY) else -1)


if sys.platform == "wasi":
    setattr(SourceFileLoader, "source_to_code", _source_to_code)  # noqa: B010
