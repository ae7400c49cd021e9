"""Which files `docker build` sends: https://docs.docker.com/build/concepts/context/#syntax"""

import re

_WILDCARDS = {r"\*\*/": "(.*/)?", r"\*": "[^/]*"}


def context(folder):
    """A pattern also matches all that is inside a folder, and the last one to match decides."""
    rules = []
    for line in (folder / ".dockerignore").read_text("utf-8").splitlines():
        if line and not line.startswith("#"):
            pattern = re.escape(line.removeprefix("!"))
            pattern = re.sub(r"\\\*\\\*/|\\\*", lambda found: _WILDCARDS[found[0]], pattern)
            rules.insert(0, (re.compile(f"{pattern}(/.*)?"), line.startswith("!")))
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {n for n in names if next((keep for rule, keep in rules if rule.fullmatch(n)), True)}
