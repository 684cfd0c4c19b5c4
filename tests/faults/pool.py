"""Paired devices, each a process that comes back at the same ports however it ends."""

import socket
import sys
from contextlib import ExitStack, contextmanager

from tests.support.served import COMMAND, Served, said
from tests.support.waiting import wait_for

AFRESH = [sys.executable, *COMMAND]
"""Not a fork of the tests' template, so it starts as slowly as a user's does, and shares no memory."""


@contextmanager
def reserved_port():
    """Bound and not listening: a device can take it, and while that is down nobody else is given it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def paired(folder, count, command=COMMAND):
    with ExitStack() as stack:
        devices = []
        for number in range(count):
            api, sync = (stack.enter_context(reserved_port()) for _ in range(2))
            ports = ("--port", str(api), "--sync-listen", f"127.0.0.1:{sync}")
            device = Served(folder / f"home{number}", *ports, command=command)
            stack.callback(device.kill)
            if devices:
                said(device, "join", devices[0].call("POST", "/v1/devices/invite")["invite"])
            devices.append(device.start())
        wait_for(lambda: all(in_step(device, count) for device in devices), every_s=0.1)
        yield devices


def in_step(device, count):
    return sum(peer["connected"] for peer in device.call("GET", "/v1/devices")["devices"]) == count


def complaints(device):
    """What its log says of bugs."""
    return [line for line in device.log.read_text().splitlines() if " ERROR " in line or "Traceback" in line]
