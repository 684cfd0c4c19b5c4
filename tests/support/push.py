"""A push service on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Service(ThreadingHTTPServer):
    """It answers with `status`, and keeps what it took."""

    secret, request_queue_size = "hunter2secret", 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.taken, self.refused = 200, [], 0
        self.url = f"json://me:{self.secret}@127.0.0.1:{self.server_port}/{self.secret}"

    @property
    def texts(self):
        return [notice["message"] for notice in self.taken]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        notice, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        if status == 200:
            self.server.taken.append(notice)
        else:
            self.server.refused += 1
        self.send_response(status)
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


@contextmanager
def running():
    with Service() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
