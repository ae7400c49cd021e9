"""What the speed benchmark compares, and each target."""

from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[1]
GUEST = ROOT / "benchmarks" / "guest"
NODENUMBER = ROOT / "examples" / "nodenumber"
IMAGELOCALITY = ROOT / "examples" / "imagelocality"

NODES, MANY_NODES = 500, 5000
MOST_GROWTH = 1.2
"""The cost per node with MANY_NODES, over that with NODES."""
MOST_MEMORY = 64 * 10**6
MEMORY_CYCLES = 100


@dataclass(frozen=True)
class Peer:
    """One of upstream's TinyGo guests."""

    folder: str
    variant: str = ""


@dataclass(frozen=True)
class Row:
    name: str
    plugin: Path
    config: str
    floor: dict[str, tuple[str, ...]]
    """The hooks of one cycle, and the host calls that each makes."""
    peer: Peer | None = None
    least_speedup: float | None = None
    most_over_floor: float | None = None
    nodes: int = NODES
    compare: bool = field(default=True, kw_only=True)
    """Whether the peer does the same job, and so gives the same answers."""


_FILTER = Peer("guest/testdata/filter", "filter")
_NODENUMBER = {"prefilter": (), "prescore": ("pod", "log", "event"), "score": ("log", "name")}

READ_NODE = Row(
    "Filter that reads the node",
    GUEST,
    "SameName",
    {"prefilter": ("pod",), "filter": ("name", "node", "reason")},
    _FILTER,
    least_speedup=15,
)
WALK = Row(
    "Filter that walks taints, labels and resources",
    GUEST,
    "Walk",
    {"prefilter": (), "filter": ("name", "node")},
    _FILTER,
    least_speedup=5,
    compare=False,
)
IMAGES = Row(
    "ImageLocality",
    IMAGELOCALITY,
    "",
    {"prefilter": (), "prescore": ("pod", "nodes"), "score": ("name", "images")},
    most_over_floor=5,
)
ROWS = (
    READ_NODE,
    WALK,
    Row("NodeNumber", NODENUMBER, "", _NODENUMBER, Peer("examples/nodenumber"), least_speedup=2),
    Row(
        "NodeNumber, against the tuned one", NODENUMBER, "", _NODENUMBER, Peer("examples/advanced")
    ),
    IMAGES,
    # This peer fails unless PreScore runs too.
    Row(
        "One pod and one node: PreFilter, Filter, Score",
        GUEST,
        "PassState",
        {"prefilter": ("pod",), "filter": (), "prescore": (), "score": ()},
        Peer("guest/testdata/cyclestate"),
        least_speedup=3,
        nodes=1,
    ),
    Row(
        "One pod and one node: a filter that reads both",
        GUEST,
        "SameName",
        {"prefilter": (), "filter": ("pod", "name", "node")},
        _FILTER,
        least_speedup=3,
        nodes=1,
    ),
)

MATRIX = {
    **dict.fromkeys(["prefilter", "filter", "postfilter"], Peer("guest/testdata/filter")),
    **dict.fromkeys(["prescore", "score"], Peer("guest/testdata/score")),
    "reserve": Peer("guest/testdata/reserve"),
    "permit": None,
    "bind": None,
}
"""Each hook, and the test guest of upstream's that reads its parameters, if there is one."""
EMPTY_PEER = Peer("examples/nodenumber")
"""It exports every hook, and leaves all but prescore and score empty."""
