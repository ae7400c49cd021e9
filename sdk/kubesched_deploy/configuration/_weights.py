"""Makes room for scores from 0 to 100.

The scheduler expects 0 to 10 of an extender, checks no range, and multiplies by ten. With every
other weight times ten as well, each total is exactly ten times what a plugin inside would give.
"""

from kubesched._internal import InputError
from kubesched_deploy.configuration._document import Config, enabled, listed
from kubesched_scheduler.profiles import DEFAULT_WEIGHTS, IN_TREE

SCALE = 10
_LARGEST = 2**31 - 1


def scale_weights(config: Config, own_verb: str) -> None:
    """Multiply every score weight by ten, unless our own extender shows that this was done."""
    scorers = [each for each in config.get("extenders", ()) if each.get("prioritizeVerb")]
    entries = [entry for profile in config["profiles"] for entry in _scoring(profile)]
    unscaled = [entry for entry in entries if _weight(entry) % SCALE]
    # A stored configuration may have every weight scaled but that of DynamicResources.
    done_before = any(each["prioritizeVerb"] == own_verb for each in scorers) and all(
        entry.get("name") == "DynamicResources" for entry in unscaled
    )
    for entry in unscaled if done_before else (*entries, *scorers):
        if _weight(entry) * SCALE > _LARGEST:
            raise InputError(f"the weight {_weight(entry)} cannot be made ten times as large")
        entry["weight"] = _weight(entry) * SCALE


def _scoring(profile: Config) -> list[Config]:
    """Return the entries that may carry a weight, having written out the default ones."""
    disabled = {entry.get("name") for entry in listed(profile, "multiPoint", "disabled")}
    entries = enabled(profile, "multiPoint")
    settled = disabled | {entry.get("name") for entry in entries}
    if "*" not in disabled:
        entries += [
            {"name": name, "weight": weight}
            for name, weight in DEFAULT_WEIGHTS.items()
            if name not in settled and _may_score(name)
        ]
    return [
        entry
        for entry in (*entries, *listed(profile, "score"))
        if _may_score(entry.get("name", ""))
    ]


def _may_score(name: str) -> bool:
    return not {"score", "placementScore"}.isdisjoint(IN_TREE.get(name, ("score",)))


def _weight(entry: Config) -> int:
    return int(entry.get("weight") or 1)
