"""The guest that runs the SDK's unit tests in wasm, where the C extension replaces its twins."""

import importlib
import pkgutil

import scanner_twins

from kubesched import FilterPlugin, ScorePlugin, Status

TESTS = {
    f"{found.name}.{name}": test
    for found in pkgutil.iter_modules(importlib.import_module(__package__).__path__)
    if found.name.startswith("test_")
    for name, test in vars(importlib.import_module(f"{__package__}.{found.name}")).items()
    if name.startswith("test_")
}


class Plugin(FilterPlugin, ScorePlugin):
    def filter(self, state, pod, node_info):
        """Run the test that the node's name names."""
        TESTS[node_info.name]()

    def score(self, state, pod, node_info):
        """Read the pod's bytes with both scanners, and count the fields that could be read."""
        fast, twin = scanner_twins.read_with_both(pod._data)
        if fast != twin:
            return Status.error(
                str([pair for pair in zip(fast, twin, strict=True) if pair[0] != pair[1]])
            )
        return sum(value != "corrupt" for value in fast)
