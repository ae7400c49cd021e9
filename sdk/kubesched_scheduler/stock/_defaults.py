"""What each version's scheduler does when it has no configuration file."""

from functools import cache

from kubesched_scheduler.stock._rule import Facts
from kubesched_scheduler.stock._settings import Settings
from kubesched_scheduler.stock._version import NEWEST, Version
from kubesched_scheduler.stock.rules import RULES, in_order

NODE_LOCAL = frozenset(rule.__name__ for rule in RULES if rule.node_local)
"""The rules whose refusal of a node lasts until that node, or a pod on it, changes."""


def facts_of(version: Version) -> dict[str, Facts]:
    """Return the rules that this version has, by name, in the order of its default profile."""
    found = {rule.__name__: rule.facts(version) for rule in in_order(version)}
    return {name: facts for name, facts in found.items() if facts}


@cache
def defaults(version: Version) -> Settings:
    enabled = {name: facts for name, facts in facts_of(version).items() if facts.enabled}

    def at(point: str) -> tuple[str, ...]:
        return tuple(name for name, facts in enabled.items() if point in facts.points)

    scores = tuple((name, enabled[name].weight) for name in at("score"))
    return Settings(version, at("preFilter"), at("filter"), scores)


DEFAULT = defaults(NEWEST)
