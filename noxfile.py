"""Every task of the project. `nox -l` lists them.

`python noxfile.py -s NAME` is the same as `nox -s NAME`, but installs nox first if need be.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = "Scripts" if os.name == "nt" else "bin"

try:
    import nox
except ModuleNotFoundError:
    home = ROOT / ".nox" / ".nox-itself"
    python = home / SCRIPTS / "python"
    if not (home / "installed").exists():
        venv.create(home, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "nox"], check=True)
        (home / "installed").touch()
    sys.exit(subprocess.call([python, "-m", "nox", "-f", __file__, *sys.argv[1:]]))

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["lint", "tests"]
nox.options.default_venv_backend = "none"  # The sessions share ENVIRONMENT.

ENVIRONMENT = ROOT / ".nox" / "shared"
KUBERNETES = {"1.34": "1.34.3", "1.35": "1.35.4", "1.36": "1.36.3", "1.37": "1.37.2"}
"""The release that is tested of each version. The last is the default."""
EXAMPLES = sorted(path.parent for path in ROOT.glob("examples/*/nodes.yaml"))
SOURCE_ONLY = ROOT / "examples" / "spot_price"
"""It fetches prices, which wasm cannot."""
GO_MODULES = sorted(
    path.parent for top in ("benchmarks", "sdk", "tests") for path in ROOT.glob(f"{top}/**/go.mod")
)
# A file's tests share their builds and servers. `-- -n 0` runs everything in one process.
PARALLEL = "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile"
# These tests mostly wait, so more of them run at once than there are cores.
WAITING = "-n", "3", "--dist", "loadfile"


def install(session: nox.Session, *groups: str) -> None:
    """Put the project and these dependency groups in the shared environment, unless it has them.

    The group `tests` brings the project's extras.
    """
    path = os.pathsep.join([str(ENVIRONMENT / SCRIPTS), os.environ["PATH"]])
    session.env.update(PATH=path, VIRTUAL_ENV=str(ENVIRONMENT))
    wanted = f"{sys.version} {ROOT} {(ROOT / 'pyproject.toml').read_text(encoding='utf-8')}"
    installed = ENVIRONMENT / f"installed-{hashlib.sha256(wanted.encode()).hexdigest()[:16]}"
    if not installed.is_dir():
        venv.create(ENVIRONMENT, with_pip=True, clear=True, symlinks=os.name != "nt")
        installed.mkdir()
    missing = [group for group in groups if not (installed / group).exists()]
    if not missing and (installed / "project").exists():
        return
    tools = nox.project.dependency_groups(nox.project.load_toml("pyproject.toml"), *missing)
    project = ".[plots,serve,testing]" if "tests" in missing else "."
    run(session, "pip", "install", "--quiet", "--editable", project, *tools)
    # Tests start hundreds of processes. Under PYTHONDONTWRITEBYTECODE, each would compile anew.
    run(session, "python", "-m", "compileall", "-q", "sdk", "host_shim")
    for name in ("project", *missing):
        (installed / name).touch()


def run(session: nox.Session, program: str, *arguments: str, **env: str) -> None:
    """Run a program of the shared environment."""
    session.run(ENVIRONMENT / SCRIPTS / program, *arguments, env=env)


def use_kubernetes(session: nox.Session) -> None:
    """Take `--kubernetes-version` out of the arguments, and put that version's servers on PATH."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--kubernetes-version", default=[*KUBERNETES][-1])
    args, session.posargs[:] = parser.parse_known_args(session.posargs)
    release = KUBERNETES.get(args.kubernetes_version, args.kubernetes_version)
    servers = "kube-apiserver", "kube-scheduler", "kube-controller-manager"
    found = {shutil.which(each) and output(each, "--version") for each in servers}
    if found != {f"Kubernetes v{release}"}:
        folder = output(ENVIRONMENT / SCRIPTS / "kubesched", "servers", release)
        session.env["PATH"] = f"{folder}{os.pathsep}{session.env['PATH']}"
    session.log(f"Using Kubernetes {release}")


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


def given(session: nox.Session, path: str) -> str:
    """Resolve a path from the command line: nox has left the folder that it was typed in."""
    return str(Path(session.invoked_from, path).resolve())


def benchmark(session: nox.Session, name: str) -> None:
    script = str(ROOT / "benchmarks" / f"{name}.py")
    with session.chdir(session.invoked_from):
        run(session, "python", script, *session.posargs, PYTHONPATH=str(ROOT / "tests"))


@nox.session
def demo(session: nox.Session) -> None:
    """Build NodeNumber, and schedule its sample cluster with the built file."""
    install(session)
    example = "examples/nodenumber"
    run(session, "kubesched", "build", example)
    cluster = "--nodes", f"{example}/nodes.yaml", "--pods", f"{example}/pods.yaml"
    run(session, "kubesched", "run", f"{example}/main.wasm", *cluster)


