import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support import documents

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
MANUAL = sorted(documents.FOLDER.rglob("*.md"))
PAGES = [README, ROOT / "RATIONALE.md", ROOT / "CHANGELOG.md", *MANUAL]


def read(path):
    return path.read_text(encoding="utf-8")


def name(page):
    return page.relative_to(ROOT).as_posix()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", read(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:|\")([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page_and_the_api_page_lists_the_reference():
    def is_listed(page):
        if page.parent.name == "reference":
            return f"(reference/{page.name})" in read(documents.FOLDER / "api.md")
        return page.name == "index.md" or f"({name(page)})" in read(README)

    assert [name(page) for page in PAGES[1:] if not is_listed(page)] == []


def test_the_readmes_plugin_is_the_tested_example():
    snippet = re.search(r"```python\n(.*?)```", read(README), re.S)[1]
    assert read(ROOT / "examples" / "zone" / "plugin.py").endswith(snippet)


def without_blank_lines(text):
    return "".join(f"\n{line}" for line in text.splitlines() if line)


def test_a_snippet_that_names_an_example_is_taken_from_it():
    """A line with only `...` stands for what is left out. A method may lose its indentation."""
    blocks = [(page, block) for page in MANUAL for block in documents.blocks(page)]
    snippets = [(page, block) for page, block in blocks if block.title.startswith("examples/")]
    assert snippets
    for page, block in snippets:
        rest = without_blank_lines(read(ROOT / block.title))
        for part in map(without_blank_lines, re.split(r"(?m)^ *\.\.\.$", block.text)):
            forms = (part.replace("\n", "\n" + " " * depth) for depth in (0, 4, 8))
            found = next((form for form in forms if form in rest), None)
            assert found is not None, f"{name(page)} quotes what {block.title} lacks:{part}"
            rest = rest[rest.index(found) + len(found) :]


@pytest.mark.parametrize(
    ("guide", "example", "whole"),
    [
        ("guides/filter-and-score", "spot", True),
        ("guides/count-the-pods", "bin_packing", True),
        ("guides/quota-and-preemption", "elastic_quota", True),
        ("guides/gangs-and-queues", "gang", False),
        ("guides/time", "backfill", False),
        ("guides/why-pending", "zone", False),
        ("running", "zone", False),
        ("stock", "bin_packing", False),
        ("../README", "zone", False),
    ],
)
def test_a_guide_shows_what_its_command_prints(guide, example, whole):
    (block,) = (x for x in documents.blocks(f"{guide}.md") if x.language == "console")
    command, _, shown = block.text.partition("\n")
    arguments = shlex.split(command.removeprefix("$ kubesched "))
    done = subprocess.run(
        [sys.executable, "-m", "kubesched_cli", *arguments],
        cwd=ROOT / "examples" / example,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    printed = iter(done.stdout.splitlines())
    assert done.stdout == shown if whole else all(line in printed for line in shown.splitlines())
