"""What every operation is given, and how each finds and writes a trigger."""

from typing import NamedTuple

from tickwell.records import datasets
from tickwell.records.authority import Caller, denied
from tickwell.records.requests import Id, Upsert
from tickwell.records.writer import RecordWriter
from tickwell_spaces import catalog
from tickwell_spaces.errors import BadInput, NotFound, excerpt
from tickwell_spaces.models import Model
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

CANNOT_FIRE = ("trigger.invalid_spec", "trigger.never_fires")


class Which(Model):
    id: Id


def no_such(trigger_id: str) -> NotFound:
    return NotFound("trigger.not_found", f"There is no trigger {excerpt(trigger_id)}. See `tickwell list --all`.")


class Context(NamedTuple):
    """A caller at work in a space, inside one transaction."""

    tx: Transaction
    writer: RecordWriter
    caller: Caller
    space: str
    asked_at: float
    """What "in 20 minutes" counts from. It is earlier than now for a message answered late, or an approval."""
    key: str = ""
    """For a run's effect: the same on any device, and in any attempt."""

    def require_person(self, what: str) -> None:
        if not self.caller.has_everything:
            raise denied(f"Only a person can {what}.")

    @property
    def triggers(self) -> Dataset:
        return datasets.on_anchor(self.space, datasets.TRIGGERS)

    def existing(self, trigger_id: str) -> Record:
        catalog.require_space(self.tx, self.space)
        if record := self.tx.live(self.triggers, trigger_id):
            return record
        raise no_such(trigger_id)

    def write(self, trigger_id: str, fields: Fields, refuse: tuple[str, ...] = ()) -> list[str]:
        """Gives the warnings, but for those with these codes, which undo the write."""
        records = [{"id": trigger_id, "fields": fields}]
        upsert = Upsert.parse({"objectId": self.triggers.object_id, "dataset": datasets.TRIGGERS, "records": records})
        reply = self.writer.upsert(self.tx, self.caller, self.space, upsert)
        for remark in [*reply.rejections, *(warning for warning in reply.warnings if warning.code in refuse)]:
            raise BadInput(remark.code, remark.reason)
        return [warning.reason for warning in reply.warnings]

    def audit(self, action: str, subjects: list[str], details: Fields | None = None) -> None:
        self.writer.audit(self.tx, self.caller, self.space, action, subjects, details)
