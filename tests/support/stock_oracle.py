"""Records what a real kube-scheduler does with a cluster, and replays it with `--stock`.

The scheduler gives its reasons for refusing nodes only when it refuses all of them. So each pod is
tried twice. The first time, an extender refuses every node that the built-in filters passed, and
the pod's message counts the reasons. The second time, the pod is scored and bound.

The scheduler breaks ties at random, so each replayed cycle starts from the recorded placements.
To record a version's sample for the default tests, put its programs on PATH, and run in `tests`:

    python -m support.stock_oracle
"""

import gzip
import json
import re
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from kubesched_host.records import UNSCHEDULABLE
from kubesched_scheduler.cluster import Store
from kubesched_scheduler.manifests import load_inputs
from kubesched_scheduler.profiles import open_configuration
from kubesched_scheduler.scheduling import schedule
from kubesched_scheduler.stock import OLDEST, Version, code_in_cluster, is_about_pod, reasons
from support import full_cluster, stage
from support.cluster import LOOPBACK, control_plane, failure_of, node_of

_SAMPLES = Path(__file__).parents[1] / "scheduler" / "stock" / "recorded"
_PROBE = "probe"
_DEVICES = "resource.k8s.io/v1"
FAILED, TIMED_OUT = "the filter failed", "timed out trying to allocate"
SILENT = ("VolumeBinding", "DynamicResources")
"""Their scores are 0 for most pods, for which `--stock` shows no column."""


def sample_of(version):
    return _SAMPLES / f"{version}.json.gz"


def sample_seeds(version):
    """Each version has six clusters of its own, so four recordings cover 24."""
    first = 6 * (version.minor - OLDEST.minor)
    return range(first, first + 6)


def version_of(cluster):
    return Version.parse(cluster.request("GET", "/version")["gitVersion"])


