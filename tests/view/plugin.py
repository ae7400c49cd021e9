"""Reports what it sees of the cluster. An annotation named for a hook is Python to run there."""

import copy
import json
import time
from datetime import UTC, datetime, timedelta

from kubesched import (
    FilterPlugin,
    PermitPlugin,
    Pod,
    PostBindPlugin,
    PreBindPlugin,
    PreFilterExtensions,
    QueueSortPlugin,
    ReservePlugin,
    Status,
    Watch,
    helpers,
    klog,
)

WAIT = Status.wait(timedelta(seconds=5))
NAMES = {"copy": copy, "Status": Status, "wait": WAIT, "helpers": helpers}
NAMES |= {"time": time, "UTC": UTC, "datetime": datetime, "timedelta": timedelta}


class Plugin(
    FilterPlugin,
    PreFilterExtensions,
    ReservePlugin,
    PermitPlugin,
    PreBindPlugin,
    PostBindPlugin,
    QueueSortPlugin,
):
    watches = (
        Pod,
        Watch("v1", "ConfigMap", namespace="prices"),
        Watch("example.com/v1", "Rack"),
    )

    usage_half_life = timedelta(days=1)

    def __init__(self, config, handle):
        self.started = time.time()
        if config:
            self.usage_half_life = eval(config, {**NAMES})
        self.handle = handle
        self.prices = handle.objects("ConfigMap")
        self.computed = []

    def names(self, node_info):
        self.computed.append(node_info.name)
        return [pod.metadata.name for pod in node_info.pods]

    def do(self, hook, state, pod, **given):
        if source := pod.metadata.annotations.get(hook):
            scope = {"self": self, "handle": self.handle, "state": state, "pod": pod, **given}
            result = eval(source, NAMES | scope)
            if isinstance(result, Status):
                return result
            klog.info("saw", hook=hook, value=json.dumps(result, default=str))
        return None

    def queue_key(self, pod):
        return eval(pod.metadata.annotations.get("queue_key", "()"), NAMES | vars(self))

    def time_limit(self, pod):
        return eval(pod.metadata.annotations.get("time_limit", "None"), {**NAMES})

    def account(self, pod):
        return eval(pod.metadata.annotations.get("account", "'all'"))

    def filter(self, state, pod, node_info):
        return self.do("filter", state, pod, node=node_info)

    def add_pod(self, state, pod, pod_to_add, node_info):
        return self.do("add_pod", state, pod, node=node_info)

    def remove_pod(self, state, pod, pod_to_remove, node_info):
        return self.do("remove_pod", state, pod, node=node_info)

    def reserve(self, state, pod, node_name):
        return self.do("reserve", state, pod, node=self.handle.nodes[node_name])

    def unreserve(self, state, pod, node_name):
        self.do("unreserve", state, pod)

    def permit(self, state, pod, node_name):
        return self.do("permit", state, pod, node=self.handle.nodes[node_name])

    def pre_bind(self, state, pod, node_name):
        return self.do("pre_bind", state, pod)

    def post_bind(self, state, pod, node_name):
        self.do("post_bind", state, pod)
