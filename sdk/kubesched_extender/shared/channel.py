"""Messages between the server and the plugin's process, each pickled and after its length.

The scheduler waits for each answer, so the event loop reads it itself: a thread between the two
would have to be woken twice.
"""

import asyncio
import pickle
import socket
from typing import Any

_LENGTH_BYTES = 8


class Channel:
    """One end of a pair of sockets. Reading raises EOFError once the other end has closed."""

    def __init__(self, end: socket.socket) -> None:
        self._socket = end

    def send(self, message: object) -> None:
        self._socket.sendall(_framed(message))

    def receive(self, seconds: float | None = None) -> Any:
        """Raise TimeoutError if nothing comes for that long."""
        self._socket.settimeout(seconds)
        return pickle.loads(self._read(int.from_bytes(self._read(_LENGTH_BYTES))))

    async def ask(self, message: object) -> Any:
        """Send and receive, without blocking the event loop."""
        self._socket.setblocking(False)
        await asyncio.get_running_loop().sock_sendall(self._socket, _framed(message))
        return pickle.loads(await self._await(int.from_bytes(await self._await(_LENGTH_BYTES))))

    def close(self) -> None:
        self._socket.close()

    def _read(self, size: int) -> memoryview:
        rest = whole = memoryview(bytearray(size))
        while rest:
            rest = _after(rest, self._socket.recv_into(rest))
        return whole

    async def _await(self, size: int) -> memoryview:
        rest = whole = memoryview(bytearray(size))
        while rest:
            rest = _after(rest, await asyncio.get_running_loop().sock_recv_into(self._socket, rest))
        return whole


def _framed(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(_LENGTH_BYTES) + data


def _after(rest: memoryview, received: int) -> memoryview:
    if not received:
        raise EOFError
    return rest[received:]
