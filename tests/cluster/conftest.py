import pytest

from support.cluster import control_plane


@pytest.fixture(scope="session")
def _control_plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(_control_plane):
    """A running API server without nodes, pods or events."""
    _control_plane.clear()
    return _control_plane
