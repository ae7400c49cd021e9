"""The runs that `kubesched simulate` is asked for, and the name of each in the report."""

import argparse
import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

NO_PLUGIN = "none"
_LONGEST_SUFFIX = 24


@dataclass(frozen=True)
class Policy:
    """A plugin, a scheduler configuration, or neither."""

    name: str
    plugin: Path | None = None
    guest_config: str | None = None
    config: str | None = None

    @property
    def arguments(self) -> str:
        """What asked for this run on the command line."""
        if self.plugin and self.guest_config is not None:
            return f"{self.plugin} --guest-config {self.guest_config}"
        return f"--config {self.config}" if self.config else str(self.plugin or NO_PLUGIN)


def policies_of(args: argparse.Namespace) -> list[Policy]:
    """Return the plugins' runs and then the configurations', each with a name of its own."""
    policies = []
    for word in args.plugins:
        if word == NO_PLUGIN:
            policies.append(Policy(NO_PLUGIN))
            continue
        for text in args.guest_config or [None]:
            suffix = _summary(text) if args.guest_config[1:] else ""
            policies.append(Policy(_name(Path(word)) + suffix, Path(word), text))
    policies += [Policy(Path(file).name, config=file) for file in args.config]
    names = Counter(policy.name for policy in policies)
    return [
        replace(policy, name=f"{policy.name} #{number}") if names[policy.name] > 1 else policy
        for number, policy in enumerate(policies, 1)
    ]


def _name(path: Path) -> str:
    path = path.resolve()
    if path.is_dir():
        return path.name
    return path.parent.name if path.stem in ("plugin", "__init__", "main") else path.stem


def _summary(guest_config: str) -> str:
    """Return `:fifo` for `{"order": "fifo"}`, or nothing if the text cannot be put so briefly."""
    text = guest_config.strip()
    with suppress(ValueError, RecursionError, AttributeError):
        text = ",".join(
            value if isinstance(value, str) else f"{key}={json.dumps(value)}"
            for key, value in json.loads(text).items()
        )
    return f":{text}" if 0 < len(text) <= _LONGEST_SUFFIX else ""
