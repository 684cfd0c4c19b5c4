"""A push service on loopback."""

import json
import threading
from contextlib import contextmanager
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit


class Request(NamedTuple):
    path: str
    headers: Message
    body: bytes

    @property
    def fields(self):
        """The body as JSON, or else the fields of the form and the query."""
        try:
            return json.loads(self.body)
        except ValueError:
            return dict(parse_qsl(urlsplit(self.path).query) + parse_qsl(self.body.decode()))


class Service(ThreadingHTTPServer):
    """It answers with `status`, `headers` and `reply`, and keeps what it took. While `gate` is clear, answers wait."""

    secret, request_queue_size = "hunter2secret", 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.taken, self.refused = 200, [], 0
        self.headers, self.reply, self.requests, self.gate = {}, None, [], threading.Event()
        self.gate.set()
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"json://me:{self.secret}@{self.host}/{self.secret}"

    @property
    def texts(self):
        return [notice["message"] for notice in self.taken]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, status = self.server, self.server.status
        request = Request(self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"])))
        if status == 200:
            server.taken.append(request.fields)
        else:
            server.refused += 1
        server.requests.append(request)
        server.gate.wait()
        self.send_response_only(status)
        for name, value in ({"Date": self.date_time_string()} | server.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((server.reply or self.path).encode())

    def log_message(self, *_):
        pass


@contextmanager
def running():
    with Service() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.gate.set()
            server.shutdown()
