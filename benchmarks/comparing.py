"""Time `kubesched compare` on a dump of 500 nodes and 2,000 pods, with all three of its runs."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path


def objects(nodes: int, pods: int) -> Iterator[dict[str, object]]:
    chance = random.Random(0)
    for number in range(nodes):
        name, cpu = f"node-{number}", chance.choice((8, 16, 32))
        labels = {"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": "abc"[number % 3]}
        yield {
            "kind": "Node",
            "metadata": {"name": name, "labels": labels},
            "status": {"allocatable": {"cpu": cpu, "memory": f"{cpu * 4}Gi", "pods": 110}},
        }
    for number in range(pods // 20):
        name, labels = f"app-{number}", {"app": f"app-{number}"}
        requests = {"cpu": chance.choice(("250m", 1, 2)), "memory": chance.choice(("1Gi", "4Gi"))}
        container = {"name": "app", "image": name, "resources": {"requests": requests}}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
        yield {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": name, "namespace": f"team-{number % 10}"},
            "spec": {"replicas": 20, "selector": {"matchLabels": labels}, "template": template},
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plugin", help="such as examples/bin_packing")
    parser.add_argument("--nodes", type=int, default=500)
    parser.add_argument("--pods", type=int, default=2000)
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder, "cluster.json")
        items = list(objects(args.nodes, args.pods))
        dump.write_text(json.dumps({"kind": "List", "items": items}), encoding="utf-8")
        command = [sys.executable, "-m", "kubesched_cli", "compare", args.plugin, "--replicas"]
        started = time.monotonic()
        subprocess.run([*command, f"--nodes={dump}", f"--pods={dump}", *flags], check=True)
    used = os.times()
    cpu = used.children_user + used.children_system
    print(f"\n{time.monotonic() - started:.0f} s, and {cpu:.0f} s of CPU")


if __name__ == "__main__":
    main()
