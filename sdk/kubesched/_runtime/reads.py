"""Says which fields of a pod a plugin has read.

The scheduler tries one waiting pod for all that are equal in those fields.
"""

from collections.abc import Iterator, Mapping
from typing import Any, cast

from kubesched._objects.message import Field
from kubesched._objects.types import Container, ObjectMeta, Pod, PodSpec, PodStatus

Path = tuple[str | None, ...]

_FIELDS = {
    kind: [(name, field) for name, field in vars(kind).items() if isinstance(field, Field)]
    for kind in (Pod, ObjectMeta, PodSpec, PodStatus, Container)
}
"""A message of any other type counts as read whole, since the helpers cache by its bytes."""


def fields_read(value: Any, path: Path = ()) -> Iterator[Path]:
    """Yield paths such as `("spec",)`, and `("metadata", "labels", "team")` for a key of a map.

    The key None stands for all of a map.
    """
    if isinstance(value, Mapping):
        asked = cast(Any, value)._asked()
        yield from ((*path, key) for key in ((None,) if asked is None else asked))
    for each in value if isinstance(value, tuple) else (value,):
        for name, field in _FIELDS.get(type(each), ()):
            if field.is_read(each):
                yield (*path, name)
                yield from fields_read(getattr(each, name), (*path, name))
