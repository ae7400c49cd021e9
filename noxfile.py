"""Every task of the project. `nox -l` lists them.

`python noxfile.py -s NAME` is the same as `nox -s NAME`, but installs nox first if need be.
"""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent

try:
    import nox
except ModuleNotFoundError:
    home = ROOT / ".nox" / ".nox-itself"
    python = home / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (home / "installed").exists():
        venv.create(home, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "nox"], check=True)
        (home / "installed").touch()
    sys.exit(subprocess.call([python, "-m", "nox", "-f", __file__, *sys.argv[1:]]))

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["lint", "tests"]
nox.options.reuse_venv = "yes"

EXAMPLES = sorted(path.parent for path in ROOT.glob("examples/*/nodes.yaml"))
SOURCE_ONLY = ROOT / "examples" / "spot_price"
"""It fetches prices, which wasm cannot."""
GO_MODULES = sorted(
    path.parent for top in ("sdk", "tests") for path in ROOT.glob(f"{top}/**/go.mod")
)
# A file's tests share their builds and servers. `-- -n 0` runs everything in one process.
PARALLEL = "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile"


def install(session: nox.Session, *groups: str) -> None:
    """Install the project with its extras, what tests need, and these dependency groups."""
    project = nox.project.load_toml("pyproject.toml")
    tools = nox.project.dependency_groups(project, "tests", *groups)
    session.install("--editable", ".[plots,serve,testing]", *tools)
    # Tests start hundreds of processes. Under PYTHONDONTWRITEBYTECODE, each would compile anew.
    session.run_install("python", "-m", "compileall", "-q", "sdk", "host_shim")


def given(session: nox.Session, path: str) -> str:
    """Resolve a path from the command line: nox has left the folder that it was typed in."""
    return str(Path(session.invoked_from, path).resolve())


def benchmark(session: nox.Session, name: str) -> None:
    script = str(ROOT / "benchmarks" / f"{name}.py")
    with session.chdir(session.invoked_from):
        session.run("python", script, *session.posargs, env={"PYTHONPATH": str(ROOT / "tests")})


@nox.session
def demo(session: nox.Session) -> None:
    """Build NodeNumber, and schedule its sample cluster with the built file."""
    session.install("--editable", ".")
    example = "examples/nodenumber"
    session.run("kubesched", "build", example)
    cluster = "--nodes", f"{example}/nodes.yaml", "--pods", f"{example}/pods.yaml"
    session.run("kubesched", "run", f"{example}/main.wasm", *cluster)


@nox.session(name="build-guest")
def build_guest(session: nox.Session) -> None:
    """Build the core module and the component of every example, or of each `-- PATH`."""
    session.install("--editable", ".", "python-dateutil")  # One example depends on that.
    examples = [example for example in EXAMPLES if example != SOURCE_ONLY]
    for plugin in [Path(given(session, path)) for path in session.posargs] or examples:
        file = plugin / "plugin.py" if plugin.is_dir() else plugin
        stem = "main" if file.name == "plugin.py" else file.stem
        component = file.with_name(f"{stem}.component.wasm")
        session.run("kubesched", "build", str(plugin), "--component", str(component))


@nox.session
def tests(session: nox.Session) -> None:
    """Run the default tests, which need only Python."""
    install(session)
    session.run("pytest", *PARALLEL, *session.posargs)


@nox.session
def slow(session: nox.Session) -> None:
    """Run the tests that build guests of their own, and every example's tests in wasm."""
    install(session, "scanner")
    session.run("pytest", *PARALLEL, "-m", "slow and not (go or upstream)", *session.posargs)
    in_wasm = "examples", "tests/scheduler/scheduling/test_queue.py"
    session.run("pytest", *PARALLEL, "--wasm", *in_wasm, f"--ignore={SOURCE_ONLY}")


@nox.session
def conformance(session: nox.Session) -> None:
    """Compare with TinyGo's recorded traces, or live: `-- --upstream PATH [--record]`."""
    parser = argparse.ArgumentParser(prog="nox -s conformance --")
    parser.add_argument("--upstream", help="a checkout of kube-scheduler-wasm-extension")
    parser.add_argument("--record", action="store_true", help="record the traces again first")
    args, rest = parser.parse_known_args(session.posargs)
    if args.record and not args.upstream:
        parser.error("--record needs --upstream")
    install(session)
    if args.upstream:
        session.env["KUBESCHED_UPSTREAM"] = given(session, args.upstream)
    if args.record:
        checkout = given(session, args.upstream)
        session.run("python", "-m", "support.conformance", checkout, env={"PYTHONPATH": "tests"})
    marks = "" if args.upstream else "not upstream"
    session.run("pytest", "tests/conformance", "-m", marks, *rest)


