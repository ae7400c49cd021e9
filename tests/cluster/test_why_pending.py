"""Follows docs/guides/why-pending.md for a deployed plugin, whose gang does not fit.

`kubectl logs` and `port-forward` need a kubelet, so the container is read and asked directly.
"""

import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
import yaml

from support import documents, examples
from support.command import kubesched
from support.extender import until
from support.gating import version_flag
from support.kubelet import Pod

pytestmark = pytest.mark.cluster

PAGE = "guides/why-pending.md"
GANG, IMAGE = examples.FOLDER / "gang", "registry.example.com/gang:1"


def sample(name):
    return list(yaml.safe_load_all((GANG / name).read_text("utf-8")))


def test_each_step_gives_the_reason(cluster, tmp_path):
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "KUBECONFIG": str(cluster.kubeconfig()),
        "KUBECACHEDIR": str(tmp_path / "cache"),
        "dump": str(tmp_path / "dump"),
    }

    def shell(script):
        return subprocess.check_output(["sh", "-ec", script], cwd=GANG, env=env, text=True)

    describe, events, server, offline = (each.text for each in documents.blocks(PAGE)[:4])
    flags = "--image", IMAGE, version_flag(cluster), "--scheduler-name=packer"
    text = kubesched("manifests", GANG, *flags).out
    created = yaml.safe_load(cluster.kubectl("apply", "-f", "-", "-o", "yaml", text=text))["items"]
    [spec] = (each["spec"]["template"]["spec"] for each in created if each["kind"] == "Deployment")
    cluster.create_nodes(sample("nodes.yaml"))
    with Pod(cluster, "kubesched-packer", spec, {IMAGE: {"/plugin": GANG}}) as replica:
        replica.start()
        for pod in sample("pods.yaml"):
            cluster.create_pods([pod | {"spec": pod["spec"] | {"schedulerName": "packer"}}])
            if pod["metadata"]["name"] == "tune-0":  # As on the page, it is tried before tune-1.
                until(lambda: "FailedScheduling" in shell(describe))

        shown = re.findall(r"(?m)^  \w+ +(\w+) +\d+s +(\w+) +(.+?)[;,]? \.\.\.$", events)
        assert len(shown) == 2
        for reason, source, message in shown:
            line = rf"{reason} .* {source} +{re.escape(message)}"
            until(lambda line=line: re.search(line, shell(describe)))

        lease, *_, ready, metrics = server.splitlines()
        assert f" {replica.name}_" in shell(lease)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        ready, metrics = (
            opener.open(f"http://127.0.0.1:{replica.extender_port}{line.partition('8888')[2]}")
            .read()
            .decode()
            for line in (ready, metrics)
        )
        assert ready.strip() == "ok"
        names = re.findall(r"`(kubesched_\w+)`", (documents.FOLDER / PAGE).read_text("utf-8"))
        assert [name for name in names if f"# TYPE {name} " not in metrics] == []

        shell(documents.dump_command())
        assert "needs nodes for 2 members, and 1 fit" in shell(offline)
    cluster.kubectl("delete", "--wait=false", "-f", "-", text=text)
