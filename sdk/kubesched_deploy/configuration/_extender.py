"""`kubesched serve` as an extender of the stock scheduler."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from kubesched._errors import InputError
from kubesched_deploy.configuration._document import blank


@dataclass(frozen=True)
class Extender:
    url: str
    weight: int = 1
    tls: Mapping[str, str | bool] = field(default_factory=dict)
    """The scheduler's `tlsConfig`."""

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not self.url.isprintable() or set(self.url) & set(" ?#"):
            raise InputError(f"--extender: {self.url!r} is not a URL such as http://127.0.0.1:8888")

    @property
    def secure(self) -> bool:
        return urlsplit(self.url).scheme == "https"


def with_extender(extender: Extender, scheduler_name: str | None) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "urlPrefix": extender.url.rstrip("/"),
        "filterVerb": "filter",
        "prioritizeVerb": "prioritize",
        "weight": extender.weight,
        "nodeCacheCapable": False,
    }
    # With enableHTTPS and no authority, the scheduler silently stops verifying certificates.
    if extender.tls.keys() & {"caFile", "insecure"}:
        entry["enableHTTPS"] = True
    if extender.tls:
        entry["tlsConfig"] = dict(extender.tls)
    return blank(scheduler_name) | {"extenders": [entry]}
