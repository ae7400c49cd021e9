"""The gang example and the quota example in one plugin."""

import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[4] / "examples"
Gangs, Quotas = (
    runpy.run_path(str(EXAMPLES / name / "plugin.py"))["Plugin"]
    for name in ("gang", "elastic_quota")
)


class Plugin(Quotas, Gangs):
    watches = (*Gangs.watches, *Quotas.watches)

    def __init__(self, config: str, handle):
        Gangs.__init__(self, config, handle)
        Quotas.__init__(self, config, handle)
