import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import kubesched
from kubesched import helpers, klog, testing, v1
from kubesched._runtime.hooks import ALL_HOOKS
from kubesched.testing import strategies

REFERENCE = Path(__file__).parents[2] / "docs" / "reference"
HANDWRITTEN = [kubesched, helpers, klog, testing, strategies]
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


def page_of(module):
    return (REFERENCE / f"{module.__name__.rpartition('.')[2]}.md").read_text(encoding="utf-8")


def defined_in(file):
    tree = ast.parse(file.read_text(encoding="utf-8"))
    names = {file.stem}
    for node in tree.body:
        target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
        names.add(getattr(node, "name", None) or getattr(target, "id", None))
    return names


@pytest.mark.parametrize("module", [*HANDWRITTEN, v1], ids=lambda module: module.__name__)
def test_every_public_name_is_in_the_reference_and_links_to_its_source(module):
    page = page_of(module)
    assert f"\n::: {module.__name__}\n" in page
    links = dict(re.findall(r"\[`(\w+)`\]\(([^)]+\.py)\)", page))
    # The generated types are too many for a table, so their page lists the common ones.
    assert links.keys() <= {*v1.__all__} if module is v1 else links.keys() == {*module.__all__}
    assert [name for name, path in links.items() if name not in defined_in(REFERENCE / path)] == []


def test_every_hook_is_in_the_reference_and_in_the_drawing():
    drawing = (REFERENCE.parent / "cycle.md").read_text(encoding="utf-8").split("```")[1]
    written_by_authors = (
        hook for hook in ALL_HOOKS.values() if hook.parameters or hook.export == "enqueue"
    )
    for hook in written_by_authors:
        assert f"`{hook.method}({', '.join(hook.parameters)})`" in page_of(kubesched)
        assert hook.method in re.findall(r"\w+", drawing)


def undocumented(node, prefix=""):
    """Yield what lacks a docstring. This reads the source, since a dataclass makes up its own."""
    if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.name.startswith("_"):
        if not ast.get_docstring(node):
            yield prefix + node.name
        for member in node.body if isinstance(node, ast.ClassDef) else ():
            yield from undocumented(member, f"{node.name}.")


@pytest.mark.parametrize("module", HANDWRITTEN, ids=lambda module: module.__name__)
def test_every_public_class_method_and_function_has_a_docstring(module):
    missing = []
    for name, path in re.findall(r"\[`(\w+)`\]\(([^)]+\.py)\)", page_of(module)):
        if name not in v1.__all__:  # Those are generated.
            for node in ast.parse((REFERENCE / path).read_text(encoding="utf-8")).body:
                missing += undocumented(node) if getattr(node, "name", "") == name else ()
    assert missing == []
