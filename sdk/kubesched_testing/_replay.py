"""Writes a failing case as a manifest, with the commands that run it again."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from kubesched import Node, Pod
from kubesched_scheduler.manifests import dump_yaml
from kubesched_testing._harness import Harness
from kubesched_testing._objects import made


class Run(NamedTuple):
    plugin: Harness
    nodes: Sequence[Node]
    pods: Sequence[Pod]


def manifest(nodes: Iterable[Node], pods: Iterable[Pod]) -> str:
    objects = [*(made(node, "Node") for node in nodes), *(made(pod, "Pod") for pod in pods)]
    return dump_yaml(*(each._written for each in objects))


def report(runs: Sequence[Run]) -> str:
    """Save the runs' clusters in a new temporary folder. Return the first, and the commands."""
    folder = Path(tempfile.mkdtemp(prefix="kubesched-contract-"))
    files: dict[str, Path] = {}
    commands = []
    for run in runs:
        text = manifest(run.nodes, run.pods)
        file = files.setdefault(text, folder / ("reordered.yaml" if files else "cluster.yaml"))
        file.write_text(text, encoding="utf-8")
        commands.append(f"    {_command(run, file)}")
    return "\n".join(["The smallest case found:\n", next(iter(files)), "Replay it:\n", *commands])


def _command(run: Run, file: Path) -> str:
    plugin = run.plugin
    words = ["kubesched", "run", str(plugin._program.source.file)]
    words += ["--nodes", str(file), "--pods", str(file), "--explain"]
    if plugin._config:
        words.append(f"--guest-config={plugin._config}")
    if any(pod.spec.node_name for pod in run.pods):
        words.append("--reschedule")
    if plugin.wasm:
        words.append("--wasm")
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
