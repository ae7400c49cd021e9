"""What a scheduler profile says about the plugins that are built into kube-scheduler."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    preempts: bool = True
    """Whether DefaultPreemption is enabled."""


DEFAULT = Settings()
"""The settings of a scheduler that has no configuration file."""
