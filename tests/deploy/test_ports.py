"""A program's port stays its own while the program starts, and while it restarts."""

import socket
import sys

import pytest

from kubesched_deploy.control_plane import LOOPBACK, reserve_port


class Owner:
    pass


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, which can hold a port")
def test_the_kernel_gives_a_reserved_port_to_nobody_else():
    owners = [Owner() for _ in range(100)]
    reserved = {reserve_port(owner) for owner in owners}
    for _ in range(5000):  # About 35 of these would get one of 100 ports that were merely free.
        with socket.create_server((LOOPBACK, 0)) as other:
            assert other.getsockname()[1] not in reserved


def test_programs_take_turns_on_a_reserved_port_until_its_owner_is_gone():
    owner = Owner()
    address = LOOPBACK, reserve_port(owner)
    for _ in range(2):
        with socket.create_server(address) as program:
            assert program.getsockname() == address
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)
    del owner
    with socket.socket() as unshared:
        unshared.bind(address)
