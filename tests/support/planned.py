"""A real scheduler beside a server that plans, with a witness to what becomes of each pod."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import yaml

from kubesched_extender.needs import UNGATE
from support import examples, served
from support.cluster import ApiError, failure_of
from support.extender import until
from support.gating import gating
from support.witness import Witness

GANGS, QUOTAS = examples.FOLDER / "gang", examples.FOLDER / "elastic_quota"
QUOTA_API = "scheduling.x-k8s.io/v1alpha1"


def pod(name, cpu=1, priority=0, team="default", **more):
    made = served.pod(name, cpu, **more)
    made["metadata"]["namespace"] = team
    if priority:
        made["spec"]["priorityClassName"] = f"priority-{priority}"
    return made


def gang(name, size, members=None, **more):
    labels = {"example.com/gang": name, "example.com/gang-size": str(size)}
    numbers = range(size) if members is None else members
    return [pod(f"{name}-{number}", labels=labels, **more) for number in numbers]


def on_nodes(pods, per_node=1, first=0):
    for number, each in enumerate(pods):
        each["spec"]["nodeName"] = f"n{first + number // per_node}"
    return pods


class Planned(served.Rig):
    def __init__(self, cluster, folder, stack, priorities=(10, 100)):
        super().__init__(cluster, folder, stack)
        self.seen = stack.enter_context(Witness(cluster))
        for value in priorities:
            metadata = {"name": f"priority-{value}"}
            self.ensure("scheduling.k8s.io/v1", "PriorityClass", metadata=metadata, value=value)

    def gate(self):
        """Have the API server gate every new pod, as after `kubesched manifests --gate`."""
        self._stack.enter_context(gating(self.cluster, GANGS))
        self.rules, self.flags = [UNGATE], ["--scheduler-name=default-scheduler"]
        return self

    def ensure(self, api_version, kind, **fields):
        try:
            self.cluster.create({"apiVersion": api_version, "kind": kind, **fields})
        except ApiError as error:
            if error.code != 409:
                raise

    def nodes(self, count, cpu=1):
        served.create_nodes(self.cluster, [served.node(f"n{n}", cpu) for n in range(count)])

    def add(self, *pods, in_order=False):
        def create(each):
            self.cluster.request("POST", self.path(each), each)

        with ThreadPoolExecutor(1 if in_order else 4) as pool:
            list(pool.map(create, pods))

    def path(self, pod):
        return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods"

    def delete(self, *names):
        for name in names:
            path = self.path(until(lambda name=name: self.seen.pods.get(name)))
            self.cluster.request("DELETE", f"{path}/{name}?gracePeriodSeconds=0")

    def quotas(self, **teams):
        """Give each team its minimum and maximum of CPUs."""
        definition = yaml.safe_load((QUOTAS / "crd.yaml").read_text(encoding="utf-8"))
        self.ensure(definition.pop("apiVersion"), definition.pop("kind"), **definition)
        until(lambda: self.cluster.resource(QUOTA_API, "ElasticQuota"))
        for team, (least, most) in teams.items():
            self.ensure("v1", "Namespace", metadata={"name": team})
            with contextlib.suppress(ApiError):
                path = f"/apis/{QUOTA_API}/namespaces/{team}/elasticquotas/quota"
                self.cluster.request("DELETE", path)
            spec = {"min": {"cpu": least}, "max": {"cpu": most}}
            metadata = {"name": "quota", "namespace": team}
            self.ensure(QUOTA_API, "ElasticQuota", metadata=metadata, spec=spec)

    def describe(self, name):
        """Return the messages that `kubectl describe pod` would show."""
        about = (x for x in self.cluster.events() if x["involvedObject"]["name"] == name)
        condition = name in self.seen.pods and failure_of(self.seen.pods[name])
        return "\n".join([condition or "", *(f"{x['reason']}: {x['message']}" for x in about)])

    def says(self, name, words):
        until(lambda: words in self.describe(name), pause=0.2)

    def queue_holds(self, queue, pods):
        """Wait for the metric: the server counts its queues only now and then."""
        wanted = "kubesched_queue_pods", {"queue": queue}, pods
        until(lambda: wanted in [(x.name, x.labels, x.value) for x in self.server.samples()])

    def settle(self):
        """Wait until every pod has been tried, and the server has nothing left to do."""

        def state():
            pods = self.cluster.pods().values()
            tried = all(x["spec"].get("nodeName") or failure_of(x) for x in pods)
            leaving = self.seen.linger is not None and any(
                "deletionTimestamp" in x["metadata"] for x in pods
            )
            busy = map(
                self.server.metric, ("kubesched_outstanding_work", "kubesched_reserved_pods")
            )
            placed = {(x["metadata"]["name"], x["spec"].get("nodeName")) for x in pods}
            return tried and not leaving and not any(busy) and [placed]

        def steady():
            before = state()
            time.sleep(0.5)
            return before and before == state()

        until(steady)
