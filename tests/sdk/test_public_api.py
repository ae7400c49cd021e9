import re
import subprocess
import sys
from pathlib import Path

import kubesched
from kubesched import helpers
from kubesched._runtime.hooks import ALL_HOOKS

DOCS = Path(__file__).parents[2] / "docs"
GUEST_IMPORTS = """
import pkgutil, sys
before = set(sys.modules)
import kubesched
for found in pkgutil.iter_modules(kubesched.__path__):
    if found.name != "testing":
        __import__(f"kubesched.{found.name}")
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""


def test_the_guest_sdk_imports_only_the_standard_library():
    found = subprocess.run([sys.executable, "-c", GUEST_IMPORTS], capture_output=True, text=True)
    assert (found.stdout, found.stderr) == ("kubesched\n", "")


def test_every_public_name_is_documented():
    text = "".join((DOCS / page).read_text(encoding="utf-8") for page in ["api.md"])
    assert {*kubesched.__all__, *helpers.__all__} - set(re.findall(r"\w+", text)) == set()
    for hook in ALL_HOOKS.values():
        assert f"`{hook.method}({', '.join(hook.parameters)})`" in text
