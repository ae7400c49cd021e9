import json

import pytest

from kubesched._errors import InputError
from kubesched_scheduler.manifests import load_inputs


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Write text, bytes or JSON values to a file called "in", and return that name."""
    monkeypatch.chdir(tmp_path)

    def write(content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=2)
        (tmp_path / "in").write_bytes(content.encode() if isinstance(content, str) else content)
        return "in"

    return write


@pytest.fixture
def refusal(save):
    """The message with which a loader refuses some content."""

    def message(load, content):
        with pytest.raises(InputError) as caught:
            load(save(content))
        return str(caught.value)

    return message


@pytest.fixture
def inputs(tmp_path):
    def load(nodes, pods, **options):
        for name, content in (("nodes", nodes), ("pods", pods)):
            (tmp_path / name).write_text(json.dumps(content))
        return load_inputs(tmp_path / "nodes", tmp_path / "pods", warn=pytest.fail, **options)

    return load
