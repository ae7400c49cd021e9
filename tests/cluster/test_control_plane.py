"""A trial holds a dump of the user's cluster, which other users of the host must not read."""

import psutil
import pytest

pytestmark = pytest.mark.cluster


def test_etcd_is_reached_only_through_a_private_folder(cluster):
    (etcd,) = (x for x in psutil.Process().children(recursive=True) if is_etcd_of(cluster, x))
    assert etcd.net_connections("inet") == []
    assert cluster.folder.stat().st_mode & 0o077 == 0


def is_etcd_of(cluster, process):
    return process.name() == "etcd" and process.cwd() == str(cluster.folder)
