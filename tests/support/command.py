"""Runs the `kubesched` command in this process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from kubesched_cli.main import main


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def kubesched(*args):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            status = main([str(arg) for arg in args])
        except SystemExit as refusal:
            status = refusal.code
    return Finished(status, out.getvalue(), err.getvalue())
