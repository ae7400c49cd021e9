"""Every set of interfaces loads, and the scheduler reaches each of its hooks."""

import json
from collections import defaultdict
from itertools import combinations

import pytest

from kubesched import Code
from kubesched._runtime.hooks import HOOKS, exports_for, host_accepts, implemented
from support import guests, naive, stage
from support.wazero import GoHostError

pytestmark = pytest.mark.go

MAIN = ("filter", "score", "reserve", "permit", "bind")
INTERFACES = tuple(dict.fromkeys(hook.interface for hook in HOOKS.values()))


def subsets(items):
    return [chosen for size in range(1, len(items) + 1) for chosen in combinations(items, size)]


@pytest.fixture(scope="module")
def by_exports():
    """Each set of interfaces as its names and own hooks, smallest first, by what it exports."""
    found = defaultdict(list)
    for bases in subsets(INTERFACES):
        # Keeping the classes would slow down every later `issubclass`.
        plugin = type("Plugin", bases, {})
        own = implemented(plugin)
        if "score" in own or "normalizescore" not in own:  # The build refuses the others.
            found[exports_for(plugin)].append(([base.__name__ for base in bases], own))
    return found


def loads(load_bytes, exports):
    try:
        load_bytes(naive.exporting(*exports)).close()
    except GoHostError:
        return False
    return True


def test_the_host_accepts_23_sets_of_main_hooks_and_the_sdk_knows_which(load_bytes):
    accepted = [chosen for chosen in subsets(MAIN) if loads(load_bytes, chosen)]
    assert len(accepted) == 23
    assert accepted == [chosen for chosen in subsets(MAIN) if host_accepts(chosen)]


def test_a_pre_hook_needs_its_main_hook(load_bytes):
    assert "prescore" not in load_bytes(naive.exporting("filter", "prescore")).hooks


def test_every_set_of_interfaces_loads_with_each_export_reachable(load_bytes, by_exports):
    for exports in by_exports:
        plugin = load_bytes(naive.exporting(*exports))
        assert plugin.hooks == set(exports)
        plugin.close()


def test_own_hooks_run_and_padding_changes_nothing(go, by_exports):
    neutral = {"postfilter": {Code.UNSCHEDULABLE}, "bind": {Code.SKIP}}
    # For each set of exports, the plugin with the most padding and the one with the least.
    chosen = [(exports, *sets[end]) for exports, sets in by_exports.items() for end in (0, -1)]
    for exports, names, own in chosen:
        shared = guests.shared("hazards:Subset", "core", exports)
        plugin = go.load(shared.path, shared.config(json.dumps(names)), exports=exports)
        arguments = {"pod": stage.pod("web"), "node": "n1", "nodes": ["n1"]}
        results = plugin.calls({"hook": hook, **arguments} for hook in exports)
        plugin.close()
        assert {line["message"] for result in results for line in result.logs} == own, names
        for hook, result in zip(exports, results, strict=True):
            # Skip at a pre-hook switches off the main hook, and what runs along with it.
            follows = {"prefilter": {"filter", "addpod"}, "prescore": {"score"}}.get(hook)
            allowed = {Code.SUCCESS, Code.SKIP} if follows and not follows & own else {Code.SUCCESS}
            assert hook in own or result.code in neutral.get(hook, allowed), (names, hook)
            assert not result.trap + result.panic, (names, hook)
