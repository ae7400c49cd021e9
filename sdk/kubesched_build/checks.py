"""Refuses a malformed `Plugin` class, naming the place and the fix."""

import ast
import inspect
from collections.abc import Iterator
from datetime import timedelta
from difflib import get_close_matches
from types import ModuleType
from typing import Any

from kubesched import Group, Node, Pod, PostFilterResult, PreFilterResult, Status, Watch
from kubesched._internal import (
    ALL_HOOKS,
    HOOKS,
    PLANNING_HOOKS,
    PODS,
    Hook,
    RefreshPlugin,
    declaration,
    half_life_of,
    implemented,
    overrides,
    watches_of,
)
from kubesched._internal import config as _config
from kubesched_build.guest import truth
from kubesched_build.reach import Module, value_of

_METHODS = {hook.method: hook for hook in HOOKS.values()}
"""The names that no helper may have. Released plugins may have one named `group`, say."""
_INTERFACES = {hook.interface for hook in ALL_HOOKS.values()}
_ANSWERS = (Status, PreFilterResult, PostFilterResult, Group)
_DURATIONS = ("keep_nodes", "refresh_interval", "usage_half_life")


class MistakeError(Exception):
    """A mistake in the definition of `culprit`, a class or a function."""

    def __init__(self, culprit: Any, problem: str, fix: str) -> None:
        super().__init__(f"{problem}\n{fix}")
        self.file, self.line = _place(culprit)


def plugin_class(module: ModuleType, attribute: str = "Plugin") -> type:
    plugin = _find(module, attribute)
    own = implemented(plugin)
    for hook in ALL_HOOKS.values():
        if issubclass(plugin, hook.interface):
            _check_hook(plugin, hook)
    _check_strays(plugin)
    if not own:
        raise MistakeError(
            plugin,
            f"{plugin.__name__} inherits no interface, so the scheduler would never call it",
            "Inherit one, as in `class Plugin(FilterPlugin):`.",
        )
    if "normalizescore" in own and "score" not in own:
        raise MistakeError(
            plugin,
            f"{plugin.__name__} inherits ScoreExtensions but not ScorePlugin",
            f"Inherit ScorePlugin too, and add `{_definition(HOOKS['score'])}`.",
        )
    if abstract := sorted(getattr(plugin, "__abstractmethods__", ())):
        raise MistakeError(
            plugin, f"{plugin.__name__} lacks the abstract method {abstract[0]}", "Define it."
        )
    _check_constructor(plugin)
    _check_spelling(plugin)
    _check_attributes(plugin)
    return plugin


def check_answers(loaded: ModuleType, tree: ast.Module) -> None:
    """Refuse a statement that makes a hook's answer and drops it."""
    module = Module(loaded, tree, {})
    # The only statement of such a block is there for the exception that it may raise.
    blocks = (node.body for node in ast.walk(tree) if isinstance(node, ast.With | ast.Try))
    probes = {body[0] for body in blocks if len(body) == 1}
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and node not in probes:
            for name in _answers(module, node.value):
                if not truth.is_accepted(str(loaded.__file__), node.lineno):
                    error = MistakeError(
                        None,
                        f"the result of {name}(...) is dropped, so the scheduler never sees it",
                        "Put `return` before it.",
                    )
                    error.file, error.line = loaded.__file__, node.lineno
                    raise error


def _answers(module: Module, value: ast.expr) -> Iterator[str]:
    match value:
        case ast.IfExp(_, first, second) | ast.BoolOp(_, [*_, first, second]):
            yield from _answers(module, first)
            yield from _answers(module, second)
        case ast.Call(function):
            makers = function, getattr(function, "value", function)
            if any(value_of(module, each) is answer for each in makers for answer in _ANSWERS):
                yield ast.unparse(function)


def _find(module: ModuleType, attribute: str) -> type:
    plugin = getattr(module, attribute, None)
    example = f"as in `class {attribute}(FilterPlugin):`."
    if isinstance(plugin, type):
        return plugin
    if plugin is not None:
        raise MistakeError(plugin, f"{attribute} is not a class", f"Define it {example}")
    problem = f"there is no class named {attribute}"
    for name, value in vars(module).items():
        if isinstance(value, type) and value not in _INTERFACES and implemented(value):
            fix = f"Rename {name} to {attribute}, or add `{attribute} = {name}`."
            if attribute != "Plugin":
                fix = f"Write :{name} in place of :{attribute}."
            raise MistakeError(value, problem, fix)
    raise MistakeError(None, problem, f"Define one, {example}")


