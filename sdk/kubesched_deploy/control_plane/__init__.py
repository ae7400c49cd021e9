"""A throwaway etcd, kube-apiserver and scheduler on loopback.

There is no kubelet and no controller, so objects stay as they are written.
"""

from kubesched_deploy.control_plane._client import ApiError, Client, Resource
from kubesched_deploy.control_plane._guard import scratch_folder
from kubesched_deploy.control_plane._plane import ControlPlane
from kubesched_deploy.control_plane._process import (
    LOOPBACK,
    PATIENCE,
    Exited,
    Process,
    require,
    reserve_port,
)
from kubesched_deploy.control_plane._servers import servers

__all__ = [
    "LOOPBACK",
    "PATIENCE",
    "ApiError",
    "Client",
    "ControlPlane",
    "Exited",
    "Process",
    "Resource",
    "require",
    "reserve_port",
    "scratch_folder",
    "servers",
]
