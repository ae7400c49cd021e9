import shutil
from pathlib import Path

import pytest

from kubesched_build import metadata, pipeline, wasm
from kubesched_build.source import PluginSource
from kubesched_cli.main import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "nodenumber"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A copy of the example, which has the same inputs and so shares its cached build."""
    folder = tmp_path / "with spaces" / "nodenumber"
    folder.mkdir(parents=True)
    shutil.copy(EXAMPLE / "plugin.py", folder)
    monkeypatch.chdir(folder.parent)
    return folder


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_folder_builds_to_main_wasm_and_then_is_skipped(folder, capsys):
    assert main(["build", "nodenumber"]) == 0
    out, _ = capsys.readouterr()
    assert out.startswith(f"{Path('nodenumber', 'main.wasm')}: core module, ")
    assert names(folder) == ["main.wasm", "plugin.py"]
    binary = (folder / "main.wasm").read_bytes()
    exports = ["_start", "enqueue", "prefilter", "prescore", "score"]
    assert list(wasm.Module(binary).exported_functions()) == exports
    assert len(binary) < 13_000_000
    assert not {"asyncio", "email", "logging"} & set(metadata.read(binary).modules)

    written = (folder / "main.wasm").stat().st_mtime_ns
    assert main(["build", "nodenumber"]) == 0
    assert capsys.readouterr() == (out, "Checking nodenumber\nUnchanged since an earlier build\n")
    assert (folder / "main.wasm").stat().st_mtime_ns == written


def test_both_files_go_where_they_are_asked_to(folder, capsys):
    flags = ["--out", "new dir/a.wasm", "--component", "b.wasm", "--memory-limit", "64Mi"]
    assert main(["build", str(folder / "plugin.py"), *flags]) == 0
    assert wasm.Module(Path("new dir/a.wasm").read_bytes()).memories[0].maximum == 1024
    component = Path("b.wasm").read_bytes()
    assert component.startswith(wasm.COMPONENT_HEADER)
    assert metadata.read(component).exports == ("enqueue", "prefilter", "prescore", "score")
    assert "b.wasm: component, " in capsys.readouterr().out
    assert names(folder) == ["plugin.py"]


def test_a_single_file_builds_to_its_stem(folder, monkeypatch):
    built = pipeline.build(PluginSource.find(folder))
    monkeypatch.setattr(pipeline, "build", lambda *_, **__: built)
    (folder / "plugin.py").rename("digits.py")
    assert main(["build", "digits.py"]) == 0
    assert Path("digits.wasm").read_bytes() == built.core.read_bytes()


def test_a_mistake_exits_1_and_keeps_the_earlier_file(folder, capsys):
    (folder / "plugin.py").write_text("\nclass Plugin: ...")
    (folder / "main.wasm").write_bytes(b"earlier")
    assert main(["build", "nodenumber"]) == 1
    assert f"error: {Path('nodenumber', 'plugin.py')}:2: Plugin " in capsys.readouterr().err
    assert (folder / "main.wasm").read_bytes() == b"earlier"


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (["--out", "nodenumber"], "not a file"),
        (["--out", "nodenumber/plugin.py"], "exists and is not WebAssembly"),
        (["--out", "nodenumber/plugin.py/a.wasm"], "cannot write it"),
        (["--component", "nodenumber/main.wasm"], "give --component another file"),
        (["--memory-limit", "2Mi"], "the memory limit is too small"),
    ],
)
def test_a_bad_flag_exits_2_and_writes_nothing(folder, capsys, flags, problem):
    assert main(["build", "nodenumber", *flags]) == 2
    assert problem in capsys.readouterr().err
    assert names(folder) == ["plugin.py"]


@pytest.mark.parametrize("size", ["", "lots", "-1Mi", "512", "3Gi"])
def test_a_bad_size_is_refused(folder, capsys, size):
    with pytest.raises(SystemExit, match="2"):
        main(["build", "nodenumber", f"--memory-limit={size}"])
    assert "such as 256Mi" in capsys.readouterr().err
