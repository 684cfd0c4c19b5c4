"""A TCP proxy on loopback, which records what crosses it and can be cut, slowed or silenced."""

import contextlib
import socket
import threading
import time

_PACKET_BYTES = 1_400


class Proxy:
    def __init__(self, target: str | None = None) -> None:
        self.target = target
        """HOST:PORT. While it is None, callers are hung up on."""
        self.carried = bytearray()
        self.first_call_at: float | None = None
        self.bytes_per_s: float | None = None
        """The speed of each connection, each way."""
        self._silenced: set[socket.socket] = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets: list[socket.socket] = []
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self) -> None:
        """Drops every connection, and forgets the target and what was carried."""
        self.target = None
        while self._sockets:
            _hang_up(self._sockets.pop())
        self.carried, self.first_call_at = bytearray(), None

    def silence(self) -> None:
        """Makes the present connections carry nothing more, and tells neither end."""
        self._silenced.update(self._sockets)

    def close(self) -> None:
        _hang_up(self._listener)
        self.cut()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                caller, _ = self._listener.accept()
                try:
                    self._join(caller)
                except ConnectionError:
                    _hang_up(caller)

    def _join(self, caller: socket.socket) -> None:
        if not (target := self.target):
            raise ConnectionRefusedError
        self.first_call_at = self.first_call_at or time.monotonic()
        called = socket.socket()
        if self.bytes_per_s:  # Loopback's buffers would hold minutes of it, and hide its pace from the sender.
            called.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, _PACKET_BYTES)
            called.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8 * _PACKET_BYTES)
        try:
            called.connect(("127.0.0.1", int(target.rpartition(":")[2])))
        except OSError:
            called.close()
            raise
        for source, sink in ((caller, called), (called, caller)):
            self._sockets.append(source)
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._carry, args=(source, sink, self.carried), daemon=True).start()

    def _carry(self, source: socket.socket, sink: socket.socket, carried: bytearray) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(_PACKET_BYTES if self.bytes_per_s else 1 << 16):
                if bytes_per_s := self.bytes_per_s:
                    time.sleep(len(data) / bytes_per_s)
                if source not in self._silenced:
                    carried += data
                    sink.sendall(data)
        if source not in self._silenced:
            with contextlib.suppress(OSError):
                sink.shutdown(socket.SHUT_WR)


def _hang_up(end: socket.socket) -> None:
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
