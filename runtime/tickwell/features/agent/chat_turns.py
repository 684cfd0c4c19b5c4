"""Gives each message in a space's general chat one turn of the chat agent.

Every device lists the messages that have had none, since the active role may pass to it. Only the active device starts
turns, one at a time, and it marks the message in the same transaction. The marks sync. Should two devices both think
themselves active, their turns share a key, so their replies and reminders merge.
"""

import math
from datetime import datetime
from typing import Any, NamedTuple

from tickwell import limits
from tickwell.features.llm import model
from tickwell.features.notify import targets
from tickwell.records import datasets, fleet, quarantine, settings
from tickwell.records.authority import MODELS, PHONE, Origin
from tickwell.records.triggers import permissions
from tickwell.records.triggers.options import Limits
from tickwell.records.writer import WRITER_ZONE
from tickwell.runs import tables
from tickwell.runs.linking import Linker
from tickwell.runs.run import ChatTurn, Run, RunSpec, budget
from tickwell.runs.transitions import RunHooks, Transitions
from tickwell.scheduler.due_queue import DueQueue
from tickwell.times import zones
from tickwell_spaces import chat, ids, values
from tickwell_spaces.connection import Sql
from tickwell_spaces.errors import BadInput
from tickwell_spaces.query import ORIGIN
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.transaction import Transaction

PROGRAM = "agent:bao@v1"

MIGRATIONS = [
    [
        "CREATE TABLE unanswered (space TEXT, id TEXT, created_at REAL NOT NULL, PRIMARY KEY (space, id))",
        "CREATE INDEX unanswered_by_time ON unanswered (created_at)",
    ],
]

_LAST_TURN = "last turn"
_BATCH = 64


class Unanswered(NamedTuple):
    space: str
    id: str


class TurnQueue(DueQueue[Unanswered]):
    """Starts a turn for each message that has had none, oldest first."""

    _has_more = False

    def take_due(self) -> list[Unanswered]:
        hold, tx = self.batch.hold, self.tx
        statement = "SELECT space, id FROM unanswered WHERE created_at >= ? ORDER BY created_at, rowid LIMIT ?"
        found = tx.sql.execute(statement, (-math.inf if hold.is_over else hold.since, _BATCH)).fetchall()
        self._has_more = bool(found) and fleet.load(tx).active == self.batch.presence.me and not _is_busy(tx)
        return [Unanswered(*row) for row in found] if self._has_more else []

    def handle(self, item: Unanswered) -> None:
        if _is_busy(tx := self.tx):
            return
        message = tx.live(Dataset(item.space, datasets.general_chat(item.space), chat.MESSAGES), item.id)
        tx.set(datasets.on_anchor(item.space, datasets.ANSWERED), item.id, {"ts": tx.now})
        if message and settings.of_space(tx, item.space).answer_chat and (spec := _spec(tx, item.space, message)):
            self.batch.runs.append(run := self.batch.engine.begin_named(tx, Linker(tx), spec))
            tx.set_local(_LAST_TURN, run.id)

    def set_aside(self, item: Unanswered, error: str) -> quarantine.Entry:
        _forget(self.tx.sql, *item)
        return self.given_up(*item, error, "chat message")

    def next_due(self) -> float | None:
        return 0 if self._has_more and not _is_busy(self.tx) else None


class NextTurn(RunHooks):
    def on_transition(self, tx: Transaction, run: Run) -> None:
        """Has the next message take its turn, once this one has ended or parked."""
        if run.spec.reply_to and run.status != "running":
            self.wake(0)


def follow_message(transitions: Transitions, tx: Transaction, dataset: Dataset, message: Record) -> None:
    if message.deleted or not wants_a_turn(message) or dataset.object_id != datasets.general_chat(dataset.space):
        return
    if not tx.get(datasets.on_anchor(dataset.space, datasets.ANSWERED), message.id):
        tx.sql.execute("INSERT OR IGNORE INTO unanswered VALUES (?, ?, ?)", (dataset.space, message.id, _time(message)))
        transitions.wake(0)


def follow_mark(_: Transitions, tx: Transaction, dataset: Dataset, mark: Record) -> None:
    _forget(tx.sql, dataset.space, mark.id)


def expire_mark(tx: Transaction, space: str, message_id: str) -> None:
    """Drop the mark of an agent's message that has expired. Should that come again, it is too old for a turn."""
    tx.expire(datasets.on_anchor(space, datasets.ANSWERED), message_id)
    _forget(tx.sql, space, message_id)


def wants_a_turn(message: Record) -> bool:
    """Whether the chat agent should take a turn for this message.

    Reminders and the agent's own words get none, and are known by their `agent`. Nor does what is not text, which a
    later version may post.
    """
    agent = message.fields.get("agent")
    if isinstance(agent, dict) and not str(agent.get("name")).startswith("trigger:"):
        return False
    return isinstance(message.fields.get("text"), str) and isinstance(message.fields.get(ORIGIN), dict)


def _is_busy(tx: Transaction) -> bool:
    """Whether a turn is running. One that is parked holds up no other."""
    return tables.status(tx.sql, str(tx.get_local(_LAST_TURN))) == "running"


def _forget(sql: Sql, space: str, message_id: str) -> None:
    sql.execute("DELETE FROM unanswered WHERE space = ? AND id = ?", (space, message_id))


def _spec(tx: Transaction, space: str, message: Record) -> RunSpec | None:
    """Returns the spec of a message's turn, or None if it gets none.

    A turn has its message's authority: unless a person wrote that, the turn is automation. One from the phone's
    topic gets no model, so it can do only what `plain@v1` allows it.
    """
    origin = Origin.of(message)
    agent: Any = message.fields.get("agent")
    is_asked, is_automatic = origin.kind == "person" and not agent, origin.kind == "run" or bool(agent)
    is_from_phone = origin.kind == PHONE and not agent
    has_model = model.load(tx) is not None and not is_from_phone
    if is_automatic and (tx.now - _time(message) > limits.unasked_turn_seconds or not (agent or has_model)):
        return None
    if not is_asked and permissions.count_link(tx, "\0turns") > limits.unasked_turns_per_minute_max:
        if is_automatic:
            return None
        has_model = False
    job = agent["name"].removeprefix("trigger:") if isinstance(agent, dict) else None
    given = {"id": message.id, "text": message.fields["text"], "replyTo": message.fields.get("replyToMessageId")}
    given |= {"from": "person" if is_asked else PHONE if is_from_phone else "script", "job": job}
    if is_from_phone:
        given["target"] = found[0].name if (found := targets.phone(tx)) else PHONE
    args = {"space": space, "chatId": datasets.general_chat(space), "tz": _zone(message), "hasModel": has_model}
    lineage = origin.lineage("\0chat")
    return RunSpec(
        cause=ChatTurn(message.id),
        space=space,
        key=ids.dated(_time(message), "turn", space, message.id),
        program=PROGRAM,
        args=values.dump(args | {"message": given}),
        budget=budget(Limits(), settings.defaults(tx)),
        grants=(MODELS,) if has_model else (),
        autonomy="confirm" if has_model else "autonomous",
        run_by="chat",
        lineage=lineage._replace(chain=None)
        if is_asked or is_from_phone
        else lineage._replace(trigger=origin.trigger or ""),
        asked_at=min(_time(message), tx.now),
    )


def _time(message: Record) -> float:
    created: Any = message.fields["createdAt"]
    return datetime.fromisoformat(created["$date"]).timestamp()


def _zone(message: Record) -> str:
    try:
        return str(message.fields.get(WRITER_ZONE) or zones.local_name())
    except BadInput:
        return "UTC"  # Every reply names its zone.
