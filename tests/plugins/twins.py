"""Python plugins that behave like upstream's TinyGo test guests, one class for each variant.

The `Reads...` classes are the default variants, which only touch their parameters. Where a
TinyGo guest panics, its twin raises.
"""

from dataclasses import dataclass
from datetime import timedelta

from kubesched import (
    ActionType,
    BindPlugin,
    ClusterEvent,
    Code,
    EnqueueExtensions,
    EventType,
    FilterPlugin,
    NominatingMode,
    PermitPlugin,
    PostBindPlugin,
    PostFilterPlugin,
    PostFilterResult,
    PreBindPlugin,
    PreFilterExtensions,
    PreFilterPlugin,
    PreFilterResult,
    PreScorePlugin,
    ReservePlugin,
    Resource,
    ScoreExtensions,
    ScorePlugin,
    Status,
    klog,
)


def touch(*objects):
    for value in objects:
        bool(value.spec)


def judge_name(name):
    return Status(Code.ERROR if name == "bad" else Code.SUCCESS, f"name is {name}")


# guest/testdata/handle


class ReadsInFilter(PreFilterPlugin, FilterPlugin):
    def pre_filter(self, state, pod):
        touch(pod)

    def filter(self, state, pod, node_info):
        touch(pod, node_info.node)


class RejectWaitingPod(ReadsInFilter):
    def __init__(self, config, handle):
        self.handle = handle

    def filter(self, state, pod, node_info):
        uid = pod.metadata.uid
        return Status(Code.SKIP, f"UID is {uid}") if self.handle.reject_waiting_pod(uid) else None


class GetWaitingPod(RejectWaitingPod):
    def filter(self, state, pod, node_info):
        waiting = self.handle.get_waiting_pod(pod.metadata.uid)
        if waiting is None:
            return Status.error(f"No waiting pod found for UID: {pod.metadata.uid}")
        assert waiting == pod
        return None


# guest/testdata/filter


class ReadsInFiltering(ReadsInFilter, PostFilterPlugin, PreFilterExtensions):
    def post_filter(self, state, pod, codes):
        touch(pod)
        len(codes)
        return Status.success()

    def add_pod(self, state, pod, pod_to_add, node_info):
        touch(pod, node_info.node)

    def remove_pod(self, state, pod, pod_to_remove, node_info):
        touch(pod, node_info.node)


class PreFilter(ReadsInFiltering):
    def pre_filter(self, state, pod):
        return PreFilterResult([pod.spec.node_name]) if pod.spec.node_name else None


class Filter(ReadsInFiltering):
    def filter(self, state, pod, node_info):
        wanted = pod.spec.node_name
        if wanted and wanted != (name := node_info.node.metadata.name):
            return Status.unschedulable(f"{wanted} != {name}")
        return None


class PostFilter(ReadsInFiltering):
    def post_filter(self, state, pod, codes):
        wanted = pod.spec.node_name
        if not wanted:
            return Status.success()
        if codes.get(wanted) == Code.SUCCESS:
            return PostFilterResult(wanted)
        status = Status.unschedulable_and_unresolvable(f"{wanted} is unschedulable")
        return PostFilterResult(wanted, NominatingMode.NOOP, status)


class Extensions(ReadsInFiltering):
    def add_pod(self, state, pod, pod_to_add, node_info):
        name = node_info.node.metadata.name
        reason = f"Node name is {name} and PodInfo name is {pod_to_add.metadata.name}"
        return Status(judge_name(name).code, reason)

    def remove_pod(self, state, pod, pod_to_remove, node_info):
        return self.add_pod(state, pod, pod_to_remove, node_info)


# guest/testdata/score


class ReadsInScoring(PreScorePlugin, ScorePlugin, ScoreExtensions):
    _host_normalizes = True

    def pre_score(self, state, pod, nodes):
        touch(pod)
        len(nodes)

    def score(self, state, pod, node_info):
        touch(pod)
        return 0

    def normalize_score(self, state, pod, scores):
        touch(pod)


class PreScore(ReadsInScoring):
    def pre_score(self, state, pod, nodes):
        return Status(len(nodes))


class Score(ReadsInScoring):
    def score(self, state, pod, node_info):
        return 100 if node_info.name == pod.spec.node_name else 0


class Normalize(ReadsInScoring):
    def normalize_score(self, state, pod, scores):
        for name in scores:
            scores[name] *= 100


# guest/testdata/reserve, permit and bind


class Reserve(ReservePlugin):
    def reserve(self, state, pod, node_name):
        state[node_name, pod.spec.node_name] = "reserved"
        return judge_name(node_name)

    def unreserve(self, state, pod, node_name):
        del state[node_name, pod.spec.node_name]


class Permit(PermitPlugin):
    def permit(self, state, pod, node_name):
        if node_name == "wait":
            return Status.wait(timedelta(seconds=10), "name is wait")
        return judge_name(node_name)


class ReadsInBinding(PreBindPlugin, BindPlugin, PostBindPlugin):
    def pre_bind(self, state, pod, node_name):
        touch(pod)

    def bind(self, state, pod, node_name):
        touch(pod)

    def post_bind(self, state, pod, node_name):
        touch(pod)


