"""An HTTP proxy on loopback, for a kubeconfig's `proxy-url`."""

import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.cluster import LOOPBACK


class Proxy(ThreadingHTTPServer):
    """Tunnels every CONNECT to one loopback port, whichever host the client names."""

    def __init__(self, port):
        super().__init__((LOOPBACK, 0), _Tunnel)
        self.target = LOOPBACK, port
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.asked = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Tunnel(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.server.asked.append(self.path)
        with suppress(OSError), socket.create_connection(self.server.target) as upstream:
            self.send_response(200)
            self.end_headers()
            other = {upstream: self.connection, self.connection: upstream}
            while data := (ready := select.select(other, [], [])[0][0]).recv(2**16):
                other[ready].sendall(data)
