"""Ports that stay a test's own while their server is down."""

import socket
import sys


class Port:
    """Bound and not listening. A server can take it, and no other test is given it meanwhile."""

    def __init__(self):
        self._held = socket.socket()
        self._held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._held.bind(("127.0.0.1", 0))
        self.number = self._held.getsockname()[1]
        if sys.platform != "linux":  # Only Linux lets a second socket bind it.
            self.close()

    def close(self):
        self._held.close()
