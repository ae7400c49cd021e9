"""The versions of Kubernetes whose scheduler the rules know."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple, Self

from kubesched import Node
from kubesched._internal import InputError
from kubesched_scheduler.cluster import ApiObject
from kubesched_scheduler.manifests.objects import Warn
from kubesched_scheduler.manifests.problems import quote

WRITTEN_VERSION = re.compile(
    r"v?1\.(?P<minor>\d{1,3})(?:\.(?P<patch>\d{1,4}))?(?:[-+][\w.+-]*)?", re.ASCII
)


class Version(NamedTuple):
    """A minor release of Kubernetes. It compares with a pair, as in `version >= (1, 36)`."""

    major: int
    minor: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `1.36`, or a server's or a kubelet's version, such as `v1.36.3-eks-4096722`."""
        if not (found := WRITTEN_VERSION.fullmatch(text)):
            raise InputError(
                f"{quote(text)} is not a version of Kubernetes; write it like {NEWEST}, or as"
                " `kubectl version` gives it for the server"
            )
        return cls(1, int(found["minor"]))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


OLDEST, NEWEST = Version(1, 34), Version(1, 37)
VERSIONS = tuple(Version(1, minor) for minor in range(OLDEST.minor, NEWEST.minor + 1))


def nearest_known(version: Version, warn: Warn) -> Version:
    """Return the version whose rules stand for this one, and warn if that is another version."""
    known = min(max(version, OLDEST), NEWEST)
    if known != version:
        warn(
            f"kubesched knows the scheduler of Kubernetes {OLDEST} to {NEWEST}, and not of"
            f" {version}, so it applies the rules of {known}"
        )
    return known


def version_of_nodes(nodes: Iterable[ApiObject]) -> Version | None:
    """Return the newest kubelet's version. No kubelet may be newer than its control plane."""
    versions = []
    for text in {Node(node.data).status.node_info.kubelet_version for node in nodes}:
        with suppress(InputError):  # Such as the "fake" of a simulated node.
            versions.append(Version.parse(text))
    return max(versions, default=None)


def chosen_version(given: Version | None, nodes: Iterable[ApiObject], warn: Warn) -> Version:
    """Return the version whose rules apply: the one given, or the nodes', or else the newest."""
    return nearest_known(given or version_of_nodes(nodes) or NEWEST, warn)