def _definition(hook: Hook) -> str:
    return f"def {hook.method}({', '.join(('self', *hook.parameters))})"


def _other_methods(plugin: type) -> dict[str, Any]:
    """Return the class's public methods, apart from the hooks of its interfaces."""
    hooks = {hook.method for hook in ALL_HOOKS.values() if issubclass(plugin, hook.interface)}
    members = {name: getattr(plugin, name, None) for name in dir(plugin) if name not in hooks}
    return {name: m for name, m in members.items() if inspect.isroutine(m) and name[0] != "_"}


def _letters(name: str) -> str:
    return name.replace("_", "").lower()


def _check_hook(plugin: type, hook: Hook) -> None:
    method = getattr(plugin, hook.method)
    if getattr(method, "__isabstractmethod__", False):
        problem = (
            f"{plugin.__name__} inherits {hook.interface.__name__} but has no {hook.method} method"
        )
        others = {_letters(n): (n, m) for n, m in _other_methods(plugin).items()}
        for match in get_close_matches(_letters(hook.method), others, n=1):
            name, misspelt = others[match]
            raise MistakeError(misspelt, problem, f"Rename {name} to {hook.method}.")
        raise MistakeError(plugin, problem, f"Add `{_definition(hook)}`.")
    if not overrides(plugin, hook):  # An optional hook, whose default would run in silence.
        for name, other in _other_methods(plugin).items():
            if _resembles(name, other, {hook.method: hook}):
                problem = f"{plugin.__name__}.{name} would never run"
                raise MistakeError(other, problem, f"Rename {name} to {hook.method}.")
    title, fix = f"{plugin.__name__}.{hook.method}", f"Write `{_definition(hook)}`"
    if not callable(method):
        raise MistakeError(plugin, f"{title} is not a method", f"{fix}.")
    if inspect.iscoroutinefunction(method) or inspect.isasyncgenfunction(method):
        raise MistakeError(method, f"{title} is async", f"{fix}: nothing would await it.")
    if inspect.isgeneratorfunction(method) and hook.export not in ("enqueue", "evictable"):
        raise MistakeError(method, f"{title} is a generator", "Use return in place of yield.")
    is_bound = not inspect.isfunction(inspect.getattr_static(plugin, hook.method))
    if is_bound and not isinstance(inspect.getattr_static(plugin, hook.method), _BOUND):
        return  # Some other descriptor, whose signature says little about the call.
    expected = hook.parameters if is_bound else ("self", *hook.parameters)
    signature = inspect.signature(method, follow_wrapped=_passes_through(method))
    if not _accepts(signature, len(expected)):
        raise MistakeError(method, f"{title} takes ({_names(signature)})", f"{fix}.")
    for name, wanted in zip(signature.parameters, expected, strict=False):
        if name != wanted and name in expected:
            problem = f"{title} takes ({_names(signature)}), with {name} in the place of {wanted}"
            raise MistakeError(method, problem, f"{fix}.")


_BOUND = (staticmethod, classmethod)


def _passes_through(function: Any) -> bool:
    """Return whether this looks like a decorator's `wrapper(*args)`, whose target decides."""
    parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    return any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters)


def _names(signature: inspect.Signature) -> str:
    return ", ".join(signature.parameters)


def _accepts(signature: inspect.Signature, count: int) -> bool:
    try:
        signature.bind(*range(count))
    except TypeError:
        return False
    return True


def _check_strays(plugin: type) -> None:
    """Refuse a method that is named like a hook and would never be called."""
    hooks = {_letters(name): hook for name, hook in _METHODS.items()}
    for name, method in _other_methods(plugin).items():
        hook = hooks.get(_letters(name)) or _resembles(name, method)
        if hook is None or issubclass(plugin, hook.interface):
            continue
        interface = hook.interface.__name__
        rename = "" if name == hook.method else f" and rename {name} to {hook.method}"
        raise MistakeError(
            method,
            f"{plugin.__name__} has a {name} method but does not inherit {interface},"
            " so it would never run",
            f"Inherit {interface}{rename}; or, if it is a helper, name it _{name}.",
        )