class _Refuser(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        names = request["NodeNames"]
        reply = {"NodeNames": names}
        if _PROBE in request["Pod"]["metadata"].get("annotations", {}):
            self.server.offered = names
            reply = {"NodeNames": [], "FailedAndUnresolvableNodes": dict.fromkeys(names, _PROBE)}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@contextmanager
def _refuser():
    with ThreadingHTTPServer((LOOPBACK, 0), _Refuser) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def _collection(manifest):
    version, kind = manifest["apiVersion"], manifest["kind"].lower()
    namespace = manifest["metadata"].get("namespace")
    scope = f"/namespaces/{namespace}" if namespace else ""
    plural = f"{kind}es" if kind.endswith("s") else f"{kind}s"
    return f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{plural}"


def _path(manifest):
    return f"{_collection(manifest)}/{manifest['metadata']['name']}"


def _create(cluster, manifest):
    """Create an object with its status, and return it as it is stored."""
    stored = cluster.request("POST", _collection(manifest), manifest)
    if manifest["kind"] != "Node" and "status" in manifest:
        stored["status"] |= manifest["status"]
        stored = cluster.request("PUT", f"{_path(stored)}/status", stored)
    stored["metadata"].pop("managedFields", None)
    return stored


def _remove(cluster, manifest):
    """Delete an object. No controller runs that would take off its finalizers."""
    left = cluster.request("DELETE", _path(manifest))
    if left.get("metadata", {}).pop("finalizers", None):
        cluster.request("PUT", _path(manifest), left)


def _load(cluster, scenario):
    """Create the cluster, and return a dump of it."""
    dump = []
    for name, labels in full_cluster.NAMESPACES.items():
        namespace = {"apiVersion": "v1", "kind": "Namespace"}
        namespace["metadata"] = {"name": name, "labels": labels}
        known = cluster.answers(_path(namespace))
        verb, path = ("PUT", _path(namespace)) if known else ("POST", _collection(namespace))
        dump.append(cluster.request(verb, path, namespace))
    terminating, uids = scenario.running[:2], {}
    for each in (*scenario.nodes, *scenario.running, *scenario.objects):
        if each["kind"] == "PersistentVolumeClaim":
            for owner in each["metadata"].get("ownerReferences", ()):
                owner["uid"] = uids[owner["name"]]
        stored = _create(cluster, each)
        uids[each["metadata"]["name"]] = stored["metadata"]["uid"]
        leaves = each in terminating or each["metadata"]["name"] == "leaving"
        dump.append(cluster.request("DELETE", _path(each)) if leaves else stored)
    return dump


def _nominate(cluster, pod, node):
    """A scheduling gate keeps the pod waiting, so that its nomination lasts."""
    spec = {"priorityClassName": "system-cluster-critical", "schedulingGates": [{"name": "wait"}]}
    waiting = pod | {"spec": pod["spec"] | spec, "status": {"nominatedNodeName": node}}
    return _create(cluster, waiting)


def _try(cluster, scheduler, pod):
    """Return the pod as it was created, and as it is after the scheduler's first attempt."""
    created = _create(cluster, pod)

    def settled():
        for _ in range(10):  # An attempt takes milliseconds, and `wait_for` pauses for 100.
            now = cluster.request("GET", _path(pod))
            if node_of(now) or failure_of(now):
                return now
            time.sleep(0.005)
        return None

    tried = scheduler.wait_for(settled, "the pod to be tried")
    if not node_of(tried):
        cluster.request("DELETE", _path(pod))
    return created, tried


def record(cluster, scenario):
    """Return the inputs as the API server stored them, and the scheduler's answer for each pod."""
    config = stage.configuration(scenario.profile) | {"percentageOfNodesToScore": 100}
    pods, answers, placements = [], {}, {}
    try:
        dump = _load(cluster, scenario)
        with _refuser() as refuser:
            url = f"http://{LOOPBACK}:{refuser.server_port}"
            extenders = [{"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True}]
            if scenario.ignored:
                managed = [{"name": name, "ignoredByScheduler": True} for name in scenario.ignored]
                extenders.append({"urlPrefix": url, "managedResources": managed})
            config["extenders"] = [each | {"httpTimeout": "60s"} for each in extenders]
            with cluster.scheduler(config) as scheduler:
                # The scheduler notes a gated pod's nomination only if it sees the update.
                first = stage.pod("first", nodeSelector={"no": "node"})
                first["metadata"]["namespace"] = "default"
                _try(cluster, scheduler, first)
                dump += [_nominate(cluster, *each) for each in scenario.nominated]
                for pod in scenario.pending:
                    name, refuser.offered = pod["metadata"]["name"], []
                    marked = pod["metadata"] | {"annotations": {_PROBE: ""}}
                    created, tried = _try(cluster, scheduler, pod | {"metadata": marked})
                    answers[name] = _refusals(failure_of(tried), refuser.offered)
                    if refuser.offered:
                        created, tried = _try(cluster, scheduler, pod)
                        placements[name] = node_of(tried)
                    pods.append(created)
                scores, totals = scheduler.scores(), scheduler.totals()
        claims = cluster.request("GET", f"/apis/{_DEVICES}/resourceclaims")["items"]
    finally:
        for each in scenario.objects:
            if cluster.answers(_path(each)):
                _remove(cluster, each)
    for name, answer in answers.items():
        answer |= {"scores": scores.get(name, {}), "totals": totals.get(name, {})}
        for by_plugin in answer["scores"].values():
            by_plugin.pop(url, None)  # The extender scores every node 0.
            for plugin in SILENT:
                if by_plugin.get(plugin) == 0:
                    del by_plugin[plugin]
    inputs = {"version": str(version_of(cluster)), "config": config, "dump": dump, "pods": pods}
    claims = [x | {"apiVersion": _DEVICES, "kind": "ResourceClaim"} for x in claims]
    for each in claims:
        each["metadata"].pop("managedFields", None)
        if cluster.answers(_path(each)):  # The scheduler has made it.
            _remove(cluster, each)
    return inputs | {"answers": answers, "nodes": placements, "claims": claims}


def _refusals(message, feasible):
    """Read a message such as "0/3 nodes are available: 1 probe, 2 Insufficient cpu. ..."."""
    filters, _, preemption = message.partition(" preemption: ")
    summary = re.match(r"0/\d+ nodes are available: (.*?)\.(?: |$)", filters)
    if 'running "DynamicResources" filter plugin' in message:
        reason = TIMED_OUT if TIMED_OUT in message else FAILED
        return {"feasible": [], "reasons": [reason], "resolvable": 0}
    assert summary, message
    tried = re.search(r"(\d+) No preemption victims", preemption)
    return {
        "feasible": sorted(feasible),
        "reasons": [text for text in summary[1].split(", ") if text != f"{len(feasible)} {_PROBE}"],
        "resolvable": int(tried[1]) if tried else 0,
    }


def replay(recording, folder, placed=lambda cluster, pod: None):
    """Return our answer for each pod of a recording, read from files as `kubesched run` would.

    `placed` is called for each pod that has been put on its recorded node.
    """
    documents = {key: {"kind": "List", "items": recording[key]} for key in ("dump", "pods")}
    for name, document in (documents | {"config": recording["config"]}).items():
        (folder / name).write_text(json.dumps(document), encoding="utf-8")
    has_pods = any(each["kind"] == "Pod" for each in recording["dump"])
    inputs = load_inputs(folder / "dump", folder / "dump" if has_pods else None)
    cluster, answers = Store([*inputs.nodes, *inputs.pods, *inputs.objects]), {}
    version = Version.parse(recording["version"])
    with open_configuration(folder / "config", warn=lambda _: None, version=version) as opened:
        for pod in load_inputs(folder / "dump", folder / "pods").pods:
            [cycle] = schedule(opened.profiles, cluster, [pod], stock=True)
            answers[pod.name] = _answer(cycle)
            cluster.delete(pod)
            if node := recording["nodes"].get(pod.name):
                cluster.put(pod.on_node(node))
                placed(cluster, pod)
    return answers


def _answer(cycle):
    verdicts = cycle.refused.values()
    counts = Counter(text for verdict in verdicts for text in reasons(verdict))
    texts = sorted(f"{count} {text}" for text, count in counts.items())
    if any(text.startswith("device claim") for text in counts):
        counts = [FAILED]
    return {
        "feasible": sorted(cycle.feasible),
        "reasons": list(counts) if any(map(is_about_pod, verdicts)) else texts,
        "resolvable": sum(code_in_cluster(verdict) == UNSCHEDULABLE for verdict in verdicts),
        "scores": {node: _heard(cycle.weighted(node)) for node in cycle.totals if cycle.scores},
        "totals": cycle.totals if cycle.scores else {},
    }


def _heard(scores):
    return {plugin: score for plugin, score in scores.items() if score or plugin not in SILENT}


def _record_sample():
    recordings = {}
    with tempfile.TemporaryDirectory() as folder, control_plane(Path(folder)) as cluster:
        version = version_of(cluster)
        for seed in sample_seeds(version):
            cluster.clear()
            recordings[seed] = record(
                cluster, full_cluster.generate(seed, version=version, pods=40)
            )
    text = json.dumps(recordings, separators=(",", ":"))
    sample_of(version).write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    _record_sample()
