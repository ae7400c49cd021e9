"""Each of upstream's guests and variants, beside the Python plugin that behaves like it."""

from typing import NamedTuple

from support.conformance import scenarios


class Pair(NamedTuple):
    file: str
    """The reference, as a path in upstream's checkout."""
    twin: str
    """A class in tests/plugins, or the name of an example."""
    variant: str = ""
    """The reference's first argument."""
    config: str = ""
    hook: str = ""
    """The one export to compare, for a WAT guest that answers with its globals."""

    @property
    def guest(self):
        return "constants" if self.hook else self.file.split("/")[-2]

    @property
    def name(self):
        return " ".join(filter(None, (self.guest, self.hook, self.variant or self.config)))

    @property
    def scenarios(self):
        return {"numbers": scenarios.constants(self.hook)} if self.hook else scenarios.shared()


def _variants(guest, default, **twins):
    file = f"guest/testdata/{guest}/main.wasm"
    return [Pair(file, f"twins:{twin}", name) for name, twin in {"": default, **twins}.items()]


def _configurations(example, twin):
    configs = ("", '{"reverse": true}', '{"reverse": 1}', '{"revers": true}', "null")
    return [Pair(f"examples/{example}/main.wasm", twin, config=config) for config in configs]


def _constants(file, *hooks):
    path = f"scheduler/test/testdata/test/{file}_from_global.wasm"
    return [Pair(path, "twins:Constants", hook=hook) for hook in hooks or [file]]


_NAMED_AFTER_A_HOOK = "prefilter filter postfilter prescore score reserve permit prebind bind"

PAIRS = [
    *_variants("bind", "ReadsInBinding", preBind="PreBind", bind="Bind", postBind="PostBind"),
    *_variants("cyclestate", "State"),
    *(Pair("guest/testdata/cyclestate/main.wasm", "twins:State", n, config=n) for n in "012"),
    *_variants(
        "filter",
        "ReadsInFiltering",
        preFilter="PreFilter",
        filter="Filter",
        postFilter="PostFilter",
        preFilterExtensions="Extensions",
    ),
    *_variants(
        "handle",
        "ReadsInFilter",
        rejectWaitingPod="RejectWaitingPod",
        getWaitingPod="GetWaitingPod",
    ),
    *_variants("permit", "Permit"),
    *_variants("reserve", "Reserve"),
    *_variants(
        "score", "ReadsInScoring", preScore="PreScore", score="Score", scoreExtensions="Normalize"
    ),
    *_configurations("nodenumber", "nodenumber"),
    *_configurations("advanced", "twins:Advanced"),
    Pair("examples/imagelocality/main.wasm", "imagelocality"),
    *(pair for hook in _NAMED_AFTER_A_HOOK.split() for pair in _constants(hook)),
    *_constants("prefilterextensions", "addpod", "removepod"),
    *_constants("scoreextensions", "normalizescore"),
]
BY_NAME = {pair.name: pair for pair in PAIRS}
