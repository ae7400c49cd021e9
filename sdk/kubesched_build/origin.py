"""Where this kubesched came from, so that a new project or an extra installs the same one.

kubesched is not on PyPI, so a requirement by name alone could install a stranger's package.
Installers record the source: https://packaging.python.org/specifications/direct-url/
"""

import json
import re
import shlex
from importlib.metadata import distribution
from importlib.util import find_spec
from urllib.parse import quote

PLACEHOLDER = "file:///path/to/kubesched"
"""Stands for the URL when no installer has recorded one."""
_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/@$]*:[^/@$]*@")
_EXTRAS = {"plots": ("matplotlib",), "serve": ("aiohttp", "prometheus_client", "yarl")}


def lack_of(extra: str) -> str | None:
    """Return which modules of an extra are missing, and the command that installs them."""
    if not (missing := [name for name in _EXTRAS[extra] if find_spec(name) is None]):
        return None
    requirement = f"kubesched[{extra}] @ {own_url() or PLACEHOLDER}"
    command = f"{'uv pip' if installed_by_uv() else 'pip'} install {shlex.quote(requirement)}"
    return f"needs {', '.join(missing)}; to install, run: {command}"


def installed_by_uv() -> bool:
    return (distribution("kubesched").read_text("INSTALLER") or "").strip() == "uv"


def own_url() -> str | None:
    return url_of(distribution("kubesched").read_text("direct_url.json"))


def url_of(record: str | None) -> str | None:
    """Return what follows `name @` in a requirement, given a `direct_url.json`."""
    try:
        origin = json.loads(record or "")
        url = _USER_AND_PASSWORD.sub("", origin["url"])
        fragment = []
        if vcs := origin.get("vcs_info"):
            # pip 23 takes a URL without a host only if its scheme is file alone.
            url = re.sub("^file:///", "file://localhost/", url)
            url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
        # A local wheel may be built again, but a download must not change.
        elif not url.startswith("file:"):
            hashes = origin.get("archive_info", {}).get("hashes", {})
            fragment += [f"sha256={hashes['sha256']}"] if "sha256" in hashes else []
        if "subdirectory" in origin:
            fragment.append(f"subdirectory={origin['subdirectory']}")
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    # A space would end the URL. `${NAME}` is pip's way to take a password from the environment.
    return quote(f"{url}#{'&'.join(fragment)}" if fragment else url, safe="%/:@+#&=?[]${}")
