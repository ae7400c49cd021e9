"""Reads a KubeSchedulerConfiguration into plain records that know their place in the file."""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple

from kubesched._internal import InputError
from kubesched_scheduler.manifests import Document, load_documents
from kubesched_scheduler.manifests.checking import Checker
from kubesched_scheduler.manifests.objects import Warn
from kubesched_scheduler.manifests.problems import FieldError, FieldPath, describe, quote
from kubesched_scheduler.profiles import _in_tree
from kubesched_scheduler.profiles._schema import API_VERSION, KIND, SCHEMA
from kubesched_scheduler.profiles._stock_args import READERS
from kubesched_scheduler.stock import Version

DEFAULT_SCHEDULER = "default-scheduler"


class Entry(NamedTuple):
    """A plugin in an `enabled` or `disabled` list."""

    name: str
    weight: int
    path: FieldPath


class WasmArgs(NamedTuple):
    path: FieldPath
    url: str = ""
    config: str = ""
    severity: int = 0
    args: tuple[str, ...] = ()


@dataclass(frozen=True)
class ProfileText:
    document: Document
    path: FieldPath
    version: Version
    scheduler_name: str
    plugins: dict[str, Any]
    wasm: dict[str, WasmArgs]
    """The `pluginConfig` entries that configure wasm plugins."""
    compiled: set[str]
    """The names that stand for out-of-tree Go plugins, if the profile enables them."""
    stock_args: dict[str, Any]
    """The fields of `stock.Settings` that come from `pluginConfig` and from the extenders."""

    def entries(self, point: str, which: str = "enabled") -> list[Entry]:
        entries = []
        for index, item in enumerate(self.plugins.get(point, {}).get(which, ())):
            path = (*self.path, "plugins", point, which, index)
            entries.append(Entry(_name(self.document, path, item), item.get("weight", 0), path))
        return entries


def read_configuration(path: str | os.PathLike[str], warn: Warn) -> Document:
    """Check the file's configuration, and return it as it was written."""
    document = _find(path)
    _checked(document, KIND, document.value, (), warn)
    return document


def read_profiles(
    path: str | os.PathLike[str], warn: Warn, version: Version, *, served: bool = False
) -> list[ProfileText]:
    """`served` says that a real scheduler runs this configuration, with its extenders."""
    document = _find(path)
    fields = _checked(document, KIND, document.value, (), warn)
    if fields.get("extenders") and not served:
        warn(str(document.error(("extenders",), "extenders are not called")))
    if fields.get("podMaxBackoffSeconds", 10) < fields.get("podInitialBackoffSeconds", 1):
        raise document.error(("podMaxBackoffSeconds",), "is less than podInitialBackoffSeconds")
    ignored = _ignored_by_extenders(document, fields.get("extenders", ()))
    items = fields.get("profiles") or [{}]
    profiles: dict[str, ProfileText] = {}
    for index, item in enumerate(items):
        at = ("profiles", index)
        name = item.get("schedulerName", DEFAULT_SCHEDULER if len(items) == 1 else "")
        if not name:
            raise document.error((*at, "schedulerName"), "missing: give each profile a name")
        if name in profiles:
            problem = f"duplicate profile with scheduler name {quote(name)}; rename one"
            raise document.error((*at, "schedulerName"), problem)
        configs = item.get("pluginConfig", ())
        wasm = _wasm_args(document, (*at, "pluginConfig"), configs, warn)
        named = _in_tree.SCHEDULER_PLUGINS | {config["name"] for config in configs}
        compiled = named - wasm.keys() - _in_tree.POINTS.keys()
        stock = _stock_args(document, (*at, "pluginConfig"), configs, warn, version)
        if ignored:  # The scheduler replaces NodeResourcesFit's own list, and does not add to it.
            stock["ignored_resources"] = ignored
        plugins = item.get("plugins", {})
        profiles[name] = ProfileText(document, at, version, name, plugins, wasm, compiled, stock)
    return list(profiles.values())


def _find(path: str | os.PathLike[str]) -> Document:
    documents = load_documents(path)
    kinds = [d.value.get("kind") if isinstance(d.value, dict) else None for d in documents]
    found = [document for document, kind in zip(documents, kinds, strict=True) if kind == KIND]
    if not found:
        fix = f"it must start with `apiVersion: {API_VERSION}` and `kind: {KIND}`"
        if "ConfigMap" in kinds:
            fix = "give the file that the ConfigMap holds"
        place = documents[0].where() if documents else os.fspath(path)
        raise InputError(f"{place}: no {KIND} here; {fix}")
    if len(found) > 1:
        raise found[1].error((), f"a second {KIND}; list all profiles in one")
    if (version := found[0].value.get("apiVersion")) != API_VERSION:
        raise found[0].error(("apiVersion",), f"expected {API_VERSION}, got {describe(version)}")
    return found[0]


def _checked(
    document: Document, message: str, value: object, path: FieldPath, warn: Warn
) -> dict[str, Any]:
    checker = Checker(SCHEMA)
    try:
        return checker.message(message, value, path)
    except FieldError as error:
        raise document.error(error.path, str(error)) from error
    finally:
        strict = " (kube-scheduler refuses it)" if message != "WasmArgs" else ""
        for field in checker.unknown:
            warn(f"{document.where(*field.path)}: {field}{strict}")


def _name(document: Document, path: FieldPath, item: dict[str, Any]) -> str:
    if not item.get("name"):
        raise document.error((*path, "name"), "missing: give the plugin's name")
    return str(item["name"])


def _ignored_by_extenders(document: Document, extenders: list[dict[str, Any]]) -> frozenset[str]:
    ignored = set()
    for index, extender in enumerate(extenders):
        fields = _checked(document, "Extender", extender, ("extenders", index), lambda _: None)
        managed = fields.get("managedResources", ())
        ignored |= {each.get("name", "") for each in managed if each.get("ignoredByScheduler")}
    return frozenset(ignored)


def _stock_args(
    document: Document, path: FieldPath, items: list[dict[str, Any]], warn: Warn, version: Version
) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for index, item in enumerate(items):
        if read := READERS.get(item["name"]):
            at = (*path, index, "args")
            args = _checked(document, f"{item['name']}Args", item.get("args", {}), at, warn)
            try:
                fields |= read(args, at, version)
            except FieldError as error:
                raise document.error(error.path, str(error)) from error
    return fields


def _wasm_args(
    document: Document, path: FieldPath, items: list[dict[str, Any]], warn: Warn
) -> dict[str, WasmArgs]:
    spelling = {key.lower(): key for key in SCHEMA["WasmArgs"]}
    seen = set()
    wasm = {}
    for index, item in enumerate(items):
        at = (*path, index)
        name = _name(document, at, item)
        if name in seen:
            raise document.error(at, f"repeated config for plugin {quote(name)}; remove one")
        seen.add(name)
        # Go matches these keys without regard to case.
        args = {spelling.get(key.lower(), key): arg for key, arg in item.get("args", {}).items()}
        # A misspelt guestURL must not pass for the args of a Go plugin.
        for_wasm = any(key.lower().startswith("guest") for key in args)
        if name not in _in_tree.POINTS and for_wasm:
            args = _checked(document, "WasmArgs", args, (*at, "args"), warn)
            wasm[name] = WasmArgs(
                (*at, "args"),
                args.get("guestURL", ""),
                args.get("guestConfig", ""),
                args.get("logSeverity", 0),
                tuple(args.get("Args", ())),
            )
        elif "guestURL" in args:
            raise document.error(at, f"an in-tree plugin is named {quote(name)}; rename this one")
    return wasm
