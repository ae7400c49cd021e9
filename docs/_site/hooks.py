"""MkDocs hooks that let one set of pages work both in the repository and on the site.

A page may link to any file or folder of the repository by its relative path. Whatever is linked
outside docs/ becomes a page under `repository/`, and the link is pointed there. A link to a missing
file is left alone, so that the strict build reports it.

A reference page keeps its mkdocstrings directive in an HTML comment, which hides the directive from
readers of the repository. The comment is opened here.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"

_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")
_DIRECTIVE = re.compile(r"^<!--\n(:::.*?)^-->$", re.MULTILINE | re.DOTALL)
_IMAGES = {".png", ".svg"}
_LISTED = {".csv", ".go", ".json", ".md", ".py", ".toml", ".yaml", *_IMAGES}

_origins: dict[str, Path] = {}
"""The folder from which each generated page's links start, by the page's path on the site."""


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add a page for each file or folder outside docs/ that a link leads to."""
    pending = [
        (DOCS / x.src_uri).parent / link
        for x in files.documentation_pages()
        for link in _LINK.findall(x.content_string)
    ]
    while pending:
        path = pending.pop().resolve()
        address = _address(path)
        if address is None or files.get_file_from_path(address):
            continue
        if path.suffix in _IMAGES:
            files.append(File.generated(config, address, abs_src_path=str(path)))
            continue
        text = _page(path)
        files.append(File.generated(config, address, content=text))
        _origins[address] = folder = path if path.is_dir() else path.parent
        if path.is_dir() or path.suffix == ".md":
            pending += [folder / link for link in _LINK.findall(text)]
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Point a page's links at their targets on the site, and open its directives."""
    here = page.file.src_uri
    folder = _origins.get(here, (DOCS / here).parent)

    def relink(link: re.Match[str]) -> str:
        address = _address((folder / link[0]).resolve())
        return posixpath.relpath(address, posixpath.dirname(here) or ".") if address else link[0]

    return _DIRECTIVE.sub(r"\1", _LINK.sub(relink, markdown))


def _address(path: Path) -> str | None:
    """Return where a path of the repository is on the site, or `None` if it does not exist."""
    if not (path.exists() and path.is_relative_to(ROOT)):
        return None
    if path.is_file() and path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    name = posixpath.join("repository", *path.relative_to(ROOT).parts).replace("/.", "/dot-")
    if path.is_dir():
        return f"{name}/files.md"
    return name if path.suffix in {".md", *_IMAGES} else f"{name}.md"


def _page(path: Path) -> str:
    """Return the Markdown that shows a folder's listing, a document or a source file."""
    title = f"# `{path.relative_to(ROOT).as_posix()}`\n\n"
    if path.is_dir():
        names = [
            each.name
            for each in sorted(path.iterdir())
            if not each.name.startswith((".", "__pycache__"))
            and (each.is_dir() or each.suffix in _LISTED)
        ]
        return title + "".join(f"- [`{name}`]({name})\n" for name in names)
    text = path.read_text(encoding="utf-8")
    return text if path.suffix == ".md" else f"{title}``````{path.suffix[1:]}\n{text}\n``````\n"
