"""Evaluates a device selector, which is a CEL expression, with Google's CEL runtime.

Three limits bound an expression's cost: its length, the runtime's 10,000 iterations, and an
estimate of how far it could grow a string or a list.
"""

import re
from collections import defaultdict
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from kubesched_scheduler.stock.devices import _functions

if TYPE_CHECKING:
    from cel_expr_python import cel

_LONGEST = 10 * 1024
"""The API server's limit."""
_MOST_GROWTH = 10_000
_LACKING = re.compile(
    r"\b(?:sets|lists|format|ip)\.\w+(?=\s*\()"
    r"|\b(?:url|isURL|ip|isIP|cidr|isCIDR|find|findAll|isSorted|sum|min|max|includes|slice|flatten"
    r"|distinct|reverse|sort|sortBy|indexOf|lastIndexOf|transform(?:List|Map|MapEntry))(?=\s*\()"
    r"|\b(?:all|exists|exists_one|existsOne)(?=\s*\(\s*\w+\s*,\s*\w+\s*,)"
)
"""What Kubernetes' CEL has and this one lacks, at least for some types."""
_MIXED_NUMBERS = re.compile(r"'_[<>]=?_' applied to '\((?:u?int|double), (?:u?int|double)\)'")
_STATUS = re.compile(r"^[A-Z_]+: (?:ERROR: )?| \[[A-Z_]+\]$")
_NO_KEY = re.compile(r'Key not found in map : "?(.*?)"?$')


class SelectorError(Exception):
    pass


class _Compiled(NamedTuple):
    program: "cel.Expression | None" = None
    error: str = ""
    unsupported: str = ""


def unsupported(expression: str) -> str:
    """Return why an expression that Kubernetes may accept is not evaluated, if that is so."""
    return _compile(expression).unsupported


def matches(expression: str, device: dict[str, Any]) -> bool:
    """Take the value of the variable `device`. An unsupported expression matches every device."""
    program, error, _ = _compile(expression)
    if error:
        raise SelectorError(f"CEL compile error: {error}")
    while program:
        try:
            result = program.eval(data={"device": device})
        except RuntimeError as failure:
            raise SelectorError(f"CEL runtime error: {_plain(failure)}") from failure
        kind, value = result.type().name(), result.value()
        if kind == "BOOL":
            return bool(value)
        if kind != "ERROR":
            raise SelectorError(f"CEL runtime error: the result is a {kind.lower()}, not a bool")
        missing = _NO_KEY.search(value)
        # In Kubernetes, a domain that the device lacks is an empty map.
        if missing is None or all(missing[1] in device[x] for x in ("attributes", "capacity")):
            problem = f"no such key: {missing[1]}" if missing else _plain(value)
            raise SelectorError(f"CEL runtime error: {problem}")
        device = device | {x: {missing[1]: {}} | device[x] for x in ("attributes", "capacity")}
    return True


@lru_cache(maxsize=1024)
def _compile(expression: str) -> _Compiled:
    if len(expression.encode()) > _LONGEST:
        return _Compiled(error=f"the expression is longer than {_LONGEST} bytes")
    try:
        program = _environment().compile(expression)
    except RuntimeError as failure:
        error = _plain(failure)
        if "Syntax error" not in error and (lacking := _LACKING.search(expression)):
            return _Compiled(unsupported=f"calls {lacking[0]}")
        if _MIXED_NUMBERS.search(error):
            return _Compiled(unsupported="compares numbers of different types")
        return _Compiled(error=error)
    if _growth(expression) > _MOST_GROWTH:
        return _Compiled(unsupported="could build too large a value")
    return _Compiled(program)


def _growth(expression: str) -> int:
    """Each variable can be added to itself, and each of some functions multiplies a length."""
    variables = len(re.findall(r"\b(?:bind|map|optMap|optFlatMap)\s*\(", expression))
    multiplying = len(re.findall(r"\b(?:replace|join|format)\s*\(", expression))
    factor = expression.count("+") + 1
    if multiplying:
        factor = max(factor, 2)
    return int(factor**variables * 21**multiplying)


def _plain(error: object) -> str:
    return _STATUS.sub("", str(error).partition("\n")[0])


@cache
def _environment() -> "cel.Env":
    """The library is imported here, so that a cluster without devices does not pay for it."""
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings

    functions = defaultdict(list)
    for signature, result, code in _functions.overloads():
        name = signature.partition("(")[0].rpartition(".")[2]
        overload = cel.Overload(signature=signature, return_type=cel.Type(result), impl=code)
        functions[name].append(overload)
    return cel.NewEnv(
        variables={"device": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)},
        extensions=[
            ext_bindings.ExtBindings(),
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
        ],
        functions=[cel.FunctionDecl(name, each) for name, each in functions.items()],
    )