@nox.session(name="build-guest")
def build_guest(session: nox.Session) -> None:
    """Build the core module and the component of every example, or of each `-- PATH`."""
    install(session, "tests")  # One example depends on python-dateutil.
    examples = [example for example in EXAMPLES if example != SOURCE_ONLY]
    for plugin in [Path(given(session, path)) for path in session.posargs] or examples:
        file = plugin / "plugin.py" if plugin.is_dir() else plugin
        stem = "main" if file.name == "plugin.py" else file.stem
        component = file.with_name(f"{stem}.component.wasm")
        run(session, "kubesched", "build", str(plugin), "--component", str(component))


@nox.session
def tests(session: nox.Session) -> None:
    """Run the default tests, which need only Python."""
    install(session, "tests")
    run(session, "pytest", *PARALLEL, *session.posargs)


@nox.session
def histories(session: nox.Session) -> None:
    """Run the planner's state machines on some 1,500 seeded histories; `tests` plays few."""
    install(session, "tests")
    run(session, "pytest", "tests/scheduler/scheduling/test_rules.py", HYPOTHESIS_PROFILE="deep")
    player = "python", "-m", "support.planner", "--steps=20000", *session.posargs
    for executor in ((), ("--served",)):
        run(session, *player, *executor, PYTHONPATH="tests", PYTHONHASHSEED="0")


@nox.session
def slow(session: nox.Session) -> None:
    """Run the tests that build guests of their own, and every example's tests in wasm."""
    install(session, "tests", "scanner")
    run(session, "pytest", *PARALLEL, "-m", "slow and not (go or upstream)", *session.posargs)
    in_wasm = "examples", "tests/scheduler/scheduling/test_queue.py", "tests/scheduler/timing"
    groups = (f"tests/scheduler/groups/test_{x}.py" for x in ("arranging", "topology", "runs"))
    run(session, "pytest", *PARALLEL, "--wasm", *in_wasm, *groups, f"--ignore={SOURCE_ONLY}")


@nox.session
def conformance(session: nox.Session) -> None:
    """Compare with TinyGo's recorded traces, or live: `-- --upstream PATH [--record]`."""
    parser = argparse.ArgumentParser(prog="nox -s conformance --")
    parser.add_argument("--upstream", help="a checkout of kube-scheduler-wasm-extension")
    parser.add_argument("--record", action="store_true", help="record the traces again first")
    args, rest = parser.parse_known_args(session.posargs)
    if args.record and not args.upstream:
        parser.error("--record needs --upstream")
    install(session, "tests")
    if args.upstream:
        session.env["KUBESCHED_UPSTREAM"] = given(session, args.upstream)
    if args.record:
        checkout = given(session, args.upstream)
        run(session, "python", "-m", "support.conformance", checkout, PYTHONPATH="tests")
    marks = "" if args.upstream else "not upstream"
    run(session, "pytest", "tests/conformance", "-m", marks, *rest)


@nox.session
def wazero(session: nox.Session) -> None:
    """Run built guests in the Go wazero host, and check objects against k8s.io. Needs Go."""
    install(session, "tests", "lint")  # The schema's generator formats with ruff.
    run(session, "pytest", *PARALLEL, "-m", "go and not upstream", *session.posargs)


@nox.session
def cluster(session: nox.Session) -> None:
    """Test on a real control plane: `-- --kubernetes-version 1.36`. Needs Go, etcd and kubectl."""
    install(session, "tests")
    use_kubernetes(session)
    run(session, "pytest", *WAITING, "-m", "cluster or upstream", *session.posargs)
    if not session.posargs:
        spanning_time = "examples/gang", "examples/elastic_quota"
        run(session, "pytest", *PARALLEL, "--real-scheduler", "-k", "not contract", *spanning_time)


