"""Who may write which trigger, and what the writer should be told."""

import contextlib
from collections import deque
from collections.abc import Iterator

from pydantic import TypeAdapter, ValidationError

from tickwell import limits
from tickwell.records import programs, trigger
from tickwell.records.authority import Autonomy, Caller, Grants, denied
from tickwell.records.datasets import DEVICES
from tickwell.records.definition import Invalid
from tickwell_spaces.errors import NotFound, excerpt
from tickwell_spaces.record import Record
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

_GRANTS: TypeAdapter[list[str]] = TypeAdapter(Grants)


def require_authority(caller: Caller, record_id: str, fields: Fields) -> None:
    """Nobody creates, edits or deletes a trigger that has more grants or autonomy than they have."""
    what = f"The trigger {excerpt(record_id)}"
    if grants := fields.get("grants"):
        with contextlib.suppress(ValidationError):  # Then it cannot fire, and the write that mends it is checked.
            caller.require(_GRANTS.validate_python(grants), what)
    written = fields.get("autonomy")
    autonomy: Autonomy = "manual" if written == "manual" else "confirm" if written == "confirm" else "autonomous"
    caller.require_autonomy(autonomy, what)


def forbid_automation(caller: Caller, record_id: str) -> None:
    if caller.trigger is not None:
        raise denied(
            f"A run that a trigger started cannot change or delete the trigger {excerpt(record_id)}. "
            "It may add a once under a new id."
        )


class FollowUps:
    """Automation cannot rewrite its own rules. It may add a once, on its own terms, within a depth and a rate."""

    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=limits.follow_ups_per_minute_max)

    def admit(self, caller: Caller, fields: Fields, now: float) -> Fields:
        if fields.get("kind") != "once":
            raise denied('A run that a trigger started may add only triggers of kind "once".')
        if caller.depth > limits.chain_depth_max:
            raise denied(f"This chain of follow-ups is over {limits.chain_depth_max:,} runs deep.")
        if len(self._recent) == self._recent.maxlen and 0 <= now - self._recent[0] < 60:
            raise denied(f"Runs have added {len(self._recent)} follow-ups within a minute, which is the limit.")
        self._recent.append(now)
        inherited: Fields = {"grants": [*sorted(caller.grants)]} if caller.grants else {}
        if caller.autonomy != "autonomous":
            inherited["autonomy"] = caller.autonomy
        return inherited | fields


class Advisor:
    """Warnings for the triggers of one batch, which mostly share a program and an owner."""

    def __init__(self, tx: Transaction, space: str) -> None:
        self._tx, self._space = tx, space
        self._programs: dict[str, str | None] = {}
        self._owners: dict[str, bool] = {}

    def warnings(self, record: Record, carried: Fields) -> Iterator[tuple[str, str]]:
        if trigger.is_spent(record):
            if carried.get("lastRunAt"):
                yield "trigger.spent", "The write carried lastRunAt, so the once stays spent. Leave it out to re-arm."
        elif isinstance(defined := trigger.definition(record), Invalid):
            yield "trigger.invalid_spec", defined.cause
        else:
            if missing := self._missing(defined.action.program):
                yield "program.not_found", missing
            if (owner := defined.action.owner) and not self._known(owner):
                yield "trigger.unknown_owner", f"No device has the id {excerpt(owner)}, so none will fire this."

    def _missing(self, spec: str) -> str | None:
        if spec not in self._programs:
            try:
                programs.find(self._tx, self._space, spec)
                self._programs[spec] = None
            except NotFound as refusal:
                self._programs[spec] = refusal.message
        return self._programs[spec]

    def _known(self, owner: str) -> bool:
        if owner not in self._owners:
            self._owners[owner] = self._tx.live(DEVICES, owner) is not None
        return self._owners[owner]
