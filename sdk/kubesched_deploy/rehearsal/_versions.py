"""Tells when the programs on PATH are not of the Kubernetes that the objects come from."""

import subprocess
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from kubesched._internal import InputError
from kubesched_scheduler.manifests.objects import Warn
from kubesched_scheduler.stock import Version


def note_other_version(programs: Iterable[str], wanted: Version | None, warn: Warn) -> None:
    """Warn of the first program that is of another minor version than the one wanted, if any."""
    for program in programs if wanted else ():
        if (found := _version_of(program)) not in (None, wanted):
            warn(
                f"{program} on PATH is of Kubernetes {found}, but your cluster is of {wanted}, so"
                " pods may be placed otherwise than there. Put the folder that `kubesched servers"
                f" {wanted}.PATCH` prints first on PATH"
            )
            return


@cache
def _version_of(program: str) -> Version | None:
    done = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    with suppress(InputError):  # A build with no version stamped on it says v0.0.0-master.
        return Version.parse(done.stdout.removeprefix("Kubernetes").strip())
    return None
