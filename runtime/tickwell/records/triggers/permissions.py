"""Who may write which trigger."""

import contextlib

from pydantic import TypeAdapter, ValidationError

from tickwell import limits
from tickwell.records.authority import Autonomy, Caller, Grants, denied
from tickwell.records.triggers import kinds
from tickwell.records.triggers.definition import default_autonomy
from tickwell_spaces.errors import excerpt
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

MIGRATIONS = [
    ["CREATE TABLE chains (minute INTEGER, chain TEXT, count INTEGER NOT NULL, PRIMARY KEY (minute, chain))"],
]

_GRANTS: TypeAdapter[list[str]] = TypeAdapter(Grants)


def require_authority(caller: Caller, record_id: str, fields: Fields) -> None:
    """Refuses to create, edit or delete a trigger that has more grants or autonomy than the caller has."""
    what = f"The trigger {excerpt(record_id)}"
    if grants := fields.get("grants"):
        with contextlib.suppress(ValidationError):  # Then it cannot fire, and the write that mends it is checked.
            caller.require(_GRANTS.validate_python(grants), what)
    written = fields.get("autonomy") or default_autonomy(fields)
    autonomy: Autonomy = "manual" if written == "manual" else "confirm" if written == "confirm" else "autonomous"
    caller.require_autonomy(autonomy, what)


def forbid_automation(caller: Caller, record_id: str) -> None:
    if caller.trigger is not None:
        raise denied(
            f"A run that a trigger started cannot change or delete the trigger {excerpt(record_id)}. "
            "It may add a once under a new id."
        )


def admit_start(tx: Transaction, caller: Caller, record_id: str, is_open: bool) -> None:
    if not is_open:
        only = "may start only a trigger of kind manual that is not paused"
        raise denied(f"A run that a trigger started {only}, and {excerpt(record_id)} is none.")
    _require_room(tx, caller)


def admit_follow_up(tx: Transaction, caller: Caller, fields: Fields) -> Fields:
    """Checks a trigger that automation adds, and returns its fields with the grants and autonomy that it inherits.

    Automation cannot rewrite its own rules. It may add only a once, within a depth and a rate.
    """
    if kinds.named(fields) != "once":
        raise denied('A run that a trigger started may add only triggers of kind "once".')
    _require_room(tx, caller)
    inherited: Fields = {"grants": [*sorted(caller.grants)]} if caller.grants else {}
    if caller.autonomy != "autonomous":
        inherited["autonomy"] = caller.autonomy
    return inherited | {name: value for name, value in fields.items() if value is not None}


def _require_room(tx: Transaction, caller: Caller) -> None:
    if caller.depth > limits.chain_depth_max:
        raise denied(f"This chain of follow-ups is over {limits.chain_depth_max:,} runs deep.")
    if count_link(tx, caller.chain or "") > limits.follow_ups_per_minute_max:
        rate = limits.follow_ups_per_minute_max
        raise denied(f"This trigger and its follow-ups may add {rate} triggers a minute, and this is one more.")


def count_link(tx: Transaction, chain: str) -> int:
    """Adds one to a chain's count for this minute, and returns the count. A refused write undoes the addition."""
    minute = int(tx.now // 60)
    tx.sql.execute("DELETE FROM chains WHERE minute != ?", (minute,))
    statement = "INSERT INTO chains VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count"
    return int(tx.sql.execute(statement, (minute, chain)).fetchall()[0][0])
