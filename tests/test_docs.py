import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, ROOT / "RATIONALE.md", *sorted(ROOT.glob("docs/*.md"))]


def read(path):
    return path.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", read(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in read(README)] == []


def test_the_readmes_plugin_is_the_tested_example():
    snippet = re.search(r"```python\n(.*?)```", read(README), re.S)[1]
    assert read(ROOT / "examples" / "zone" / "plugin.py").endswith(snippet)
