"""Removes the agents' chat messages that have expired. A message with no `agent` is never touched."""

from typing import Any

from tickwell.features.agent import chat_turns
from tickwell.features.notify import watermarks
from tickwell.records import datasets, settings
from tickwell.records.authority import Origin
from tickwell.runs.transitions import Transitions
from tickwell.scheduler import sweep_time
from tickwell_spaces import values
from tickwell_spaces.chat import MESSAGES
from tickwell_spaces.record import Dataset, Record, stamp_time
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

_KEY_CHARS = 8  # A message's id starts as the key of the run that posted it does.
_UNDATED = "0" * _KEY_CHARS


class Expiry:
    """One sweep of one chat. It reads the chat once, in order, a page at a time."""

    def __init__(self, chat: Dataset, now: float) -> None:
        self._chat, self._now = chat, now
        self._after: tuple[str, int] = ("", 0)
        self._unsent: set[str | None] = set()
        self._posters: set[tuple[str, object]] = set()

    def next_page(self, snapshot: Snapshot, count: int) -> list[str] | None:
        """Returns the expired ones among the next `count` messages of agents, or None when there are no more."""
        if not (before := _horizon(snapshot, self._chat.space, self._now)):
            return None
        statement = """SELECT order_key, seq, id FROM records INDEXED BY records_in_order
                       WHERE dataset = (SELECT dataset FROM datasets WHERE (space, object, name) = (?, ?, ?))
                       AND order_key >= ? AND (order_key, seq) > (?, ?) AND order_key < ?
                       AND json_type(doc, '$.agent') = 'object' ORDER BY order_key, seq LIMIT ?"""
        terms = (*self._chat, self._after[0], *self._after, before, count)
        if not (rows := snapshot.sql.execute(statement, terms).fetchall()):
            return None
        if not self._after[0]:
            self._unsent = {each.about for each in watermarks.open_deliveries(snapshot, self._chat.space)}
            self._posters = _unended_posters(snapshot)
        self._after = rows[-1][:2]
        found = (snapshot.live(self._chat, message_id) for _, _, message_id in rows)
        return [
            each.id for each in found if each and each.id not in self._unsent and _poster(each) not in self._posters
        ]

    def expire(self, tx: Transaction, page: list[str]) -> None:
        for message_id in page:
            tx.expire(self._chat, message_id)
            if self._chat.object_id == datasets.general_chat(self._chat.space):
                chat_turns.expire_mark(tx, self._chat.space, message_id)


def begin(snapshot: Snapshot, device: str, now: float) -> list[Expiry]:
    return [Expiry(dataset, now) for dataset in snapshot.datasets(MESSAGES)]


def reject_expired(_: Transitions, tx: Transaction, chat: Dataset, message: Record) -> None:
    """Drop an expired message that a peer sends. One that has had a turn waits for a sweep, to go with its mark."""
    if message.deleted or not isinstance(message.fields.get("agent"), dict) or chat_turns.wants_a_turn(message):
        return
    if stamp_time(message.stamps["createdAt"]) >= tx.now - settings.KEPT_MIN_S:
        return  # This spares most messages a read of the settings.
    created: Any = message.fields["createdAt"]
    if (before := _horizon(tx, chat.space, tx.now)) and created["$date"] < before:
        tx.expire(chat, message.id)


def _horizon(snapshot: Snapshot, space: str, now: float) -> str | None:
    """Returns the date before which messages have expired, or None if they are kept for good."""
    kept_s = settings.of_space(snapshot, space).keep_chat_s
    return None if kept_s is None else _date(sweep_time.believed(snapshot, now) - kept_s)


def _date(seconds: float) -> str:
    return str(values.date(max(seconds, 0))["$date"])


def _unended_posters(snapshot: Snapshot) -> set[tuple[str, object]]:
    """Identifies the runs that have not ended, whose messages must be kept.

    Such a run may be tried again, and only its message keeps the next attempt from posting that again.
    """
    statement = "SELECT DISTINCT substr(key, 1, ?), trigger FROM runs WHERE ended_at IS NULL"
    found = snapshot.sql.execute(statement, (_KEY_CHARS,))
    return {(start, trigger if start == _UNDATED else None) for start, trigger in found}


def _poster(message: Record) -> tuple[str, object]:
    """Identifies the run that posted a message.

    The keys of all events start alike, so those are told apart by their trigger.
    """
    start = message.id[:_KEY_CHARS]
    return start, Origin.of(message).trigger if start == _UNDATED else None
