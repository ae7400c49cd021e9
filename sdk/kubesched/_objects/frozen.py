"""JSON that several readers can share, because none of them can change it."""

import json
from typing import Any, NoReturn


def _refuse(self: object, *args: object, **kwargs: object) -> NoReturn:
    raise TypeError("the cluster's objects are read-only; change a copy.deepcopy of this one")


class _Dict(dict[str, Any]):
    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[object, ...]:
        return dict, (dict(self),)


class _List(list[Any]):
    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[object, ...]:
        return list, (list(self),)


def frozen_json(text: bytes) -> Any:
    return json.loads(text, object_pairs_hook=_dict)


def _dict(pairs: list[tuple[str, Any]]) -> _Dict:
    return _Dict([(key, _inner(value)) for key, value in pairs])


def _inner(value: Any) -> Any:
    return _List(map(_inner, value)) if type(value) is list else value
