"""Says who is at the other end of a connection. The extender protocol itself names no caller.

Any user of a host can reach a port on loopback, but Linux tells which user owns a socket:
https://man7.org/linux/man-pages/man7/sock_diag.7.html
"""

import asyncio
import ipaddress
import os
import socket
import struct
import sys
from collections.abc import Collection
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from kubesched_extender.shared import log

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_ANY = 0xFFFFFFFF
_QUESTION = struct.Struct("=IHH8x BB2xI 2s2s16s16s4xII")
"""An nlmsghdr, an inet_diag_req_v2, and its inet_diag_sockid."""
_ANSWER = struct.Struct("=4xH10x 64xII")
"""The type in an nlmsghdr, and the user and the inode in an inet_diag_msg."""


class Caller(Enum):
    TRUSTED = auto()
    """It has a client certificate, or is on this host and runs as a user that is admitted."""
    OTHER_USER = auto()
    REMOTE = auto()


class Callers:
    def __init__(self, users: Collection[int]) -> None:
        """The server's own user and root are admitted beside `users`."""
        self._users: set[int] | None = None
        if sys.platform == "linux":
            with suppress(OSError), socket.create_server(("127.0.0.1", 0)) as own:
                if _user_of(own.getsockname(), ("0.0.0.0", 0)) == os.geteuid():
                    self._users = {0, os.geteuid(), *users}

    def identify(self, transport: asyncio.BaseTransport) -> Caller:
        if transport.get_extra_info("peercert"):
            return Caller.TRUSTED
        peer, own = transport.get_extra_info("peername"), transport.get_extra_info("sockname")
        if not (peer and own):
            return Caller.OTHER_USER
        if not ipaddress.ip_address(peer[0]).is_loopback:
            return Caller.REMOTE
        if self._users is None:
            log.warn_once(
                "this system does not say which user calls, so any user of this host can play the"
                " scheduler; on a host that you share, pass --client-ca-file"
            )
            return Caller.TRUSTED
        return Caller.TRUSTED if _user_of(peer, own) in self._users else Caller.OTHER_USER


def _user_of(local: tuple[Any, ...], remote: tuple[Any, ...]) -> int | None:
    """Return the owner of the TCP socket with these addresses, if a process still has it open."""
    family = socket.AF_INET6 if ":" in local[0] else socket.AF_INET
    header = _QUESTION.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, family, socket.IPPROTO_TCP, _ANY
    ports = (each[1].to_bytes(2) for each in (local, remote))
    hosts = (socket.inet_pton(family, each[0]) for each in (local, remote))
    if sys.platform == "linux":
        with (
            suppress(OSError, struct.error),
            socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel,
        ):
            kernel.send(_QUESTION.pack(*header, *ports, *hosts, _ANY, _ANY))
            kind, user, inode = _ANSWER.unpack_from(kernel.recv(4096, socket.MSG_DONTWAIT))
            # A socket that has been closed lingers, with no inode, as root's.
            return int(user) if kind == _SOCK_DIAG_BY_FAMILY and inode else None
    return None