@nox.session
def wazero(session: nox.Session) -> None:
    """Run built guests in the Go wazero host, and check objects against k8s.io. Needs Go."""
    install(session, "lint")  # The schema's generator formats with ruff.
    session.run("pytest", *PARALLEL, "-m", "go and not upstream", *session.posargs)


@nox.session
def cluster(session: nox.Session) -> None:
    """Test against etcd, kube-apiserver and kube-scheduler, which must be on PATH."""
    install(session)
    session.run("pytest", "-m", "cluster or upstream", *session.posargs)
    if not session.posargs:
        spanning_time = "examples/gang", "examples/elastic_quota"
        session.run("pytest", "--real-scheduler", "-k", "not contract", *spanning_time)


@nox.session
def packaging(session: nox.Session) -> None:
    """Install from the wheel and from git into clean environments, and follow the tutorial."""
    install(session, "packaging")
    session.run("pytest", "-m", "packaging", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Time our guests against the floor, and against TinyGo: `-- --upstream PATH`. Needs Go."""
    install(session)
    benchmark(session, "speed")


@nox.session(name="bench-pods")
def bench_pods(session: nox.Session) -> None:
    """Count pods a second in the scheduler that $KUBESCHED_WASM_SCHEDULER names."""
    install(session)
    benchmark(session, "pods")


@nox.session(name="bench-host")
def bench_host(session: nox.Session) -> None:
    """Time the loading of manifests, `kubesched run`, `kubesched serve` and its watch."""
    install(session)
    for name in ("loading", "running", "stock_rules", "serving", "watching"):
        benchmark(session, name)


@nox.session(name="bench-extender")
def bench_extender(session: nox.Session) -> None:
    """Count a real kube-scheduler's pods a second, with and without `kubesched serve`."""
    install(session)
    benchmark(session, "throughput")


@nox.session
def soak(session: nox.Session) -> None:
    """Check that a guest that logs on each call keeps its size; `-- --long` makes 100 million."""
    install(session)
    benchmark(session, "soak")


@nox.session(name="gpu-trace")
def gpu_trace(session: nox.Session) -> None:
    """Repeat the GPU-sharing paper on the trace in a folder: `-- FOLDER [--plot FILE]`."""
    install(session)
    benchmark(session, "gpu_trace")


@nox.session
def helios(session: nox.Session) -> None:
    """Repeat the batch-queue paper on the trace in a folder: `-- FOLDER [--replay]`."""
    install(session)
    benchmark(session, "helios")


@nox.session
def docs(session: nox.Session) -> None:
    """Build the manual into site/. A broken link or anchor fails the build."""
    project = nox.project.load_toml("pyproject.toml")
    session.install(*nox.project.dependency_groups(project, "docs"))
    session.run("mkdocs", "build", "--strict", *session.posargs)


@nox.session
def generate(session: nox.Session) -> None:
    """Write the generated files again: the scanner, the schema and the types. Needs Go."""
    install(session, "scanner", "lint")
    session.run("python", "sdk/scanner/compile.py")
    session.run("python", "sdk/schema/generate.py")


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff, mypy and import-linter."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")
    # Each of these is a program of its own, and several share a module name.
    session.run("mypy", *map(str, ROOT.glob("benchmarks/*.py")))
    guests = "benchmarks/guest", "benchmarks/soak_guest"
    for program in ("noxfile.py", "sdk/scanner", "sdk/schema", *guests):
        session.run("mypy", program)
    for example in EXAMPLES:
        session.run("mypy", *map(str, (*example.glob("plugin.py"), *example.glob("src"))))


@nox.session(name="lint-go", python=False)
def lint_go(session: nox.Session) -> None:
    """Run gofmt and go vet."""
    for module in GO_MODULES:
        with session.chdir(module):
            if unformatted := session.run("gofmt", "-l", ".", silent=True):
                session.error(f"run gofmt on {unformatted}")
            session.run("go", "vet", "./...")


if __name__ == "__main__":
    nox.main()
