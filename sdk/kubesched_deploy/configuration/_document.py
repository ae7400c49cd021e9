"""What the two routes' configurations share: profiles, lists of plugins, and the lease."""

from typing import Any

from kubesched_deploy.names import own_name
from kubesched_scheduler.manifests.objects import Warn
from kubesched_scheduler.manifests.problems import describe
from kubesched_scheduler.profiles import API_VERSION, DEFAULT_SCHEDULER, KIND, read_configuration

Config = dict[str, Any]

_LOCK = "leases"


def starting_point(file: str | None, scheduler_name: str | None, warn: Warn) -> Config:
    """Return the file's configuration, or a new one, with a profile of that name in it."""
    config: Config = {"apiVersion": API_VERSION, "kind": KIND}
    if file:
        config = _without_nulls(read_configuration(file, warn).value)
    election = config.get("leaderElection", {})
    if election.get("resourceLock") not in (None, "", _LOCK):
        warn(
            f"{file}: leaderElection.resourceLock was {describe(election['resourceLock'])}, and is"
            f' now "{_LOCK}": kube-scheduler does not start with any other lock'
        )
        election["resourceLock"] = _LOCK
    profiles = config.pop("profiles", [])
    for profile in profiles:
        profile.setdefault("schedulerName", DEFAULT_SCHEDULER)
    if not profiles or (scheduler_name and scheduler_name not in names_of(profiles)):
        profiles.append({"schedulerName": scheduler_name or DEFAULT_SCHEDULER})
    if scheduler_name and DEFAULT_SCHEDULER not in names_of(profiles):
        # Beside the default scheduler, it would wait for that one's lease for ever.
        config.setdefault("leaderElection", {}).setdefault("resourceName", own_name(scheduler_name))
    return config | {"profiles": profiles}


def names_of(profiles: list[Config]) -> list[str]:
    return [profile["schedulerName"] for profile in profiles]


def listed(profile: Config, point: str, which: str = "enabled") -> list[Config]:
    found: list[Config] = profile.get("plugins", {}).get(point, {}).get(which, [])
    return found


def enabled(profile: Config, point: str) -> list[Config]:
    """Return the list to add to, which is made if need be."""
    profile.setdefault("plugins", {}).setdefault(point, {}).setdefault("enabled", [])
    return listed(profile, point)


def _without_nulls(value: Any) -> Any:
    """Go reads a null as an absent field. The copy also undoes the sharing of YAML's aliases."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
