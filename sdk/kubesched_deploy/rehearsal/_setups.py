"""A scheduler and its configuration, with or without a served plugin."""

import copy
from dataclasses import dataclass, replace
from pathlib import Path

from kubesched_deploy.configuration import Config, Extender, add_extender
from kubesched_extender.needs import Needs, Source
from kubesched_scheduler.manifests.objects import Warn

STOCK = "kube-scheduler"


@dataclass(frozen=True)
class Setup:
    config: Config
    program: str = STOCK
    serve: tuple[str, ...] = ()
    """The arguments of `kubesched serve`, if the configuration's one extender is ours."""
    guest_config: str = ""
    watches: tuple[Source, ...] = ()
    plans: bool = False
    """Whether the plugin orders the queue, has groups or preempts."""


def without_extenders(config: Config, warn: Warn) -> Config:
    """They belong to the real cluster, in which one may even bind pods."""
    if config.get("extenders"):
        warn("the configuration's extenders are not called")
    return {key: value for key, value in config.items() if key != "extenders"}


def served(
    base: Config, plugin: Path, guest_config: str, weight: int, needs: Needs, warn: Warn
) -> tuple[Setup, Setup]:
    """Return the baseline, and the setup with the plugin."""
    config = copy.deepcopy(base)
    for other in config.get("extenders", ()):
        other.pop("bindVerb", None)
    add_extender(config, Extender("http://127.0.0.1", weight), needs, warn)
    config["extenders"] = config["extenders"][-1:]
    baseline = copy.deepcopy(without_extenders(base, warn))
    # A planner has every node tried. What that alone changes is not the plugin's doing.
    for place in (baseline, *baseline["profiles"]) if needs.plans else ():
        place["percentageOfNodesToScore"] = 100
    setup = Setup(baseline, watches=needs.watches)
    own = replace(setup, config=config, guest_config=guest_config, plans=needs.plans)
    return setup, replace(own, serve=("--", str(plugin)))
