"""Checking a manifest against the schema.

The result is a copy that holds only known fields, no nulls and canonical scalars. Defaulting and
encoding rely on that, and check nothing themselves.
"""

from dataclasses import dataclass
from typing import Any

from kubesched_scheduler.manifests import scalars
from kubesched_scheduler.manifests.defaults import apply_defaults
from kubesched_scheduler.manifests.problems import (
    FieldPath,
    format_path,
    nearest,
    quote,
    wrong_type,
)
from kubesched_scheduler.manifests.scalars import as_mapping
from kubesched_scheduler.manifests.schema import FIELDS_BY_KEY, Field, Schema


@dataclass(frozen=True, slots=True)
class UnknownField:
    path: FieldPath
    # The message that lacks the field.
    message: str
    schema: Schema

    def __str__(self) -> str:
        return f"unknown field {format_path(self.path)} is ignored: {self._advice()}"

    def _advice(self) -> str:
        fields, key = self.schema[self.message], str(self.path[-1])[:100]
        if close := nearest(key, fields, 0.8):
            return f"did you mean {quote(close)}?"
        # A line indented too little lands in the parent of where it belongs.
        for name, field in fields.items():
            if key in self.schema.get(field.type, ()) and field.shape != "list":
                return f"did you mean to indent it under {quote(name)}?"
        if close := nearest(key, fields, 0):
            return f"the nearest known name is {quote(close)}"
        return f"{self.message} has no fields"


class Checker:
    """Checks values, raising FieldError for a wrong one and collecting the unknown fields."""

    def __init__(self, schema: Schema = FIELDS_BY_KEY, *, defaults: bool = False) -> None:
        self.unknown: list[UnknownField] = []
        self._schema, self._defaults = schema, defaults

    def message(self, name: str, value: object, path: FieldPath) -> dict[str, Any]:
        fields = self._schema[name]
        checked: dict[str, Any] = {}
        for key, item in as_mapping(value, path).items():
            field = fields.get(key)
            if field is None:
                self.unknown.append(UnknownField((*path, str(key)), name, self._schema))
            elif item is None:
                continue
            elif field.shape == "list":
                checked[key] = self._list(field, item, (*path, key))
            elif field.shape == "map":
                checked[key] = self._map(field, item, (*path, key))
            elif field.type == "string" and type(item) is str and item.isascii():
                checked[key] = item
            elif field.type in self._schema:
                checked[key] = self.message(field.type, item, (*path, key))
            else:
                checked[key] = scalars.CHECKS[field.type](item, (*path, key))
        if self._defaults:
            apply_defaults(name, checked)
        return checked

    def _list(self, field: Field, value: object, path: FieldPath) -> list[Any]:
        if not isinstance(value, list | tuple):
            raise wrong_type(path, "a list", value, 'start each item with "- ", or use [ ]')
        if field.type in self._schema:
            return [self.message(field.type, item, (*path, i)) for i, item in enumerate(value)]
        check, zero = scalars.CHECKS[field.type], scalars.ZEROS.get(field.type)
        return [zero if item is None else check(item, (*path, i)) for i, item in enumerate(value)]

    def _map(self, field: Field, value: object, path: FieldPath) -> dict[str, Any]:
        if field.type in self._schema:
            items = as_mapping(value, path).items()
            return {key: self.message(field.type, item, (*path, key)) for key, item in items}
        check, zero = scalars.CHECKS[field.type], scalars.ZEROS[field.type]
        if self._defaults and field.type == "quantity":
            check = scalars.rounded_quantity
        return {
            scalars.text(key, path): zero if item is None else check(item, (*path, key))
            for key, item in as_mapping(value, path).items()
        }
