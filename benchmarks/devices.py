"""What a device claim costs beside `nvidia.com/gpu`, on 1,000 nodes of 8 GPUs.

Each figure is the CPU time of a new scheduler that fills the cluster with the stock rules, so it
includes reading the ResourceSlices and evaluating the selectors. The devices have the attributes
that NVIDIA's driver publishes, and so no two are equal.
"""

import argparse
import sys
from dataclasses import replace
from itertools import cycle, islice
from statistics import median

from objects import SPOT_TOLERATION, Manifest, node_name, real_node, real_pod
from running import Trivial, seconds

from kubesched.testing import make_claim, make_devices
from kubesched_scheduler.cluster import ApiObject, Store
from kubesched_scheduler.cycle import Profile
from kubesched_scheduler.manifests import from_manifest
from kubesched_scheduler.plugins import Plugin, native_guest
from kubesched_scheduler.scheduling import OfflineScheduler

GPUS, SIZES, MOST = 8, (1, 2, 4, 1, 8), 3
DRIVER, RESOURCE = "gpu.nvidia.com", "nvidia.com/gpu"
SELECTOR = f'device.capacity["{DRIVER}"].memory.compareTo(quantity("40Gi")) >= 0'
ATTRIBUTES: Manifest = {
    "architecture": "Hopper",
    "brand": "Nvidia",
    "productName": "NVIDIA H100 80GB HBM3",
    "type": "gpu",
    "cudaComputeCapability": {"version": "9.0.0"},
    "cudaDriverVersion": {"version": "12.8.0"},
    "driverVersion": {"version": "570.124.6"},
}


def node(index: int, claims: bool) -> list[ApiObject]:
    manifest, name = real_node(index), node_name(index)
    if not claims:
        manifest["status"]["allocatable"][RESOURCE] = str(GPUS)
        return [from_manifest(manifest, "Node")]
    made = make_devices(
        name, GPUS, device_class=DRIVER, attributes=ATTRIBUTES, capacity={"memory": "80Gi"}
    )
    for at, device in enumerate(made[1]["spec"]["devices"]):
        own = {"uuid": {"string": f"GPU-{index}-{at}"}, "index": {"int": at}}
        device["attributes"] = device["attributes"] | own
    return [from_manifest(manifest, "Node"), *map(ApiObject.plain, made)]


def pod(size: int, claims: bool) -> ApiObject:
    manifest = real_pod()
    spec = manifest["spec"]
    spec["tolerations"].append(SPOT_TOLERATION)
    for each in spec["containers"]:
        each["resources"] = {"requests": {"cpu": "100m"}}
    if claims:
        spec["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": f"gpus-{size}"}]
    else:
        spec["containers"][0]["resources"]["limits"] = {RESOURCE: str(size)}
    return from_manifest(manifest, "Pod").on_node("")


def each_pod(nodes: int, claims: bool) -> tuple[float, int]:
    """Return the seconds for each pod, and how many pods found a node."""
    cluster = Store(each for index in range(nodes) for each in node(index, claims))
    models = [pod(size, claims) for size in SIZES]
    for size in SIZES if claims else ():
        given = {"device_class": DRIVER, "selector": SELECTOR, "namespace": models[0].namespace}
        cluster.put(ApiObject.plain(make_claim(f"gpus-{size}", size, **given)))  # type: ignore[arg-type]
    count = nodes * GPUS * len(SIZES) // sum(SIZES)
    pods = [
        replace(x, name=f"p{at}", uid=f"p{at}") for at, x in enumerate(islice(cycle(models), count))
    ]
    profile = Profile.of(Plugin(native_guest(Trivial, "trivial")))
    scheduler = OfflineScheduler(profile, cluster, stock=True, preempt=False)

    def work() -> None:
        for each in pods:
            scheduler.put(each)
            scheduler.settle()

    return seconds(work) / count, len(cluster.pods)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="exit with 1 if a target is missed")
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    ratios = []
    for _ in range(args.rounds):
        (plain, placed), (claimed, also_placed) = (each_pod(args.nodes, x) for x in (False, True))
        assert placed == also_placed > args.nodes, (placed, also_placed)
        print(f"{args.nodes:,} nodes of {GPUS} GPUs, {placed:,} pods placed")
        print(f"  {RESOURCE}: {plain * 1e3:.2f} ms for each pod; a claim: {claimed * 1e3:.2f} ms")
        ratios.append(claimed / plain)
    print(f"  a claim takes {median(ratios):.2f} times as long; at most {MOST}")
    return int(args.check and median(ratios) > MOST)


if __name__ == "__main__":
    sys.exit(main())
