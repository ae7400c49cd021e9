"""What the speed benchmark compares, with each target and each limit.

A target is what we aim for, and is only reported. A limit fails `--check`: it is the usual ratio
plus a margin for a noisy machine, and needs none of upstream's files.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import objects

ROOT = Path(__file__).parents[1]
GUEST = ROOT / "benchmarks" / "guest"
EXAMPLES = ROOT / "examples"
NODENUMBER = EXAMPLES / "nodenumber"

NODES, MANY_NODES = 500, 5000
GROWTH_LIMIT = 1.5
"""Of the ratio to the floor with MANY_NODES, over that with NODES."""
MEGABYTES_LIMIT = 64
MEMORY_CYCLES = 12


@dataclass(frozen=True)
class Peer:
    """One of upstream's TinyGo guests."""

    folder: str
    variant: str = ""
    same_job: bool = True
    """Whether it must give the same answers."""
    target: float | None = None
    """The least speed-up."""


@dataclass(frozen=True)
class Row:
    name: str
    plugin: Path
    config: str
    floor: dict[str, tuple[str, ...]]
    """The hooks of one cycle, and the host calls that each makes."""
    limit: float
    target: float | None = None
    """Like `limit`, the most time over the floor's."""
    peer: Peer | None = None
    nodes: int = NODES
    pod: Callable[[], objects.Manifest] = objects.real_pod
    keeps: bool = False
    """Whether the plugin saves some of the floor's calls."""


_FILTER = "guest/testdata/filter"
_NODENUMBER = {"prefilter": (), "prescore": ("pod", "log", "event"), "score": ("log", "name")}
_NORMALIZING = {
    "prefilter": ("pod",),
    "filter": ("name", "node"),
    "prescore": ("feasible",),
    "score": ("name",),
}

READ_NODE = Row(
    "Filter that reads the node",
    GUEST,
    "SameName",
    {"prefilter": ("pod",), "filter": ("name", "node", "reason")},
    limit=1.9,
    peer=Peer(_FILTER, "filter"),
)
WALK = Row(
    "Filter that walks taints, labels and resources",
    GUEST,
    "Walk",
    {"prefilter": (), "filter": ("name", "node")},
    limit=2.8,
    target=2,
    peer=Peer(_FILTER, "filter", same_job=False, target=5),
)
IMAGES = Row(
    "ImageLocality",
    EXAMPLES / "imagelocality",
    "",
    {"prefilter": (), "prescore": ("pod", "nodes"), "score": ("name", "images")},
    limit=4,
)
KEEPING = Row(
    "Filter with keep_nodes",
    GUEST / "suitable.py:Keeping",
    "",
    {"prefilter": ("pod",), "filter": ("name", "node"), "reserve": ()},
    limit=0.9,
    pod=objects.choosy_pod,
    keeps=True,
)
REUSING = replace(
    KEEPING,
    name="Filter with keep_nodes and reuse_results",
    plugin=GUEST / "suitable.py:Reusing",
    limit=0.5,
)
ROWS = (
    READ_NODE,
    WALK,
    KEEPING,
    REUSING,
    Row("NodeNumber", NODENUMBER, "", _NODENUMBER, 2.6, 2, Peer("examples/nodenumber", target=2)),
    Row(
        "NodeNumber, against the tuned one",
        NODENUMBER,
        "",
        _NODENUMBER,
        limit=2.6,
        peer=Peer("examples/advanced", target=1.2),
    ),
    IMAGES,
    Row(
        "TaintToleration",
        EXAMPLES / "taint_toleration",
        "",
        _NORMALIZING,
        limit=2.6,
        target=1.75,
        pod=objects.choosy_pod,
    ),
    Row(
        "NodeAffinity",
        EXAMPLES / "node_affinity",
        "",
        _NORMALIZING,
        limit=3,
        target=2,
        pod=objects.choosy_pod,
    ),
    Row(
        "Learned scorer",
        EXAMPLES / "learned_scorer",
        (EXAMPLES / "learned_scorer" / "config.json").read_text(encoding="utf-8"),
        {"prefilter": (), "prescore": ("pod",), "score": ("name", "node")},
        limit=6,  # The same file is 2.7 over the floor on an EPYC, and 4.6 on a Xeon.
        target=2,
    ),
    # This peer fails unless PreScore runs too.
    Row(
        "One pod and one node: PreFilter, Filter, Score",
        GUEST,
        "PassState",
        {"prefilter": ("pod",), "filter": (), "prescore": (), "score": ()},
        limit=5,
        peer=Peer("guest/testdata/cyclestate", target=3),
        nodes=1,
    ),
    Row(
        "One pod and one node: a filter that reads both",
        GUEST,
        "SameName",
        {"prefilter": (), "filter": ("pod", "name", "node")},
        limit=3,
        peer=Peer(_FILTER, "filter", target=3),
        nodes=1,
    ),
)

AT_SCALE = READ_NODE, WALK, KEEPING, IMAGES

EMPTY_LIMITS = {
    "prefilter": 26,
    "filter": 8,
    "postfilter": 80,
    "reserve": 26,
    "permit": 30,
    "bind": 32,
}
"""The most time over the floor's."""
EMPTY_PEER = Peer("examples/nodenumber")
"""It exports these hooks, and leaves them empty."""
EMPTY_TARGET = 1.5
"""The most time over TinyGo's."""
