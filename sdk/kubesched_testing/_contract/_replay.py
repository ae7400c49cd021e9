"""Writes a failing case as a manifest, with the commands or the test that run it again."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from kubesched import Node, Pod
from kubesched_scheduler.manifests import dump_yaml
from kubesched_testing._contract._cases import Run
from kubesched_testing._objects import made


def manifest(run: Run) -> str:
    nodes = (made(node, "Node")._written for node in run.nodes)
    pods = (made(pod, "Pod")._saved() for pod in (*run.existing, *run.pods))
    return dump_yaml(*nodes, *run.objects, *pods)


def report(runs: Sequence[Run]) -> str:
    """Save the runs' clusters in a new temporary folder. Return the first, and how to replay."""
    folder = Path(tempfile.mkdtemp(prefix="kubesched-contract-"))
    files: dict[str, Path] = {}
    lines: list[str] = []
    for run in runs:
        text = manifest(run)
        file = files.setdefault(text, folder / ("changed.yaml" if files else "cluster.yaml"))
        file.write_text(text, encoding="utf-8")
        lines += _session(run, file) if run.steps else [_command(run, file)]
    if runs[0].steps:
        lines[:0] = [
            "from kubesched.testing import Harness, load_nodes, load_pods",
            f"plugin = {runs[0].plugin!r}",
        ]
    replay = "\n".join(f"    {line}" for line in lines)
    return "\n".join(["The smallest case found:\n", next(iter(files)), "Replay it:\n", replay])


def _command(run: Run, file: Path) -> str:
    plugin = run.plugin
    words = ["kubesched", run.command[0], str(plugin._program.source.file)]
    words += ["--nodes", str(file), "--pods", str(file), *run.command[1:]]
    if plugin._config:
        words.append(f"--guest-config={plugin._config}")
    if plugin.wasm:
        words.append("--wasm")
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _session(run: Run, file: Path) -> Iterator[str]:
    """`kubesched run` cannot be told which hooks to call, so these lines are Python."""

    def named(view: Pod | Node) -> str:
        if isinstance(view, Node):
            return f"nodes[{run.nodes.index(view)}]"
        return f"pods[{[*run.existing, *run.pods].index(view)}]"

    yield f"nodes, pods = load_nodes({str(file)!r}), load_pods({str(file)!r})"
    existing = f", existing=pods[:{len(run.existing)}]" if run.existing else ""
    objects = f", objects={list(run.objects)!r}" if run.objects else ""
    yield f"with plugin.start(nodes{existing}{objects}) as session:"
    for method, *arguments in run.steps:
        yield f"    print(session.{method}({', '.join(map(named, arguments))}))"
