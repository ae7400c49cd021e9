"""A release of Kubernetes, down to its patch, as an image's tag or a Go module needs it."""

from typing import NamedTuple, Self

from kubesched._internal import InputError
from kubesched_scheduler.stock import WRITTEN_VERSION


class Release(NamedTuple):
    minor: int
    patch: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `1.36.3`, or a provider's form of it, such as `v1.36.3-eks-4096722`."""
        if not ((found := WRITTEN_VERSION.fullmatch(text)) and found["patch"]):
            raise InputError(
                f"{text!r} is not a whole version of Kubernetes, such as 1.36.3; give the server's"
                " version from `kubectl version`"
            )
        return cls(int(found["minor"]), int(found["patch"]))

    def __str__(self) -> str:
        return f"1.{self.minor}.{self.patch}"
