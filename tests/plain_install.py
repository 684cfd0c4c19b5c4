"""Check that this Python's tickwell delivers a reminder that was set through MCP, to the chat and to a push service.

`.ci/run` runs it in an install with no extras, so it imports only what such an install has.
"""

import asyncio
import json
import os
import queue
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from mcp import Client, StdioServerParameters

import tickwell

COMMAND = str(Path(sys.executable).with_name("tickwell"))
PATIENCE_S = 60
DELIVERED = "⏰ Reminder: take the pill"

pushed: queue.Queue[str] = queue.Queue()


class PushService(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        pushed.put(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"])
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def await_start(device: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while subprocess.run([COMMAND, "env"], capture_output=True).returncode:
        assert device.poll() is None and time.monotonic() < deadline, "the device did not start"


async def remind_through_mcp() -> None:
    server = StdioServerParameters(command=COMMAND, args=["mcp"], env=dict(os.environ))
    async with Client(server, read_timeout_seconds=PATIENCE_S) as client:
        result = await client.call_tool("remind", {"when": "now", "text": "take the pill"})
        assert not result.is_error, result.content
        assert await asyncio.to_thread(pushed.get, timeout=PATIENCE_S) == DELIVERED
        chat = await client.call_tool("read_chat", {})
        assert [message["text"] for message in chat.structured_content["messages"]] == [DELIVERED], chat


def main() -> None:
    assert Path(tickwell.__file__).is_relative_to(sysconfig.get_path("purelib")), "this install is editable"
    with tempfile.TemporaryDirectory() as home, HTTPServer(("127.0.0.1", 0), PushService) as service:
        os.environ["TICKWELL_HOME"] = home
        threading.Thread(target=service.serve_forever, daemon=True).start()
        with subprocess.Popen([COMMAND, "serve", "--port", "0"]) as device:
            try:
                await_start(device)
                subprocess.run([COMMAND, "notify", "add", f"json://127.0.0.1:{service.server_port}"], check=True)
                asyncio.run(remind_through_mcp())
            finally:
                device.terminate()
                service.shutdown()
    print(f"A plain install on Python {sys.version.split()[0]} delivered a reminder that was set through MCP.")


if __name__ == "__main__":
    main()
