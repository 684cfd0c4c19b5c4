"""Limits how many bytes may be on their way to a peer. No I/O.

A socket's buffers hold minutes of a slow link, and whatever is sent next waits behind them. So a sender keeps to what
the link carries in a few seconds: it doubles the window while confirmations come quickly, and halves it when they lag.
"""

from collections import deque
from typing import NamedTuple

from tickwell_spaces.sync.delta import PAGE_BYTES_MAX

FIRST_BYTES = 32 << 10
BYTES_MIN, _BYTES_MAX = 8 << 10, 4 << 20
_QUICK_S, _SLOW_S = 2.5, 4  # A peer that speaks the first protocol confirms only with its heartbeats.
_IDLE_S = 10  # After this long the link may be another, and is measured again.


class _Sent(NamedTuple):
    token: object
    size: int
    at: float


class Window:
    def __init__(self) -> None:
        self._size, self._unconfirmed, self._used_at = FIRST_BYTES, 0, 0.0
        self._sent: deque[_Sent] = deque()

    @property
    def is_full(self) -> bool:
        return self._unconfirmed >= self._size

    def page_bytes(self, now: float) -> int:
        if not self._sent and now - self._used_at > _IDLE_S:
            self._size = min(self._size, FIRST_BYTES)
        return min(self._size // 2, PAGE_BYTES_MAX)

    def note_sent(self, token: object, size: int, now: float) -> None:
        """Counts a page as on its way. `token` is what the peer will confirm once it has the page."""
        self._sent.append(_Sent(token, size, now))
        self._unconfirmed += size

    def confirm(self, token: object, now: float) -> None:
        count = max((number for number, sent in enumerate(self._sent, 1) if sent.token == token), default=0)
        if not (arrived := [self._sent.popleft() for _ in range(count)]):
            return
        size, took_s = sum(sent.size for sent in arrived), now - arrived[-1].at
        if took_s > _SLOW_S:
            self._size = max(self._size // 2, BYTES_MIN)
        elif self._unconfirmed >= min(self._size // 4, PAGE_BYTES_MAX):  # A trickle says nothing of the link.
            self._size, self._used_at = min(self._size + size * (took_s < _QUICK_S), _BYTES_MAX), now
        self._unconfirmed -= size

    def forget_sent(self) -> None:
        """Stops counting what was on its way, since it is lost or will be refused."""
        self._sent.clear()
        self._unconfirmed = 0
