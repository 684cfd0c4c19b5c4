"""Ask logind, screen savers or macOS about the lock."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tickwell import limits
from tickwell.features.desktop import bus, screen
from tickwell.features.desktop.bus import Bus
from tickwell.features.desktop.screen import Screen, Session

T = TypeVar("T")

_LOGIND = "org.freedesktop.login1"
_SAVERS = [f"org.{maker}.ScreenSaver" for maker in ("gnome", "freedesktop", "cinnamon", "mate", "xfce")]
_OWNER = "type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',arg0='{}'"


async def on_linux(stack: contextlib.AsyncExitStack, seems_desktop: bool) -> tuple[Screen, list[Bus]]:
    """And the buses that will speak up when the answer may have changed. They stay open as long as the stack."""
    buses: list[Bus] = []

    async def ask(address: str | None, question: Callable[[Bus], Awaitable[T]]) -> T | None:
        with contextlib.suppress(bus.Lost, bus.Refused):
            if address:
                buses.append(opened := await stack.enter_async_context(bus.connect(address)))
                return await question(opened)
        return None

    sessions, saver = await ask(bus.system_address(), _sessions), await ask(bus.session_address(), _saver)
    return screen.on_linux(sessions, saver, seems_desktop), buses


async def on_macos() -> Screen:
    import plistlib
    import subprocess

    command = ["/usr/sbin/ioreg", "-n", "Root", "-d1", "-a"]
    try:
        listed = await asyncio.to_thread(subprocess.check_output, command, timeout=limits.bus_seconds)
        return screen.on_macos(plistlib.loads(listed), os.getuid())
    except (OSError, subprocess.SubprocessError, ValueError, LookupError, TypeError):
        return "unknown"


async def _sessions(system: Bus) -> list[Session]:
    changes = f"type='signal',sender='{_LOGIND}',member='PropertiesChanged',arg0='{_LOGIND}.Session'"
    comings = f"type='signal',sender='{_LOGIND}',interface='{_LOGIND}.Manager'"
    await system.subscribe(changes, comings, _OWNER.format(_LOGIND))
    found = []
    for _, uid, _, seat, path in await system.call(
        _LOGIND, "/org/freedesktop/login1", f"{_LOGIND}.Manager.ListSessions"
    ):
        if (is_mine := uid == os.getuid()) or seat:
            with contextlib.suppress(bus.Refused):  # It has just ended.
                got = await system.call(
                    _LOGIND, path, "org.freedesktop.DBus.Properties.GetAll", "s", f"{_LOGIND}.Session"
                )
                found.append(Session.of_logind(is_mine, seat, {name: value for name, (_, value) in got.items()}))
    return found


async def _saver(session: Bus) -> bool | None:
    await session.subscribe(*(f"type='signal',interface='{name}',member='ActiveChanged'" for name in _SAVERS))
    await session.subscribe(*map(_OWNER.format, _SAVERS))
    for name in _SAVERS:
        with contextlib.suppress(bus.Refused):
            return bool(await session.call(name, f"/{name.replace('.', '/')}", f"{name}.GetActive"))
    return None
