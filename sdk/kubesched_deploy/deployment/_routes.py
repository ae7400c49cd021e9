"""What differs between a stock scheduler with a sidecar and the wasm host."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from kubesched._internal import InputError
from kubesched_deploy.configuration import (
    Config,
    Extender,
    WasmPlugin,
    add_extender,
    add_wasm_plugin,
    starting_point,
)
from kubesched_deploy.deployment import _containers
from kubesched_deploy.deployment._identity import Identity, Manifest
from kubesched_extender.needs import Needs
from kubesched_scheduler.manifests.objects import Warn

_SECRET = re.compile(
    r"(?P<name>[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?)(:(?P<key>[-.\w]{1,253}))?", re.ASCII
)


@dataclass(frozen=True)
class Route:
    identity: Identity
    config: Config
    plugin: Manifest
    scheduler: Manifest
    """Those two are containers."""
    needs: Needs | None = None
    """None for the wasm host."""
    volumes: tuple[Manifest, ...] = ()
    """Those that the pod has beside the usual ones."""


def by_serve(
    identity: Identity,
    needs: Needs,
    *,
    merge: str | None,
    extender: Extender,
    image: str,
    path: str,
    flags: list[str],
    secret: str | None,
    scheduler_image: str,
    warn: Warn,
) -> Route:
    config = _starting_point(identity, merge, warn)
    add_extender(config, extender, needs, warn)
    flags = [f"--scheduler-name={identity.scheduler_name}", *flags]
    if needs.plans:
        flags = [*flags, f"--lease={identity.namespace}/{identity.name}"]
    sidecar = _containers.sidecar(
        image, path, flags, with_config=needs.plans, with_secret=secret is not None
    )
    scheduler = _containers.scheduler(scheduler_image, "kube-scheduler", with_module=False)
    volumes = () if secret is None else (_secret_volume(secret),)
    return Route(identity, config, sidecar, scheduler, needs, volumes)


def _secret_volume(reference: str) -> Manifest:
    if not (found := _SECRET.fullmatch(reference)):
        raise InputError(
            f"--guest-config-secret: {reference!r} is not NAME or NAME:KEY, as in prices:config"
        )
    item = {"key": found["key"] or _containers.SECRET_FILE, "path": _containers.SECRET_FILE}
    return {"name": "secret", "secret": {"secretName": found["name"], "items": [item]}}


def by_wasm_host(
    identity: Identity,
    plugin: WasmPlugin,
    *,
    merge: str | None,
    image: str,
    path: str,
    scheduler_image: str,
    program: str,
    warn: Warn,
) -> Route:
    config = _starting_point(identity, merge, warn)
    add_wasm_plugin(config, replace(plugin, url=f"file://{_containers.MODULE}"), None, warn)
    scheduler = _containers.scheduler(scheduler_image, program, with_module=True)
    return Route(identity, config, _containers.module_copier(image, path), scheduler)


def path_in_image(plugin: Path) -> str:
    """Where it is in an image that has the folder of its Dockerfile, or its own, as /plugin."""
    if not plugin.exists():
        return plugin.as_posix()  # Such as pkg.module:Class, and the image starts in /plugin.
    plugin = plugin.resolve()
    own = plugin if plugin.is_dir() else plugin.parent
    projects = (each for each in (own, *own.parents) if (each / "pyproject.toml").is_file())
    project = next(projects, own)
    context = project if (project / "Dockerfile").is_file() else own
    return Path(_containers.PLUGIN_FOLDER, plugin.relative_to(context)).as_posix()


def _starting_point(identity: Identity, file: str | None, warn: Warn) -> Config:
    """The file's settings, under this scheduler's own name, lease and credentials."""
    config = starting_point(file, None, warn)
    profiles = config.pop("profiles")
    named = [each for each in profiles if each["schedulerName"] == identity.scheduler_name]
    if not named and profiles[1:]:
        raise InputError(
            f"{file}: has several profiles, and none is {identity.scheduler_name}; keep one, or"
            " pass its name as --scheduler-name"
        )
    config.get("clientConnection", {}).pop("kubeconfig", None)
    config.setdefault("enableProfiling", False)
    lease = {"resourceName": identity.name, "resourceNamespace": identity.namespace}
    config["leaderElection"] = config.get("leaderElection", {}) | {"leaderElect": True, **lease}
    profile = (named or profiles)[0] | {"schedulerName": identity.scheduler_name}
    return config | {"profiles": [profile]}