def _resembles(name: str, method: Any, hooks: dict[str, Hook] = _METHODS) -> Hook | None:
    """Return the hook with nearly this name and exactly these parameters."""
    for match in get_close_matches(name, hooks, n=1, cutoff=0.85):
        if inspect.isfunction(method):
            parameters = tuple(inspect.signature(method).parameters)
            if parameters == ("self", *hooks[match].parameters):
                return hooks[match]
    return None


def _check_spelling(plugin: type) -> None:
    """Refuse an attribute that is nearly one of ours in name, and is like it in value."""
    stated = {
        name: value
        for base in plugin.__mro__
        if not base.__module__.startswith("kubesched.")
        for name, value in vars(base).items()
    }
    for name, value in stated.items():
        if isinstance(value, timedelta):
            candidates, cutoff = list(_DURATIONS), 0.85
        elif isinstance(value, list | tuple | set) and any(map(_is_watch, value)):
            candidates, cutoff = ["watches"], 0.7
        else:
            candidates, cutoff = list(_DURATIONS) if isinstance(value, int | float) else [], 0.9
        lacking = {_letters(each): each for each in candidates if each not in stated}
        for match in get_close_matches(_letters(name), lacking, n=1, cutoff=cutoff):
            meant = lacking[match]
            applies = meant != "refresh_interval" or issubclass(plugin, RefreshPlugin)
            if name[0] != "_" and applies:
                raise MistakeError(
                    plugin,
                    f"kubesched would ignore {plugin.__name__}.{name}",
                    f"Did you mean {meant}? If it is your own, name it _{name}.",
                )


def _is_watch(value: object) -> bool:
    return value is Pod or value is Node or isinstance(value, Watch)


def _check_attributes(plugin: type) -> None:
    try:
        watches, half_life = watches_of(plugin), half_life_of(plugin)
    except ValueError as error:
        raise MistakeError(plugin, *str(error).split("\n", 1)) from None
    for hook in PLANNING_HOOKS.values():
        if issubclass(plugin, hook.interface) and PODS not in watches:
            problem = f"{plugin.__name__} inherits {hook.interface.__name__}, which needs the pods"
            fix = f"Give the class the line `{declaration((*watches, PODS))}`."
            raise MistakeError(plugin, problem, fix)
    if half_life and PODS not in watches:
        fix = f"Give the class the line `{declaration((*watches, PODS))}`."
        problem = f"{plugin.__name__} has a usage_half_life, which needs the pods"
        raise MistakeError(plugin, problem, fix)
    age: object = getattr(plugin, "keep_nodes", None)
    if age is not None and not (
        isinstance(age, timedelta) and timedelta(seconds=1) <= age <= timedelta(hours=1)
    ):
        fix = "Give it from a second to an hour, as in `timedelta(seconds=5)`."
        raise MistakeError(plugin, f"{plugin.__name__}.keep_nodes is {age!r:.100}", fix)
    if issubclass(plugin, RefreshPlugin):
        interval: object = plugin.refresh_interval
        if not isinstance(interval, timedelta) or interval <= timedelta(0):
            problem = f"{plugin.__name__}.refresh_interval is {interval!r:.100}"
            raise MistakeError(plugin, problem, "Write it as in `timedelta(minutes=5)`.")
        for method in filter(inspect.iscoroutinefunction, (plugin.refresh, plugin.close)):
            problem = f"{plugin.__name__}.{method.__name__} is async"
            raise MistakeError(method, problem, "Make it a plain def: nothing would await it.")


def _check_constructor(plugin: type) -> None:
    function = _config.constructor(plugin)
    if function is None:
        return
    signature = inspect.signature(function)
    names = list(signature.parameters)
    count = 1 if function.__code__.co_argcount == 1 else 3
    swapped = names[1:2] == ["handle"] or names[2:3] == ["config"]
    if swapped or not _accepts(signature, count) or inspect.iscoroutinefunction(function):
        raise MistakeError(
            plugin if function.__code__.co_filename.startswith("<") else function,
            f"{plugin.__name__}.{function.__name__} takes ({_names(signature)})",
            "Write `def __init__(self, config, handle)`, or `def __init__(self)`.",
        )


def _place(culprit: Any) -> tuple[str | None, int | None]:
    if code := getattr(inspect.unwrap(culprit), "__code__", None):
        return code.co_filename, code.co_firstlineno
    try:
        return inspect.getsourcefile(culprit), inspect.getsourcelines(culprit)[1]
    except (OSError, TypeError):
        return None, None
