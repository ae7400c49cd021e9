"""The containers of a scheduler's pod.

Probes come to the pod's address, so that is where health and metrics are served. The extender's
own port stays on loopback, where only the scheduler can reach it.
"""

import re
from collections.abc import Sequence

from kubesched._internal import InputError
from kubesched_deploy.deployment._identity import Manifest

CONFIG_FOLDER, CONFIG_FILE = "/etc/kubesched", "scheduler.yaml"
_SECRET_FOLDER, SECRET_FILE = "/etc/kubesched-secret", "config"
PLUGIN_FOLDER = "/plugin"
"""Where the Dockerfile of `kubesched new` puts the source, or main.wasm."""
MODULE = "/module/main.wasm"
MODULE_IN_IMAGE = f"{PLUGIN_FOLDER}/main.wasm"
EXTENDER_PORT, PLUGIN_PORT, SCHEDULER_PORT = 8888, 8889, 10259
EXTENDER_URL = f"http://127.0.0.1:{EXTENDER_PORT}"

_START_UP_SECONDS = 600
_POD_IP = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
_COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_IMAGE = re.compile(
    rf"(?:(?:[A-Za-z0-9.-]+|\[[0-9a-f:]+\])(?::\d+)?/)?{_COMPONENT}(?:/{_COMPONENT})*"
    r"(?::\w[\w.-]{0,127})?(?:@\w+:[0-9a-f]{32,})?",
    re.ASCII,
)


def scheduler(image: str, program: str, *, with_module: bool) -> Manifest:
    command = [
        _literal(program),
        f"--config={CONFIG_FOLDER}/{CONFIG_FILE}",
        "--bind-address=$(POD_IP)",
        f"--secure-port={SCHEDULER_PORT}",
        # The lookup needs a binding in kube-system, which a managed cluster may not allow.
        "--authentication-skip-lookup",
        "--authorization-always-allow-paths=/healthz,/livez,/readyz,/metrics",
    ]
    mounts = [{"name": "config", "mountPath": CONFIG_FOLDER, "readOnly": True}]
    if with_module:
        mounts.append({"name": "module", "mountPath": "/module", "readOnly": True})
    return _container(
        "scheduler",
        image,
        command,
        env=[_POD_IP],
        ports=[{"name": "scheduler", "containerPort": SCHEDULER_PORT}],
        **_probes({"port": "scheduler", "scheme": "HTTPS"}, started="/livez", alive="/livez"),
        # No limit: its memory grows with the cluster.
        resources={"requests": {"cpu": "200m", "memory": "512Mi"}},
        volumeMounts=mounts,
    )


def sidecar(
    image: str, plugin: str, flags: Sequence[str], *, with_config: bool, with_secret: bool
) -> Manifest:
    """As an init container that keeps running, it is ready first and stopped last."""
    command = [
        *("kubesched", "serve", _literal(plugin), "--in-cluster", f"--port={EXTENDER_PORT}"),
        *("--probe-host=$(POD_IP)", f"--probe-port={PLUGIN_PORT}"),
        *map(_literal, flags),
    ]
    mounts: list[Manifest] = [{"name": "scratch", "mountPath": "/tmp"}]
    if with_config:
        command.append(f"--scheduler-config={CONFIG_FOLDER}/{CONFIG_FILE}")
        mounts.append({"name": "config", "mountPath": CONFIG_FOLDER, "readOnly": True})
    if with_secret:
        command.append(f"--guest-config-file={_SECRET_FOLDER}/{SECRET_FILE}")
        mounts.append({"name": "secret", "mountPath": _SECRET_FOLDER, "readOnly": True})
    return _container(
        "plugin",
        image,
        command,
        restartPolicy="Always",
        env=[_POD_IP, {"name": "HOME", "value": "/tmp"}],
        ports=[{"name": "plugin", "containerPort": PLUGIN_PORT}],
        **_probes({"port": "plugin"}, started="/readyz", alive="/healthz"),
        resources={"requests": {"cpu": "200m", "memory": "256Mi"}, "limits": {"memory": "2Gi"}},
        volumeMounts=mounts,
    )


def module_copier(image: str, module: str) -> Manifest:
    return _container(
        "plugin",
        image,
        ["cp", "--", _literal(module), MODULE],
        resources={"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "64Mi"}},
        volumeMounts=[{"name": "module", "mountPath": "/module"}],
    )


def _container(name: str, image: str, command: list[str], **fields: object) -> Manifest:
    if len(image) > 512 or not _IMAGE.fullmatch(image):
        raise InputError(f"{image!r} is not an image, such as registry.example.com/cheap:1.0")
    confined = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": True,
    }
    return {
        "name": name,
        "image": image,
        "command": command,
        **fields,
        "securityContext": confined,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _probes(target: dict[str, str], *, started: str, alive: str) -> Manifest:
    def probe(path: str, period: int, failures: int) -> Manifest:
        timing = {"periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures}
        return {"httpGet": {"path": path, **target}, **timing}

    return {
        "startupProbe": probe(started, 2, _START_UP_SECONDS // 2),
        "livenessProbe": probe(alive, 10, 6),
        "readinessProbe": probe("/readyz", 5, 3),
    }


def _literal(text: str) -> str:
    """The kubelet would expand $(NAME), and make $ of $$."""
    return text.replace("$", "$$")
