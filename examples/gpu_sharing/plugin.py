"""Shares GPUs between pods by fragmentation gradient descent (FGD). See README.md.

A pod asks for `example.com/gpu-milli`: 250 is a quarter of one GPU, and 2000 is two whole ones.
It goes where it leaves the least GPU capacity that typical pods could no longer use.

This plugin evicts pods: if no GPU has room for a pod, pods of lower priority make room on one GPU.
"""

import math
import random
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from kubesched import (
    MAX_NODE_SCORE,
    CycleState,
    FilterPlugin,
    Handle,
    NodeInfo,
    Pod,
    PreemptionPlugin,
    PreFilterPlugin,
    PreScorePlugin,
    Quantity,
    ReservePlugin,
    ScorePlugin,
    Status,
)
from kubesched.helpers import pod_requests

GPU = "example.com/gpu-milli"
CHOSEN = "example.com/gpu-index"
WHOLE = 1000
NONE = Quantity(0)
NO_GPU = Status.unschedulable("node(s) had no GPU with enough room")
NOT_WHOLE = Status.unschedulable_and_unresolvable(
    f"{GPU} is summed over the pod's containers, and a sum over {WHOLE} must be whole GPUs"
)

Choice = tuple[int, ...]
"""The numbers of some GPUs on one node."""


class Demand(NamedTuple):
    cpu: int
    gpus: int
    share: int
    """Of each of those GPUs. Like every amount here, it is in thousandths."""

    @classmethod
    def of(cls, cpu: Quantity, gpu: int) -> "Demand":
        return cls(cpu.milli_value, math.ceil(gpu / WHOLE), min(gpu, WHOLE))


class Free(NamedTuple):
    cpu: int
    gpus: tuple[int, ...]

    def choices(self, demand: Demand) -> list[Choice]:
        fitting = [number for number, left in enumerate(self.gpus) if left >= demand.share]
        if 0 < demand.share < WHOLE:
            return [(number,) for number in fitting]
        return [tuple(fitting[: demand.gpus])] if len(fitting) >= demand.gpus else []

    def tightest(self, choices: list[Choice]) -> Choice:
        return min(choices, key=lambda choice: [self.gpus[n] for n in choice], default=())

    def after(self, demand: Demand, choice: Choice) -> "Free":
        gpus = list(self.gpus)
        for number in choice:
            gpus[number] = max(gpus[number] - demand.share, 0)
        return Free(self.cpu - demand.cpu, tuple(gpus))


def demand_of(pod: Pod) -> Demand:
    requests = pod_requests(pod)
    return Demand.of(requests.get("cpu", NONE), requests.get(GPU, NONE).value)


def free_on(node_info: NodeInfo) -> Free:
    """The pods' annotations are the only record, so a restart loses nothing."""
    allocatable = node_info.node.status.allocatable
    count = allocatable.get(GPU, NONE).value // WHOLE
    free = Free(allocatable.get("cpu", NONE).milli_value, (WHOLE,) * count)
    unknown = []
    for pod in node_info.pods:
        demand, noted = demand_of(pod), pod.metadata.annotations.get(CHOSEN, "").split(",")
        choice = tuple(number for number in range(count) if str(number) in noted)
        if len(choice) == demand.gpus:
            free = free.after(demand, choice)
        else:
            unknown.append(demand)
    # Another scheduler placed these. Guess, or if nothing fits, trust none of the GPUs.
    for demand in sorted(unknown, key=lambda each: (each.share, each.gpus), reverse=True):
        free = free.after(demand, free.tightest(free.choices(demand) or [tuple(range(count))]))
    return free


@dataclass(frozen=True)
class Typical:
    gpu_milli: int
    cpu: Quantity = NONE
    weight: float = 1


@dataclass
class Config:
    typical_pods: tuple[Typical, ...] = (Typical(250), Typical(500), Typical(1000))
    policy: Literal["FGD", "BestFit", "Random"] = "FGD"
    """The other two are the paper's baselines."""
    seed: int = 0


class Plugin(
    PreFilterPlugin, FilterPlugin, PreScorePlugin, ScorePlugin, ReservePlugin, PreemptionPlugin
):
    watches = (Pod,)

    def __init__(self, config: Config, handle: Handle) -> None:
        self.handle, self.policy, self.random = handle, config.policy, random.Random(config.seed)
        total = sum(each.weight for each in config.typical_pods)
        self.typical = [
            (Demand.of(each.cpu, each.gpu_milli), each.weight / total)
            for each in config.typical_pods
        ]
        # Many nodes are alike and so are many pods, so most answers are known already.
        self.plan = lru_cache(2**16)(self.work_out)
        self.fragmentation = lru_cache(2**14)(self.unusable)

    def unusable(self, free: Free) -> float:
        """How much of the free GPU capacity the next pod is expected to be unable to use."""
        left = sorted(free.gpus)
        expected, everything = 0.0, sum(left)
        for (cpu, gpus, share), chance in self.typical:
            too_small = bisect_left(left, share)
            runs = gpus and cpu <= free.cpu and gpus <= len(left) - too_small
            expected += chance * (sum(left[:too_small]) if runs else everything)
        return expected

    def work_out(self, free: Free, demand: Demand) -> tuple[int, Choice] | None:
        """A node's score and the GPUs to take there, if the pod fits."""
        choices = free.choices(demand)
        if not choices:
            return None
        if self.policy != "FGD":
            after = free.after(demand, choice := free.tightest(choices))
            # As shares of the paper's largest node.
            spare = 0.5 * max(after.cpu, 0) / 128_000 + 0.5 * sum(after.gpus) / 8000
            return max(int(MAX_NODE_SCORE * (1 - spare)), 0), choice

        def rate(choice: Choice) -> int:
            gain = self.fragmentation(free) - self.fragmentation(free.after(demand, choice))
            return int(MAX_NODE_SCORE / (1 + math.exp(-gain / WHOLE)))

        # Of GPUs with equal room, only the first need be tried.
        firsts = [x for x in choices if len(x) != 1 or free.gpus.index(free.gpus[x[0]]) == x[0]]
        return max(((rate(choice), choice) for choice in firsts), key=lambda plan: plan[0])

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        demand = state["demand"] = demand_of(pod)
        if demand.gpus * demand.share != pod_requests(pod).get(GPU, 0):
            return NOT_WHOLE
        return None if demand.gpus else Status.skip()

    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> Status | None:
        return None if self.plan(node_info.cached(free_on), state["demand"]) else NO_GPU

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> None:
        if self.policy == "Random":
            state["drawn"] = self.random.choice(nodes).name

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        if "drawn" in state:
            return MAX_NODE_SCORE if node_info.name == state["drawn"] else 0
        plan = self.plan(node_info.cached(free_on), state["demand"])
        return plan[0] if plan else 0

    def reserve(self, state: CycleState, pod: Pod, node_name: str) -> Status | None:
        free, demand = self.handle.nodes[node_name].cached(free_on), state["demand"]
        plan = self.plan(free, demand)
        if plan is None:
            return NO_GPU
        choice = self.random.choice(free.choices(demand)) if self.policy == "Random" else plan[1]
        if choice:
            self.handle.annotate(pod, {CHOSEN: ",".join(map(str, choice))})
        return None

    def unreserve(self, state: CycleState, pod: Pod, node_name: str) -> None:
        """Nothing to undo: the annotation goes with the reservation."""
