"""A release of Kubernetes, down to its patch, as an image's tag or a Go module needs it."""

import re
from typing import NamedTuple, Self

from kubesched._internal import InputError

_WRITTEN = re.compile(r"v?1\.(\d{1,3})\.(\d{1,3})(?:[-+][\w.+-]+)?", re.ASCII)


class Release(NamedTuple):
    minor: int
    patch: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `1.36.3`, or a provider's form of it, such as `v1.36.3-eks-4096722`."""
        if not (found := _WRITTEN.fullmatch(text)):
            raise InputError(
                f"{text!r} is not a whole version of Kubernetes, such as 1.36.3; give the server's"
                " version from `kubectl version`"
            )
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"1.{self.minor}.{self.patch}"
