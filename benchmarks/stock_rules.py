"""What `--fit` and `--stock` cost for each pod, with 5,000 nodes and 50,000 running pods.

Each figure is CPU time in one process, and the median of several rounds. A round schedules the
replicas of a new Deployment with a trivial plugin and renders their table, as `kubesched run` does.
"""

import argparse
import sys
from collections import deque
from dataclasses import replace
from itertools import count
from statistics import median

from objects import SPOT_TOLERATION, Manifest, node_name, real_node, real_pod
from running import Trivial, seconds

from kubesched_cli.render import run_table
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.cycle import Cycle, Profile
from kubesched_scheduler.manifests import from_manifest
from kubesched_scheduler.plugins import Plugin, native_guest
from kubesched_scheduler.scheduling import OfflineScheduler

NODES, APPS, RUNNING_EACH, REPLICAS, ROUNDS = 5000, 1000, 50, 20, 5
MAX_CONSTRAINED, MAX_STOCK, MAX_GROWTH = 3, 4, 1.5
HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"

_apps = (f"app-{number}" for number in count())


def node(index: int) -> ApiObject:
    manifest = real_node(index)
    manifest["metadata"]["labels"][ZONE] = f"europe-north1-{'abc'[index % 3]}"
    return from_manifest(manifest, "Node")


def deployment(replicas: int, constrained: bool) -> tuple[ApiObject, list[ApiObject]]:
    """Return a ReplicaSet and its pods. `constrained` adds anti-affinity and spreading."""
    app, pod = next(_apps), real_pod()
    selector: Manifest = {"matchLabels": {"app": app}}
    pod["metadata"]["labels"]["app"] = app
    pod["metadata"]["ownerReferences"][0] |= {"name": app, "controller": True}
    pod["spec"]["tolerations"].append(SPOT_TOLERATION)
    if constrained:
        apart = [{"labelSelector": selector, "topologyKey": HOSTNAME}]
        rules = {"requiredDuringSchedulingIgnoredDuringExecution": apart}
        spread = {"labelSelector": selector, "topologyKey": ZONE, "maxSkew": 2}
        pod["spec"]["affinity"] = {"podAntiAffinity": rules}
        pod["spec"]["topologySpreadConstraints"] = [spread | {"whenUnsatisfiable": "DoNotSchedule"}]
    first = from_manifest(pod, "Pod").on_node("")
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "spec": {"selector": selector}}
    owner["metadata"] = {"name": app, "namespace": first.namespace}
    names = (f"{app}-{number}" for number in range(replicas))
    return ApiObject.plain(owner), [replace(first, name=name, uid=name) for name in names]


def load(cluster: Store) -> None:
    """Put the running pods on the nodes. A fifth of the Deployments are constrained."""
    places = count()
    for number in range(APPS):
        owner, pods = deployment(RUNNING_EACH, constrained=number % 5 == 0)
        cluster.put(owner)
        for pod in pods:
            name = node_name(next(places) % NODES)
            cluster.put(pod.on_node(name), name)


class Run:
    """One scheduler, which lasts for all rounds as it would for one long run."""

    def __init__(self, cluster: Store, *, stock: bool, constrained: bool) -> None:
        self._cycles: deque[object] = deque()
        self._constrained = constrained
        profile = Profile.of(Plugin(native_guest(Trivial, "trivial")))
        self._scheduler = OfflineScheduler(
            profile, cluster, fit=True, stock=stock, preempt=False, listener=self._cycles.append
        )

    def each_pod(self) -> float:
        scheduler = self._scheduler
        owner, pods = deployment(REPLICAS, self._constrained)
        scheduler.put(owner)

        def work() -> None:
            for pod in pods:
                scheduler.put(pod)
                scheduler.settle()
                cycles = [each for each in self._cycles if isinstance(each, Cycle)]
                assert cycles[-1].node, cycles[-1].status
                deque(run_table.lines(cycles, (), (), explain=False, all_nodes=False), 0)
                self._cycles.clear()

        spent = seconds(work)
        for pod in pods:
            scheduler.delete(pod)
        return spent / REPLICAS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="exit with 1 if a target is missed")
    args = parser.parse_args()
    nodes = [node(index) for index in range(NODES)]
    empty, loaded = Store(nodes), Store(nodes)
    load(loaded)
    runs = {
        "--fit": Run(loaded, stock=False, constrained=False),
        "--fit, constrained": Run(loaded, stock=False, constrained=True),
        "--stock": Run(loaded, stock=True, constrained=False),
        "--stock, constrained": Run(loaded, stock=True, constrained=True),
        "--stock, constrained, no running pods": Run(empty, stock=True, constrained=True),
    }
    first = sum(run.each_pod() for run in runs.values()) * REPLICAS
    rounds = [{name: run.each_pod() for name, run in runs.items()} for _ in range(ROUNDS)]
    print(f"{NODES:,} nodes, {APPS * RUNNING_EACH:,} running pods, {REPLICAS} replicas at a time")
    print(f"  the first round, which reads every node and pod once: {first:.1f} s")
    for name in runs:
        print(f"  {name}: {median(each[name] for each in rounds) * 1e3:.1f} ms for each pod")
    missed = False
    for name, baseline, most in (
        ("--fit, constrained", "--fit", MAX_CONSTRAINED),
        ("--stock, constrained", "--stock", MAX_CONSTRAINED),
        ("--stock", "--fit", MAX_STOCK),
        ("--stock, constrained", "--stock, constrained, no running pods", MAX_GROWTH),
    ):
        ratio = median(each[name] / each[baseline] for each in rounds)
        print(f"  ({name}) takes {ratio:.2f} times as long as ({baseline}); at most {most}")
        missed |= ratio > most
    return int(args.check and missed)


if __name__ == "__main__":
    sys.exit(main())
