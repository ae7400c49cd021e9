"""Lists what programs can rely on, one fact to a line. To pin a release, from the root:

PYTHONPATH=tests python tests/released/surface.py > tests/released/surface.txt

The facts about `compare` need etcd, kube-apiserver and kube-scheduler on PATH.
"""

import enum
import importlib
import inspect
import json
import re
import tempfile
from pathlib import Path

import yaml
from hypothesis.strategies import SearchStrategy

from kubesched_scheduler.plugins import open_guest
from support import examples, extender
from support.command import kubesched
from support.mock_api import MockApi
from support.shim import answers, module

MODULES = ("", ".v1", ".helpers", ".klog", ".testing", ".testing.strategies")
HERE = Path(__file__).parent
BY_NAME = {"nodes", "scores", "rawScores", "normalizedScores", "pairs", "imports", "versions"}
BY_NAME |= {"reasons", "allocation", "zones", "fullness", "placements", "pendingPods", "refused"}
"""JSON objects whose keys are data."""
OPERATOR = re.compile(
    r"__(r?(add|sub|mul|truediv|floordiv|mod)|lt|le|gt|ge|neg|abs|int|float|bool|len|iter"
    r"|getitem|contains|enter|exit)__"
)


def parameters(name, function):
    """A parameter may gain a default, and a new one may follow. Nothing else may change."""
    try:
        listed = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return
    for place, each in enumerate(listed):
        # A deferred strategy's repr changes once it has been used.
        shown = "a strategy" if isinstance(each.default, SearchStrategy) else repr(each.default)
        default = "" if each.default is each.empty else f" = {shown}"
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name}({each.kind.description})"
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{name}(at {place}{default})"
        if each.kind in (each.KEYWORD_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{name}({each.name}{default})"
    needed = (p for p in listed if p.default is p.empty and p.kind is not p.VAR_KEYWORD)
    yield f"{name}() needs {[each.name for each in needed]}"


def members(name, cls):
    if issubclass(cls, enum.Enum):
        yield from (f"{name}.{key} = {item.value!r}" for key, item in cls.__members__.items())
        return
    ours = [base for base in cls.__mro__ if base.__module__.startswith("kubesched")]
    for key in {key for base in ours for key in (*vars(base), *inspect.get_annotations(base))}:
        if not key.startswith("_") or OPERATOR.fullmatch(key):
            yield f"{name}.{key}"
            if not key.startswith("_") and inspect.isroutine(found := getattr(cls, key, None)):
                yield from parameters(f"{name}.{key}", found)
    if inspect.isabstract(cls):
        yield f"{name} asks for {sorted(cls.__abstractmethods__)}"
    elif cls.__name__ not in ("Handle", "NodeInfo", "Session"):  # Only kubesched makes these.
        yield from parameters(name, cls)


def python_names():
    for suffix in MODULES:
        imported = importlib.import_module(f"kubesched{suffix}")
        for key in imported.__all__:
            name, value = f"kubesched{suffix}.{key}", getattr(imported, key)
            yield f"{name} = {value}" if type(value) is int else name
            if inspect.isclass(value):
                yield from members(name, value)
            elif callable(value):
                yield from parameters(name, value)


def flags():
    for command in re.findall(r"^    (\w+) ", kubesched("--help").out, re.M):
        for line in re.findall(r"^  (-.*?)(?:  |$)", kubesched(command, "--help").out, re.M):
            yield from (f"{command} {flag}" for flag in re.findall(r"(?:^| )(--?[\w-]+)", line))


def keys(path, value):
    if isinstance(value, list):
        for item in value:
            yield from keys(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            inner = f"{path}.{'*' if path.rpartition('.')[2] in BY_NAME else key}"
            yield inner
            yield from keys(inner, item)


def json_keys(folder):
    cluster = HERE / "cluster.yaml"
    files = "--config", cluster, "--nodes", cluster, "--pods", cluster
    stand_in = f"--plugin=everything={HERE / 'everything.py'}"
    yield from keys("run ", kubesched("run", *files, stand_in, "--explain", "-o", "json").json)
    (wasm := folder / "main.wasm").write_bytes(module(answers(filter=0)))
    yield from keys("inspect ", kubesched("inspect", wasm, "-o", "json").json)


def served(folder):
    with extender.serving_nodes("ab", folder / "log", HERE / "everything.py") as server:
        body = extender.args(extender.pod(), ["a", "b"])
        for verb in ("filter", "prioritize"):
            answer = server.post(verb, body)[1]
            answer = answer[0] if isinstance(answer, list) else answer
            yield from (f"serve /{verb} {key}" for key in answer)
        yield f"serve /healthz {server.send('GET', '/healthz')[0]}"
        text = server.send("GET", "/metrics")[1].decode()
    yield from metrics(text)


def metrics(text):
    for family in extender.prometheus.text_string_to_metric_families(text):
        for sample in family.samples:
            # These two labels name one build of one plugin.
            labels = {k: "*" if k in ("digest", "version") else v for k, v in sample.labels.items()}
            yield f"metric {family.type} {sample.name} {json.dumps(labels, sort_keys=True)}"


def served_with_a_watch(folder):
    pod = extender.pod()
    named = {"Pod": pod, "NodeNames": ["a"]}
    bodies = {
        "filter": named,
        "score": named,
        "preempt": {"Pod": pod, "NodeNameToMetaVictims": {"a": {"Pods": []}}},
        "bind": {"PodName": "web", "PodNamespace": "shop", "PodUID": "uid-web", "Node": "a"},
    }
    with MockApi() as api:
        api.put("Node", extender.node("a"))
        api.put("Pod", pod)
        flags = api.kubeconfig(folder), "--timeout=0"
        with extender.Server(folder / "log", HERE / "watching.py", *flags) as server:
            server.wait_until_ready()
            for verb, body in bodies.items():
                answer = server.post(verb, json.dumps(body))
                yield f"serve with a watch /{verb} {json.dumps(answer)}"
            yield from metrics(server.send("GET", "/metrics")[1].decode())


def declarations():
    """Yield what a plugin gets for `watches`, `cached`, `reuse_scores` and `keep_nodes`."""
    cluster = HERE / "cluster.yaml"
    files = "--nodes", cluster, "--pods", cluster
    for pod in kubesched("run", HERE / "watching.py", *files, "-o", "json").json["pods"]:
        totals = {name: node.get("total") for name, node in pod["nodes"].items()}
        yield f"watches, cached and reuse_scores give {pod['name']} {totals}"
    yield f"keep_nodes exports {sorted(open_guest(HERE / 'keeping.py').exports)}"


def deployed():
    """Yield the names by which a later `kubectl apply` must find the same objects."""
    flags = "--image=example.com/watching:1", "--monitoring", "--kubernetes-version=1.35.4"
    for each in yaml.safe_load_all(kubesched("manifests", HERE / "watching.py", *flags).out):
        metadata, spec = each["metadata"], each.get("spec", {})
        name = f"manifests {each['kind']} {metadata.get('namespace', '')}/{metadata['name']}"
        if each["kind"] != "ConfigMap":  # Its name has a digest of the configuration.
            yield name
        # The API server refuses a change to either field.
        for fixed in filter(None, (each.get("roleRef"), spec.get("selector"))):
            yield f"{name} {json.dumps(fixed, sort_keys=True)}"
        for group in spec.get("groups", ()):
            yield from (f"manifests alert {rule['alert']}" for rule in group["rules"])


def compared():
    """Return the keys of `compare`'s JSON, which takes a real control plane."""
    example = examples.FOLDER / "zone"
    files = "--nodes", example / "nodes.yaml", "--pods", example / "pods.yaml"
    return set(keys("compare.json ", kubesched("compare", example, *files, "-o", "json").json))


def surface():
    """Return every fact but those of `compared`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        commands = (*json_keys(folder), *served(folder), *served_with_a_watch(folder), *deployed())
        return {*python_names(), *flags(), *declarations(), *commands}


if __name__ == "__main__":
    print(*sorted(surface() | compared()), sep="\n")