@nox.session
def packaging(session: nox.Session) -> None:
    """Install from the wheel and from git into clean environments, and follow the tutorial."""
    install(session, "tests", "packaging", "lint")  # The tutorial's project is checked by mypy.
    run(session, "pytest", "-m", "packaging", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Time our guests against the floor, and against TinyGo: `-- --upstream PATH`. Needs Go."""
    install(session, "tests")
    benchmark(session, "speed")


@nox.session(name="bench-pods")
def bench_pods(session: nox.Session) -> None:
    """Count pods a second in the scheduler that $KUBESCHED_WASM_SCHEDULER names."""
    install(session, "tests")
    use_kubernetes(session)
    benchmark(session, "pods")


@nox.session(name="bench-host")
def bench_host(session: nox.Session) -> None:
    """Time the loading of manifests, `kubesched run`, `kubesched serve` and its watch."""
    install(session, "tests")
    for name in ("loading", "running", "stock_rules", "devices", "plain", "serving", "watching"):
        benchmark(session, name)


@nox.session(name="bench-extender")
def bench_extender(session: nox.Session) -> None:
    """Count a real kube-scheduler's pods a second, with and without `kubesched serve`."""
    install(session, "tests")
    use_kubernetes(session)
    benchmark(session, "throughput")


@nox.session(name="bench-waiting")
def bench_waiting(session: nox.Session) -> None:
    """Measure what waiting jobs cost the planner."""
    install(session, "tests")
    benchmark(session, "waiting")


@nox.session(name="bench-week")
def bench_week(session: nox.Session) -> None:
    """Time `simulate` on a week of examples/gpu_cluster; `-- --scaling` adds ten weeks."""
    install(session, "tests")
    benchmark(session, "week")


@nox.session
def prediction(session: nox.Session) -> None:
    """Check that 40 real Jobs start when `simulate` says. It takes five minutes, mostly waiting."""
    install(session, "tests")
    use_kubernetes(session)
    benchmark(session, "prediction")


@nox.session(name="bench-racks")
def bench_racks(session: nox.Session) -> None:
    """Measure what a topology adds to planning a group."""
    install(session, "tests")
    benchmark(session, "racks")


@nox.session(name="bench-fair-share")
def bench_fair_share(session: nox.Session) -> None:
    """Measure what an order by usage costs beside a fixed order."""
    install(session, "tests")
    benchmark(session, "fair_share")


@nox.session
def churn(session: nox.Session) -> None:
    """Check the planner on a real control plane, while pods come and go and programs fail."""
    install(session, "tests")
    use_kubernetes(session)
    benchmark(session, "churn")


@nox.session
def soak(session: nox.Session) -> None:
    """Check that a guest that logs on each call keeps its size; `-- --long` makes 100 million."""
    install(session, "tests")
    benchmark(session, "soak")


@nox.session(name="gpu-trace")
def gpu_trace(session: nox.Session) -> None:
    """Repeat the GPU-sharing paper on the trace in a folder: `-- FOLDER [--plot FILE]`."""
    install(session, "tests")
    benchmark(session, "gpu_trace")


@nox.session
def helios(session: nox.Session) -> None:
    """Repeat the batch-queue paper on the trace in a folder: `-- FOLDER [--replay]`."""
    install(session, "tests")
    if "--replay" in session.posargs:
        use_kubernetes(session)
    benchmark(session, "helios")


@nox.session
def kth(session: nox.Session) -> None:
    """Repeat the backfilling paper on the log in a folder: `-- FOLDER`."""
    install(session, "tests")
    benchmark(session, "kth")


@nox.session
def release(session: nox.Session) -> None:
    """Check the benchmarks' limits, the soak, and the papers' traces: `-- --traces FOLDER`.

    Run it on an idle machine, since a busy core slows the two sides of a ratio unequally.
    """
    parser = argparse.ArgumentParser(prog="nox -s release --")
    parser.add_argument("--traces", required=True, help="has the folders helios, gpu-trace, kth")
    traces = Path(given(session, parser.parse_args(session.posargs).traces))
    for name in ("bench", "bench-host", "bench-waiting", "bench-racks", "bench-fair-share"):
        session.notify(name, ["--check"])
    session.notify("bench-extender", ["--check", "--nodes", "1000", "--rounds", "3"])
    if os.environ.get("KUBESCHED_WASM_SCHEDULER"):
        session.notify("bench-pods", ["--check"])
    session.notify("bench-week", ["--check"])
    session.notify("soak", [])
    for name in ("helios", "gpu-trace", "kth"):
        session.notify(name, [str(traces / name)])


@nox.session
def prepare(session: nox.Session) -> None:
    """Install what any session needs, so that several can then run at the same time."""
    install(session, *nox.project.load_toml("pyproject.toml")["dependency-groups"])


@nox.session
def docs(session: nox.Session) -> None:
    """Build the manual into site/. A broken link or anchor fails the build."""
    install(session, "docs")
    run(session, "mkdocs", "build", "--strict", *session.posargs)


@nox.session
def generate(session: nox.Session) -> None:
    """Write the generated files again: the scanner, the schema and the types. Needs Go."""
    install(session, "tests", "scanner", "lint")
    run(session, "python", "sdk/scanner/compile.py")
    run(session, "python", "sdk/schema/generate.py")


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff, mypy and import-linter."""
    install(session, "tests", "lint")
    run(session, "ruff", "check")
    run(session, "ruff", "format", "--check")
    run(session, "mypy")
    run(session, "lint-imports")
    # Each of these is a program of its own, and several share a module name.
    run(session, "mypy", *map(str, ROOT.glob("benchmarks/*.py")))
    guests = "benchmarks/guest", "benchmarks/soak_guest"
    for program in ("noxfile.py", "sdk/scanner", "sdk/schema", *guests):
        run(session, "mypy", program)
    for example in EXAMPLES:
        run(session, "mypy", *map(str, (*example.glob("plugin.py"), *example.glob("src"))))


@nox.session(name="lint-go")
def lint_go(session: nox.Session) -> None:
    """Run gofmt and go vet."""
    for module in GO_MODULES:
        with session.chdir(module):
            if unformatted := session.run("gofmt", "-l", ".", silent=True):
                session.error(f"run gofmt on {unformatted}")
            session.run("go", "vet", "./...")


if __name__ == "__main__":
    nox.main()
