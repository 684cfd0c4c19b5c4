"""Signing in to the console.

A link holds a code that works once, and gives a session's token. The page sends that as a bearer token. It is never a
cookie, since a browser would send a cookie to every other port of this machine too.
"""

import hashlib
import secrets
from typing import cast

from tickwell import limits
from tickwell.device import Device
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

_LOCAL = "console sessions"


class Sessions:
    """The console's sign-in links and sessions, kept only as digests. Sessions outlast a restart, and links do not."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._links: dict[str, float] = {}

    def link(self) -> str:
        code, now = secrets.token_urlsafe(24), self._device.clock.now()
        self._links = _latest(self._links | {_digest(code): now + limits.console_link_seconds}, now)
        return code

    async def open(self, code: str) -> str | None:
        if self._links.pop(_digest(code), 0) <= self._device.clock.now():
            return None
        token = secrets.token_urlsafe(32)
        await self._device.store.write(lambda tx: _keep(tx, token, tx.now + limits.console_session_seconds))
        return token

    async def close(self, token: str) -> None:
        await self._device.store.write(lambda tx: _keep(tx, token, 0))

    async def is_open(self, token: str) -> bool:
        return (await self._device.store.read(_stored)).get(_digest(token), 0) > self._device.clock.now()


def _keep(tx: Transaction, token: str, until: float) -> None:
    tx.set_local(_LOCAL, {**_latest(_stored(tx) | {_digest(token): until}, tx.now)})


def _stored(snapshot: Snapshot) -> dict[str, float]:
    return cast(dict[str, float], snapshot.get_local(_LOCAL) or {})


def _latest(expiries: dict[str, float], now: float) -> dict[str, float]:
    return dict([pair for pair in expiries.items() if pair[1] > now][-limits.console_sessions_max :])


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
