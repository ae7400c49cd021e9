"""The client of the Go host in tests/wazero/host, which runs guests as the real scheduler does.

A pod or a node is given as a manifest, as protobuf bytes, or as an object with those in `.data`.
"""

import base64
import functools
import hashlib
import json
import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import platformdirs

SOURCE = Path(__file__).parents[1] / "wazero" / "host"
CACHE = platformdirs.user_cache_path("kubesched-tests") / "wazero"


class GoHostError(Exception):
    """The Go host refused a request: a guest did not load, say."""


@dataclass(frozen=True)
class Processor:
    """How to make the Go host behave as it does on some kind of processor."""

    variables: Mapping[str, str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    goarch: str = ""
    emulator: tuple[str, ...] = ()


THIS_PROCESSOR = Processor()
X86_PROCESSORS = {
    "avx": Processor({"GODEBUG": "cpu.fsrm=off"}),
    "fsrm": Processor(flags=("-fsrm",)),
    "no-avx": Processor({"GODEBUG": "cpu.all=off"}),
}
"""One for each path of Go's memmove. The last two paths overwrite a register that wazero uses."""
PROCESSORS = X86_PROCESSORS if platform.machine() == "x86_64" else {"native": THIS_PROCESSOR}
"""Those that this machine can run at full speed."""
ARM64 = Processor({"GOGC": "400"}, goarch="arm64", emulator=("qemu-aarch64-static",))
"""Emulation is slow, and collecting less garbage shortens wazero's compilation."""


@functools.cache
def executable(tags="", goarch=""):
    """Build the Go host, unless these sources have been built before."""
    go = shutil.which("go")
    if go is None:
        raise GoHostError("the wazero host needs the Go toolchain on PATH")
    sources = b"".join(path.read_bytes() for path in sorted(SOURCE.iterdir()))
    # Some of wazero's faults depend on the version of Go.
    version = subprocess.run([go, "version"], cwd=SOURCE, check=True, capture_output=True).stdout
    key = hashlib.sha256(sources + version + f"{tags} {goarch}".encode()).hexdigest()
    built = CACHE / f"host-{key[:16]}.exe"
    if not built.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            partial = Path(scratch, built.name)
            flags = "-buildvcs=false", f"-tags={tags}", "-ldflags=-checklinkname=0"
            environment = os.environ | ({"GOARCH": goarch} if goarch else {})
            command = [go, "build", *flags, "-o", os.fspath(partial)]
            subprocess.run(command, cwd=SOURCE, env=environment, check=True)
            partial.replace(built)
    return built


def _encode(value):
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return base64.b64encode(getattr(value, "data", value)).decode()


class GoHost:
    """One process of the Go host.

    With `perfmap`, wazero compiles afresh and names the guest's functions for Linux `perf`.
    """

    def __init__(self, processor=THIS_PROCESSOR, *, perfmap=False, cache=CACHE / "code"):
        program = executable("perfmap" if perfmap else "", processor.goarch)
        flags = [*processor.flags, *(() if perfmap else ("-cache", cache))]
        self.process = subprocess.Popen(
            [*processor.emulator, program, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict(processor.variables),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def request(self, **request):
        self.process.stdin.write(json.dumps(request, default=_encode).encode() + b"\n")
        self.process.stdin.flush()
        line = self.process.stdout.readline()
        if not line:
            raise GoHostError(f"the Go host exited with status {self.process.wait()}")
        reply = json.loads(line)
        if "error" in reply:
            raise GoHostError(reply["error"])
        return reply["result"]

    def set_cluster(self, nodes, waiting=()):
        """Replace the snapshot and the waiting pods, for every plugin."""
        self.request(cluster={"nodes": list(nodes), "waiting": list(waiting)})

    def load(self, path, config="", *, args=(), severity=0, exports=None):
        """Load and start a guest. With `exports`, the host sees no other hook."""
        spec = {"path": path, "config": config, "args": args, "logSeverity": severity}
        return GoPlugin(self, **self.request(load={**spec, "exports": exports}))

    def bench(self, guests, pod, nodes, hooks, *, rounds, cycles=1, **settings):
        """Time `guests`, dicts of path, config, args and logSeverity, taking turns each round.

        Returns a dict for each guest; bench.go describes it, and the other `settings`. With
        `nodes` of None, the cluster stays as it is.
        """
        if nodes is not None:
            self.set_cluster(nodes)
        settings |= {"rounds": rounds, "cycles": cycles}
        return self.request(bench={"guests": guests, "pod": pod, "hooks": hooks, **settings})


class GoPlugin:
    """A loaded guest behind the host's pool. `hooks` are the exports the scheduler can reach."""

    def __init__(self, host, plugin, hooks, start):
        self._host, self._id = host, plugin
        self.hooks = frozenset(hooks)
        self.start = SimpleNamespace(**start)

    def call(self, hook, pod=None, **arguments):
        """Call one hook. `arguments` and `result` in plugin.go describe both directions."""
        return self.calls([{"hook": hook, "pod": pod, **arguments}])[0]

    def calls(self, calls):
        results = self._host.request(call={"plugin": self._id, "calls": list(calls)})
        return [SimpleNamespace(**result) for result in results]

    def stats(self):
        """Return how many pods hold an instance (`binding`), and each instance's `memory`."""
        return SimpleNamespace(**self._host.request(stats=self._id))

    def close(self):
        self._host.request(close=self._id)
