"""Who may call the server, and who may read the names in its metrics."""

import json
import os
import socket
import sys

import pytest

from support import examples, served
from support.cluster import LOOPBACK
from support.extender import Server, args, until
from support.mock_api import MockApi

# isort: split
from kubesched_extender.server import callers

NOBODY, SCHEDULER = 65534, 4321
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
OWNERS = """
import pathlib
from kubesched_extender.server import callers
real, file = callers._user_of, pathlib.Path(FILE)
callers._user_of = lambda *ends: int(file.read_text()) if file.exists() else real(*ends)
"""
"""Only root could open a socket as another user, so a file says whose each new connection is."""


def test_the_kernel_names_the_owner_of_an_open_socket_and_nobody_for_a_closed_one():
    with socket.create_server((LOOPBACK, 0)) as listener:
        client = socket.create_connection(listener.getsockname())
        owner = os.geteuid() or NOBODY
        os.fchown(client.fileno(), owner, -1)
        accepted, peer = listener.accept()
        with accepted:
            assert callers._user_of(peer, accepted.getsockname()) == owner
            client.close()
            assert callers._user_of(peer, accepted.getsockname()) is None


@pytest.mark.parametrize("public", [False, True])
def test_another_user_cannot_play_the_scheduler_or_read_names(tmp_path, public):
    owner = tmp_path / "owner"
    prelude = OWNERS.replace("FILE", repr(str(owner)))
    flags = f"--scheduler-user={SCHEDULER}", "--timeout=60", *["--public-metrics"] * public
    labels = {"example.com/gang": "secret", "example.com/gang-size": "3"}
    with MockApi() as api:
        api.put("Node", served.node("n"))
        for name, spec in (("running", {"nodeName": "n"}), ("pending", {})):
            made = served.pod(name, 1000, labels=labels, schedulerName="default-scheduler", **spec)
            made["metadata"] |= {"namespace": "tenant", "uid": name}
            api.put("Pod", made)
        given = tmp_path / "log", examples.FOLDER / "gang", api.kubeconfig(tmp_path), *flags
        with Server(*given, prelude=prelude) as server:
            server.wait_until_ready()
            owner.write_text(str(NOBODY))
            binding = {"PodName": "pending", "PodNamespace": "tenant", "PodUID": "pending"}
            for verb, body in (("filter", args(made, ["n"])), ("bind", json.dumps(binding))):
                assert "--scheduler-user" in server.post(verb, body)[1]["Error"]
            assert server.post("score", args(made, ["n"]))[0] == 403
            assert "acting for" not in server.log()

            owner.write_text(str(SCHEDULER))
            assert server.post("filter", args(made, ["n"]))[1]["Error"] == ""
            until(lambda: b"secret" in server.send("GET", "/metrics")[1])

            owner.write_text(str(NOBODY))
            text = server.send("GET", "/metrics")[1]
            assert (b"secret" in text, b"tenant" in text) == (public, public)
            assert public or server.metric("kubesched_group_missing_members") == 2
