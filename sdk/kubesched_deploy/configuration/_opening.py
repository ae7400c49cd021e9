"""Opens a plugin to see what it asks for."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from kubesched_host.guests import Guest
from kubesched_scheduler.plugins import open_guest


def opened(path: Path) -> Guest:
    # What its module prints must not end up in the YAML.
    with redirect_stdout(sys.stderr):
        return open_guest(path, quick=True)
