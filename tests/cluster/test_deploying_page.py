"""Follows docs/guides/deploy.md, block by block, in a cluster with a Deployment named web."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import documents, stage
from support.cluster import PATIENCE, control_plane, controller_manager
from support.gating import version_flag
from support.kubelet import kubelets

pytestmark = pytest.mark.cluster

CONTROLLERS = "deployment,replicaset,namespace,garbagecollector"


@pytest.fixture
def cluster(tmp_path):
    """One of its own, as the controllers would act on what other tests have left."""
    (tmp_path / "cluster").mkdir()
    with control_plane(tmp_path / "cluster") as cluster:
        for number in range(6):
            node = stage.node(f"n{number}")
            node["metadata"]["labels"] = {"kubernetes.io/os": "linux"}
            node["status"]["allocatable"] |= {"cpu": "8", "memory": "32Gi"}
            cluster.create(node)
        default = stage.configuration({"schedulerName": "default-scheduler"})
        with controller_manager(cluster, CONTROLLERS), cluster.scheduler(default, None, 2):
            yield cluster


def test_from_tests_to_rollback(cluster, tmp_path):
    folder, images = tmp_path, {}
    env = {key: text for key, text in os.environ.items() if not key.startswith("PYTEST")} | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "KUBECONFIG": str(cluster.kubeconfig()),
        "KUBECACHEDIR": str(tmp_path / "cache"),
        "HOME": str(tmp_path),
        "dump": str(tmp_path / "dump"),
    }

    def type_in(command, shown):
        nonlocal folder
        command = re.sub(r"--kubernetes-version \S+", version_flag(cluster), command)
        words = command.split()
        if words[0] == "cd":
            folder /= words[1]
        elif words[:2] == ["docker", "build"]:
            images[words[3]] = {"/plugin": shutil.copytree(folder, tmp_path / "image")}
        elif words[0] not in ("docker", "pip"):  # tests/packaging/test_dockerfile.py has these.
            done = subprocess.run(
                ["sh", "-c", f"exec {command}"],
                cwd=folder,
                env=env,
                capture_output=True,
                encoding="utf-8",
                timeout=3 * PATIENCE,
                check=False,
            )
            assert done.returncode == 0, done.stdout + done.stderr
            printed = " ".join(done.stdout.split())  # A table's columns vary in width.
            assert all(" ".join(line.split()) in printed for line in shown), done.stdout

    with kubelets(cluster, images):
        cluster.kubectl("create", "deployment", "web", "--image=web", "--replicas=4")
        cluster.kubectl("rollout", "status", "deployment/web")
        type_in(documents.dump_command(), [])
        for block in documents.blocks("guides/deploy.md"):
            if block.language == "console":
                for entry in f"\n{block.text}".split("\n$ ")[1:]:
                    command, *shown = entry.splitlines()
                    type_in(command, shown)
            elif block.title:
                (folder / block.title).write_text(block.text, encoding="utf-8")

    events = cluster.request("GET", "/apis/events.k8s.io/v1/namespaces/default/events")["items"]
    ours = [each for each in events if each.get("reportingController") == "packer"]
    assert len({each["regarding"]["name"] for each in ours if each["reason"] == "Scheduled"}) == 5
    serving = [pod for pod in cluster.pods().values() if "deletionTimestamp" not in pod["metadata"]]
    assert [pod["spec"]["schedulerName"] for pod in serving] == ["default-scheduler"] * 4
