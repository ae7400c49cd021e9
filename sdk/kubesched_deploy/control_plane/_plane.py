"""Starts etcd and kube-apiserver, and gives other programs what they need to reach them."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, Self

from kubesched_deploy.control_plane._client import Client
from kubesched_deploy.control_plane._process import LOOPBACK, Process, reserve_port
from kubesched_scheduler.manifests import dump_yaml

_RATE = 5000
"""Requests a second, so that the scheduler's own limit of 50 is not what gets measured."""

_ETCD, _ETCD_PEER = "unix://etcd:0", "unix://peer:0"
"""Sockets in the control plane's private folder. On a port, any user could read the cluster."""


class ControlPlane(Client):
    """Runs for its `with` block, with its files in `folder`. `flags` are the API server's."""

    def __init__(self, folder: Path, flags: Sequence[str] = ()) -> None:
        super().__init__(reserve_port(self), folder / "apiserver.crt", secrets.token_hex(16))
        self.folder = folder.absolute()
        self.folder.chmod(0o700)
        self._flags = flags
        self._running = ExitStack()
        self._numbers = count(1)

    def __enter__(self) -> Self:
        with ExitStack() as self._running:
            self._running.callback(self.disconnect)
            self._etcd = self._start_etcd()
            self._start_api_server()
            self._running = self._running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def check(self) -> None:
        self._etcd.check()
        self.api_server.check()

    @contextmanager
    def api_server_down(self) -> Iterator[None]:
        """Kill the API server, and start it again on the same port and data afterwards."""
        self.api_server.kill()
        self.disconnect()
        try:
            yield
        finally:
            self._start_api_server()

    def kubeconfig(self, token: str | None = None) -> Path:
        """Write a kubeconfig, for an administrator unless another token is given."""
        server = {
            "server": f"https://{LOOPBACK}:{self.port}",
            "certificate-authority": str(self.certificate),
        }
        name = "throwaway"
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": server}],
            "users": [{"name": name, "user": {"token": token or self.token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": name,
        }
        return self._write("kubeconfig", config)

    def scheduler_file(self, config: Mapping[str, Any], *, elect: bool = False) -> Path:
        """Write a KubeSchedulerConfiguration that reaches this API server, and no other."""
        connection = {"kubeconfig": str(self.kubeconfig()), "qps": _RATE, "burst": _RATE}
        election = {**config.get("leaderElection", {}), "leaderElect": elect}
        local = {"clientConnection": connection, "leaderElection": election}
        return self._write("scheduler", {**config, **local})

    def new_path(self, stem: str, suffix: str) -> Path:
        """Return a path in the control plane's folder that nothing has used yet."""
        return self.folder / f"{stem}-{next(self._numbers)}{suffix}"

    def _write(self, stem: str, content: object) -> Path:
        path = self.new_path(stem, ".yaml")
        path.write_text(dump_yaml(content), encoding="utf-8")
        return path

    def _start_etcd(self) -> Process:
        command = [
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={_ETCD}",
            f"--advertise-client-urls={_ETCD}",
            f"--listen-peer-urls={_ETCD_PEER}",
            f"--initial-advertise-peer-urls={_ETCD_PEER}",
            f"--initial-cluster=default={_ETCD_PEER}",
            "--unsafe-no-fsync",
        ]
        return self._running.enter_context(
            Process(command, self.folder / "etcd.log", cwd=self.folder)
        )

    def _start_api_server(self) -> None:
        tokens = self.folder / "tokens.csv"
        tokens.write_text(f"{self.token},admin,admin,system:masters\n", encoding="utf-8")
        key = self.folder / "apiserver.key"  # The server writes this before it reads it.
        command = [
            "kube-apiserver",
            f"--etcd-servers={_ETCD}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            f"--cert-dir={self.folder}",
            f"--token-auth-file={tokens}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=kubesched",
            "--service-cluster-ip-range=10.0.0.0/16",
            "--endpoint-reconciler-type=none",
            "--allow-privileged",
            *self._flags,
        ]
        # It is the busiest of the programs, and Go's default has it collect garbage twice as often.
        server = Process(command, self.folder / "api.log", cwd=self.folder, GOGC="200")
        self.api_server = self._running.enter_context(server)
        self.api_server.wait_for(self._ready, "it to be ready")

    def _ready(self) -> bool:
        self._etcd.check()
        return self.answers("/readyz") and self.answers("/api/v1/namespaces/default")
