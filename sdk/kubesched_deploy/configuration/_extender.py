"""`kubesched serve` as an extender of the stock scheduler."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from kubesched._internal import InputError, PluginError
from kubesched_deploy.configuration._document import Config
from kubesched_deploy.configuration._weights import scale_weights
from kubesched_deploy.names import is_extended_resource
from kubesched_extender.needs import Needs
from kubesched_host.guests import Guest
from kubesched_scheduler.manifests.objects import Warn

_MARGIN = 10
"""Seconds of a `/bind` that are not spent waiting at Permit."""
_PERMIT_WAIT, _GROUP_WAIT = 60, 720
"""A member waits at `/bind` for the others, whose devices may take 600 seconds to be attached."""


@dataclass(frozen=True)
class Extender:
    url: str
    weight: int
    permit_timeout: float | None = None
    tls: Mapping[str, str | bool] = field(default_factory=dict)
    """The scheduler's `tlsConfig`."""
    resources: Mapping[str, bool] = field(default_factory=dict)
    """Its `managedResources`, and whether the scheduler leaves the counting of each to it."""
    ignorable: bool = False

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not self.url.isprintable() or set(self.url) & set(" ?#"):
            raise InputError(f"--extender: {self.url!r} is not a URL such as http://127.0.0.1:8888")
        for name in self.resources:
            if not is_extended_resource(name):
                raise InputError(f"{name!r} is not an extended resource, such as example.com/gpu")

    @property
    def secure(self) -> bool:
        return urlsplit(self.url).scheme == "https"


def needs_of(guest: Guest, warn: Warn) -> Needs:
    needs = Needs.of(guest)
    if not needs.verbs:
        raise PluginError(
            f'plugin "{guest.name}" has no hook that an extender can run; use the wasm host'
        )
    if needs.uncarried:
        warn(f"an extender cannot run these hooks: {', '.join(needs.uncarried)}")
    return needs


def add_extender(config: Config, extender: Extender, needs: Needs, warn: Warn) -> None:
    """Add the server, with only what its plugin needs."""
    if extender.ignorable and not needs.may_be_ignorable:
        raise InputError(
            "--ignorable is not safe for this plugin, which takes part in binding: the scheduler"
            " would itself bind the pods that the plugin holds or refuses"
        )
    entry: Config = dict(needs.verbs)
    if verb := entry.get("prioritizeVerb"):
        scale_weights(config, verb)
        entry["weight"] = extender.weight
    entry["nodeCacheCapable"] = True
    if needs.binds:
        usual = _GROUP_WAIT if needs.groups else _PERMIT_WAIT
        stated = usual if extender.permit_timeout is None else extender.permit_timeout
        wait = math.ceil(stated) if needs.waits else 0
        entry["httpTimeout"] = f"{wait + _MARGIN}s"
    _add(config, extender, entry)
    if needs.plans:
        _try_every_node(config, warn)


def _add(config: Config, extender: Extender, fields: Config) -> None:
    url = extender.url.rstrip("/")
    entry: Config = {"urlPrefix": url, **fields}
    if extender.ignorable:
        entry["ignorable"] = True
    if extender.resources:
        entry["managedResources"] = [
            {"name": name} | ({"ignoredByScheduler": True} if ignored else {})
            for name, ignored in extender.resources.items()
        ]
    # With enableHTTPS and no authority, the scheduler silently stops verifying certificates.
    if extender.tls.keys() & {"caFile", "insecure"}:
        entry["enableHTTPS"] = True
    if extender.tls:
        entry["tlsConfig"] = dict(extender.tls)

    others = [e for e in config.pop("extenders", ()) if e.get("urlPrefix", "").rstrip("/") != url]
    for other in others:
        _check_beside(other, entry)
    # Last: the server holds a node for each pod that it passes, which a later one could refuse.
    config["extenders"] = [*others, entry]


def _check_beside(other: Config, entry: Config) -> None:
    url = other.get("urlPrefix")
    if other.get("bindVerb") and "bindVerb" in entry:
        raise InputError(
            f"the extender at {url} binds pods, as this plugin must, and only one may; give the"
            " plugin a scheduler of its own"
        )
    taken = {resource.get("name") for resource in other.get("managedResources", ())}
    for resource in entry.get("managedResources", ()):
        if resource["name"] in taken:
            raise InputError(f"the extender at {url} manages {resource['name']}, and only one may")


def _try_every_node(config: Config, warn: Warn) -> None:
    """Turn off the scheduler's sampling of nodes, which comes before it asks an extender."""
    key = "percentageOfNodesToScore"
    for place in (config, *config["profiles"]):
        if (given := place.pop(key, 100)) not in (0, 100):
            warn(f"{key} was {given}, and is now 100: the plugin's planner may choose any node")
    config[key] = 100
