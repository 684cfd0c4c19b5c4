"""Give each message in a space's general chat one turn of the chat agent.

Every device lists the messages that have had none, since the active role may pass to it. Only the active device starts
turns, one at a time, and it marks the message in the same transaction. The marks sync. Should two devices both think
themselves active, their turns share a key, so their replies and reminders merge.
"""

from datetime import datetime
from typing import Any

from tickwell import limits
from tickwell.features.llm import model
from tickwell.records import datasets, fleet, settings
from tickwell.records.authority import MODELS, Lineage
from tickwell.records.triggers import permissions
from tickwell.records.triggers.definition import Limits
from tickwell.records.writer import WRITER_ZONE
from tickwell.runs import tables
from tickwell.runs.engine import Engine
from tickwell.runs.linking import Linker
from tickwell.runs.run import Run, RunSpec, budget
from tickwell.scheduler.timetable import Alarm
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


class Unanswered:
    """The store's hooks."""

    def __init__(self, alarm: Alarm) -> None:
        self._alarm = alarm

    def follow_message(self, tx: Transaction, dataset: Dataset, message: Record) -> None:
        if message.deleted or not wants_a_turn(message) or dataset.object_id != datasets.general_chat(dataset.space):
            return
        if not tx.get(datasets.on_anchor(dataset.space, datasets.ANSWERED), message.id):
            tx.sql.execute(
                "INSERT OR IGNORE INTO unanswered VALUES (?, ?, ?)", (dataset.space, message.id, _time(message))
            )
            self._alarm.bring_forward(0)

    def follow_mark(self, tx: Transaction, dataset: Dataset, mark: Record) -> None:
        forget(tx.sql, dataset.space, mark.id)


def waiting(tx: Transaction, device: str, since: float) -> list[tuple[str, str]]:
    """The space and id of the oldest messages from this time on that this device should answer now."""
    statement = "SELECT space, id FROM unanswered WHERE created_at >= ? ORDER BY created_at, rowid LIMIT ?"
    found = tx.sql.execute(statement, (since, _BATCH)).fetchall()
    return found if found and fleet.load(tx).active == device and not is_busy(tx) else []


def is_busy(tx: Transaction) -> bool:
    """Whether a turn is running. One that is parked holds up no other."""
    return tables.status(tx.sql, str(tx.get_local(_LAST_TURN))) == "running"


def begin(tx: Transaction, engine: Engine, space: str, message_id: str) -> Run | None:
    """The turn to launch, if the message gets one now."""
    if is_busy(tx):
        return None
    message = tx.live(Dataset(space, datasets.general_chat(space), chat.MESSAGES), message_id)
    tx.set(datasets.on_anchor(space, datasets.ANSWERED), message_id, {"ts": tx.now})
    if not (message and settings.of_space(tx, space).answer_chat and (spec := _order(tx, space, message))):
        return None
    run = engine.begin_named(tx, Linker(tx), spec)
    tx.set_local(_LAST_TURN, run.id)
    return run


def forget(sql: Sql, space: str, message_id: str) -> None:
    sql.execute("DELETE FROM unanswered WHERE space = ? AND id = ?", (space, message_id))


def expire_mark(tx: Transaction, space: str, message_id: str) -> None:
    """Drop the mark of an agent's message that has expired. Should that come again, it is too old for a turn."""
    tx.expire(datasets.on_anchor(space, datasets.ANSWERED), message_id)
    forget(tx.sql, space, message_id)


def wants_a_turn(message: Record) -> bool:
    """Reminders and the agent's own words carry an `agent`. A later version may post what is not text."""
    agent = message.fields.get("agent")
    if isinstance(agent, dict) and not str(agent.get("name")).startswith("trigger:"):
        return False
    return isinstance(message.fields.get("text"), str) and isinstance(message.fields.get(ORIGIN), dict)


def _order(tx: Transaction, space: str, message: Record) -> RunSpec | None:
    """A turn has its message's authority: unless a person wrote that, the turn is automation."""
    origin: Any = message.fields[ORIGIN]
    agent: Any = message.fields.get("agent")
    is_asked, is_automatic = origin.get("kind") == "person" and not agent, origin.get("kind") == "run" or bool(agent)
    has_model = model.load(tx) is not None
    if is_automatic and (tx.now - _time(message) > limits.unasked_turn_seconds or not (agent or has_model)):
        return None
    if not is_asked and permissions.count_link(tx, "\0turns") > limits.unasked_turns_per_minute_max:
        if is_automatic:
            return None
        has_model = False
    job = agent["name"].removeprefix("trigger:") if isinstance(agent, dict) else None
    given = {"id": message.id, "text": message.fields["text"], "replyTo": message.fields.get("replyToMessageId")}
    given |= {"from": "person" if is_asked else "script", "job": job}
    args = {"space": space, "chatId": datasets.general_chat(space), "tz": _zone(message), "hasModel": has_model}
    depth, chain, path = Lineage.of(origin, "\0chat")
    return RunSpec(
        space=space,
        key=ids.dated(_time(message), "turn", space, message.id),
        program=PROGRAM,
        args=values.dump(args | {"message": given}),
        globals="{}",
        budget=budget(Limits(), settings.defaults(tx)),
        grants=(MODELS,) if has_model else (),
        autonomy="confirm" if has_model else "autonomous",
        depth=depth,
        run_by="chat",
        chain=None if is_asked else chain,
        path=path,
        on_behalf=None if is_asked else origin.get("trigger", ""),
        reply_to=message.id,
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
