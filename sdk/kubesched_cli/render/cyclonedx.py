"""A built plugin's bill of materials: https://cyclonedx.org/docs/1.6/json/"""

from collections.abc import Mapping
from urllib.parse import quote

from kubesched_build.metadata import Contents

_PURLS = {"python": "pkg:generic/cpython", "kubesched": "pkg:generic/kubesched"}
"""These are not from PyPI, where the name would be someone else's."""


def bom(
    name: str, sha256: str, contents: Contents, runtime: Mapping[str, str]
) -> dict[str, object]:
    """`runtime` has the versions of what every build bundles."""
    packages = {**runtime, **contents.dependencies}
    plugin = {
        "type": "application",
        "name": name,
        **({"version": contents.version} if contents.version else {}),
        "hashes": [{"alg": "SHA-256", "content": sha256}],
        "properties": [{"name": "kubesched:sourceDigest", "value": contents.digest}],
    }
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"component": plugin},
        "components": [_library(*each) for each in packages.items()],
    }


def _library(name: str, version: str) -> dict[str, str]:
    library = {"type": "library", "name": name}
    purl = f"{_PURLS.get(name, f'pkg:pypi/{quote(name)}')}@{quote(version)}"
    return library | ({"version": version, "purl": purl} if version else {})
