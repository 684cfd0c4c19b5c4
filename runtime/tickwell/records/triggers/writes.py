"""What a caller's write does to a trigger's record."""

from tickwell.records import fleet
from tickwell.records.authority import Caller
from tickwell.records.triggers import permissions, status, trigger
from tickwell.records.triggers.definition import Invalid, plain_owner
from tickwell_spaces import values
from tickwell_spaces.query import ORIGIN
from tickwell_spaces.record import Record
from tickwell_spaces.sync.presence import Presence
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields


def written(tx: Transaction, caller: Caller, presence: Presence, stored: Record, fields: Fields) -> Record:
    """The record after this write. `stored` itself, if the write changes nothing."""
    before = status.view(stored) if stored.fields else {}
    carried = {name: fields[name] for name in status.ROLLUP_FIELDS if name in fields}
    fields = {name: value for name, value in fields.items() if name not in (*carried, *status.DERIVED_FIELDS)}
    if carried and fields.get("enabled") is False and before.get("enabled") is False:
        del fields["enabled"]  # The record was read and written back. That is how it read, not a wish to pause it.
    if stored.fields:
        permissions.forbid_automation(caller, stored.id)
        permissions.require_authority(caller, stored.id, stored.fields)
    elif caller.trigger is not None:
        fields = permissions.admit_follow_up(tx, caller, fields)
    elif caller.autonomy == "confirm":
        fields = {"autonomy": caller.autonomy} | fields
    if not (stored.fields | fields).get("owner"):
        fields["owner"] = _default_owner(tx, presence)

    changed = values.changes(stored.fields, fields)
    is_halted = before.get("lastStatus") == "auto_disabled"
    if not changed and not (is_halted and fields.get("enabled") is True):
        return stored
    permissions.require_authority(caller, stored.id, stored.fields | changed)
    stamp = tx.stamp(stored)
    record = trigger.edit(stored, changed | {ORIGIN: caller.origin}, carried, stamp, tx.now)
    # Armed strictly forward: what fell due while it could not fire is not missed, it never was.
    starts_afresh = "jitterS" in changed or not _could_fire(stored, before)
    if not trigger.is_once(record) and (fields.get("enabled") is True if is_halted else starts_afresh):
        record = trigger.armed(record, tx.now, stamp)
    if not stored.fields:
        first = fleet.load(tx).candidates(record.id, plain_owner(str(fields["owner"])), [])
        holder, is_claimed = first[0] if first else presence.me, presence.relay() is not None and _is_shared(record)
        record = trigger.with_owner_token(record, trigger.OwnerToken(trigger.BY_LEASE if is_claimed else holder), stamp)
    return record


def _is_shared(record: Record) -> bool:
    defined = trigger.definition(record)
    return not isinstance(defined, Invalid) and fleet.is_shared(defined.action.owner, defined.action.failover)


def _could_fire(record: Record, shown: Fields) -> bool:
    if shown.get("enabled") is not True or isinstance(defined := trigger.definition(record), Invalid):
        return False
    return status.is_switched_on(record, defined)


def _default_owner(tx: Transaction, presence: Presence) -> str:
    """Filled in by the writer, so that no two devices race to adopt a trigger."""
    active = fleet.load(tx).active
    return active if active and presence.can_fire(active) else presence.me
