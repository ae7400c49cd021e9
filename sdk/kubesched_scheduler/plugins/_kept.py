"""The verdicts and scores that a plugin has given, kept for later pods with the same key."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from kubesched._internal import NODES, PODS, Watch
from kubesched_host.records import Verdict
from kubesched_scheduler.cluster import Store

_MOST_KEYS = 32


class Results(NamedTuple):
    """Each dict is by the version of a node."""

    verdicts: dict[bytes, Verdict]
    scores: dict[bytes, int]


class Kept:
    def __init__(self, watches: Iterable[Watch]) -> None:
        self.key: bytes | None = None
        """A digest of what the guest's current cycle gave to `handle.reuse_results`."""
        self.unfiltered: set[str] = set()
        """The nodes that this cycle passed by a kept verdict, with no call of `filter`."""
        self.refreshes = 0
        self.reads_images = False
        self._others = [each for each in watches if each not in (NODES, PODS)]
        self._results: Callable[..., Results] = lru_cache(_MOST_KEYS)(lambda *_: Results({}, {}))

    def results(self, key: bytes, cluster: Store) -> Results:
        """Return the results of pods with this key, for the caller to read and add to.

        They start empty again after a `refresh`, or a change to a watched object that is not a pod
        or a node. Image states count other nodes, so for a plugin that reads them, a change to any
        node does that too.
        """
        kinds = [*self._others, NODES] if self.reads_images else self._others
        versions = (cluster.kind_version(each.api_version, each.kind) for each in kinds)
        results = self._results(key, self.refreshes, *versions)
        for kept in results:
            if len(kept) > 2 * len(cluster.nodes):
                kept.clear()  # Most are of versions that will not come again.
        return results