class PreBind(ReadsInBinding):
    def pre_bind(self, state, pod, node_name):
        return judge_name(node_name)


class Bind(ReadsInBinding):
    def bind(self, state, pod, node_name):
        return judge_name(node_name)


class PostBind(ReadsInBinding):
    def post_bind(self, state, pod, node_name):
        if node_name == "bad":
            raise ValueError("name is bad")


# guest/testdata/cyclestate


class State(
    EnqueueExtensions, ReadsInFiltering, ReadsInScoring, ReservePlugin, PermitPlugin, ReadsInBinding
):
    """Fails unless each hook sees this cycle's pod, and just what earlier hooks wrote.

    The configuration is the number of cluster events to register.
    """

    def __init__(self, config, handle):
        added = ClusterEvent(Resource.NODE, ActionType.ADD)
        deleted = ClusterEvent(Resource.PERSISTENT_VOLUME, ActionType.DELETE)
        self.events = [[], [deleted], [added, deleted]][int(config or 0)]
        self.spec = None

    def events_to_register(self):
        return self.events

    def advance(self, state, pod, step, needs=(), refuses=()):
        assert pod.spec is self.spec
        assert state.keys() >= set(needs)
        assert state.keys().isdisjoint(refuses)
        state[step] = True

    def pre_filter(self, state, pod):
        assert pod.spec is not self.spec
        assert not state
        self.spec = pod.spec
        state["pre_filter"] = True

    def filter(self, state, pod, node_info):
        self.advance(state, pod, "filter", needs=["pre_filter"], refuses=["pre_score"])

    def add_pod(self, state, pod, pod_to_add, node_info):
        return None

    def remove_pod(self, state, pod, pod_to_remove, node_info):
        return None

    def post_filter(self, state, pod, codes):
        self.advance(state, pod, "post_filter", needs=["filter"], refuses=["pre_score"])
        return Status.success()

    def pre_score(self, state, pod, nodes):
        self.advance(state, pod, "pre_score", needs=["filter"], refuses=["pre_score"])

    def score(self, state, pod, node_info):
        self.advance(state, pod, "score", needs=["filter", "pre_score"])
        return 0

    def normalize_score(self, state, pod, scores):
        self.advance(state, pod, "normalize_score", needs=["filter", "score"])

    def reserve(self, state, pod, node_name):
        return None

    def unreserve(self, state, pod, node_name):
        assert "filter" in state

    def permit(self, state, pod, node_name):
        assert "filter" in state

    def pre_bind(self, state, pod, node_name):
        self.advance(state, pod, "pre_bind", refuses=["pre_bind"])

    def bind(self, state, pod, node_name):
        self.advance(state, pod, "bind", needs=["pre_bind"])

    def post_bind(self, state, pod, node_name):
        self.advance(state, pod, "post_bind", needs=["bind"])


# examples/advanced


@dataclass
class Config:
    reverse: bool = False


class Advanced(EnqueueExtensions, PreScorePlugin, ScorePlugin):
    """NodeNumber, except that the pod's digit is the last of `spec.nodeName`."""

    def __init__(self, config: Config | None, handle):
        if config is not None:
            klog.info("NodeNumberArgs is successfully applied")
        self.reverse = bool(config and config.reverse)
        self.handle = handle

    def events_to_register(self):
        return [ClusterEvent(Resource.NODE, ActionType.ADD)]

    def pre_score(self, state, pod, nodes):
        klog.info("execute PreScore on NodeNumber plugin", pod=pod)
        last = pod.spec.node_name[-1:]
        if last.isascii() and last.isdigit():
            state["digit"] = last
            self.handle.record_event(pod, EventType.NORMAL, "match lastNumber", "Continue")
        else:
            self.handle.record_event(pod, EventType.NORMAL, "not match lastNumber", "Skip")

    def score(self, state, pod, node_info):
        klog.info("execute Score on NodeNumber plugin", pod=pod)
        return 10 if node_info.name.endswith(state.get("digit", "")) != self.reverse else 0


# scheduler/test/testdata/test/*_from_global


class Constants(
    ReadsInFiltering, ReadsInScoring, ReservePlugin, PermitPlugin, PreBindPlugin, BindPlugin
):
    """Answers every hook with the `code` and the `value` in the pod's annotations."""

    def status(self, state, pod, *_):
        return Status(int(pod.metadata.annotations["code"]))

    def pre_filter(self, state, pod):
        return self.status(state, pod)

    add_pod = remove_pod = filter = pre_score = normalize_score = status
    reserve = pre_bind = bind = status

    def unreserve(self, state, pod, node_name):
        return None

    def post_filter(self, state, pod, codes):
        return PostFilterResult("", int(pod.metadata.annotations["value"]), self.status(state, pod))

    def score(self, state, pod, node_info):
        return int(pod.metadata.annotations["value"]) or self.status(state, pod)

    def permit(self, state, pod, node_name):
        timeout = timedelta(milliseconds=int(pod.metadata.annotations["value"]))
        return Status.wait(timeout) if timeout else self.status(state, pod)
