"""Runs a device behind its API until a signal stops it."""

import asyncio
import contextlib
import errno
import gc
import json
import logging
import signal
import socket
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import cast

import uvicorn
import uvloop
from fastapi import FastAPI

from tickwell import limits
from tickwell.api.app import create_app
from tickwell.api.connection import Connection
from tickwell.device import Device, DeviceOptions, open_device
from tickwell.home import Address, Home
from tickwell_spaces.errors import Damaged, Refusal
from tickwell_spaces.logs import log
from tickwell_spaces.sync.transport import Address as SyncAddress

_GRACE_S = 2
_SOCKET_BYTES = 128 * limits.KIB  # Left alone, the system would buffer megabytes for each stalled caller.


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stopping: asyncio.Event) -> None:
        super().__init__(config)
        self._stopping = stopping

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leaves signals alone. uvicorn would raise the signal again as it returned, before the device had closed."""
        yield

    async def main_loop(self) -> None:
        """Sleeps until the device stops. uvicorn's own loop wakes ten times a second."""
        await self._stopping.wait()


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        return json.dumps({"time": time, "level": record.levelname.lower(), "message": record.getMessage()})


def log_to_stderr(as_json: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines() if as_json else logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # A line that a full disk refuses is not worth a traceback.


def serve(
    home: Home, port: int, require_token: bool, options: DeviceOptions, metrics: SyncAddress | None = None
) -> None:
    home.refuse_if_in_use()  # First, since that device is the likely reason for a taken port.
    with _listen(port) as listener:
        uvloop.run(_serve(home, listener, require_token, options, metrics))


async def _serve(
    home: Home, listener: socket.socket, require_token: bool, options: DeviceOptions, metrics: SyncAddress | None
) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    async with (
        open_device(home, options=replace(options, api_port=listener.getsockname()[1])) as device,
        _measured(device, metrics),
    ):
        app = create_app(device, require_token)
        _spare_the_collector()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        home.announce(Address(url, device.token, device.agent_token))
        log.info("Serving %s at %s", home.path, url)
        serving = asyncio.create_task(answer(app, listener, stopping))
        # A device that can never write again must not look alive, to its peers or to a service manager.
        broken = asyncio.create_task(device.store.broken.wait())
        for task in (serving, broken):
            task.add_done_callback(lambda _: stopping.set())
        await stopping.wait()
        device.begin_stopping()
        await serving
        if not broken.cancel():
            raise Damaged


def _spare_the_collector() -> None:
    """Keeps the cycle collector from delaying reminders. This acts on the whole process, so `embed` does not."""
    gc.freeze()  # What is loaded by now lives for good, and each full collection would scan it again.
    gc.set_threshold(20_000)  # A batch makes many objects, and no cycles.


async def answer(app: FastAPI, listener: socket.socket, stopping: asyncio.Event) -> None:
    """Answers requests until `stopping` is set."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        http=cast(type[Connection], partial(Connection, app.state.traffic)),
        ws="none",
        log_config=None,
        log_level=logging.CRITICAL,  # Its messages quote paths, and a space's id is a secret.
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_GRACE_S,
    )
    for buffer in (socket.SO_SNDBUF, socket.SO_RCVBUF):
        listener.setsockopt(socket.SOL_SOCKET, buffer, _SOCKET_BYTES)
    async with asyncio.TaskGroup() as tasks:  # If either fails, so does the other.
        watching = tasks.create_task(app.state.traffic.serve())
        await _Server(config, stopping).serve([listener])
        watching.cancel()


def _measured(device: Device, address: SyncAddress | None) -> contextlib.AbstractAsyncContextManager[None]:
    if not address:
        return contextlib.nullcontext()
    try:
        from tickwell.api import metrics
    except ImportError:
        raise Refusal("metrics.not_installed", "--metrics needs a library: pip install 'tickwell[metrics]'") from None
    return metrics.serving(device, address)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port), backlog=512)
    except OSError as error:
        cause = "another program has it" if error.errno == errno.EADDRINUSE else error.strerror
        raise Refusal("port.unavailable", f"Cannot listen on port {port}: {cause}. Choose one with --port.") from None
