"""What the store remembers of a change: how each pod and object stood before it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from kubesched_scheduler.cluster._objects import ApiObject


class Nomination(NamedTuple):
    """A claim of a pending pod to the room on a node."""

    pod: ApiObject
    node: str
    priority: int
    """Pods of this priority or lower must leave the room free."""


class Standing(NamedTuple):
    """The room that one pod takes or claims."""

    placed: ApiObject | None
    node: str
    assumed: bool
    nomination: Nomination | None


@dataclass(slots=True)
class Journal:
    """Whatever has changed in the store, as it was before. A rollback leaves no trace here."""

    pods: dict[str, Standing] = field(default_factory=dict)
    """By UID."""
    objects: dict[tuple[str, str, str], ApiObject | None] = field(default_factory=dict)
    """By API version, kind and address. None for a new object."""

    def note_deletion(self, old: ApiObject) -> None:
        """Forget an object that has come and gone, so that an unread journal does not grow."""
        key = old.api_version, old.kind, old.address
        if self.objects.setdefault(key, old) is None:
            del self.objects[key]
        if old.uid in self.pods and not any(self.pods[old.uid]):
            del self.pods[old.uid]
