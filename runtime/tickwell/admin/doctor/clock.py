"""Checks whether the clock can be believed.

No time server is asked: it is compared with the release's date, the store and peers.
"""

from collections.abc import Collection
from datetime import UTC, datetime

from tickwell.admin.doctor.checks import Check, failed, ok, warning
from tickwell.times import zones
from tickwell_spaces import rows
from tickwell_spaces.errors import Refusal
from tickwell_spaces.record import STAMP_DIGITS, WRITER_DIGITS, Record, stamp_time
from tickwell_spaces.snapshot import Snapshot

_RELEASE_YEAR = 2026
_TOLERANCE_S = 5  # More than a heartbeat spends on its way, or a time service corrects in one step.
_RECENT_CHANGES = 200
_SET_IT = "turn on network time (`timedatectl set-ntp true` on Linux)"


def plausible(now: float, stamped_at: float | None) -> Check:
    reads = f"The clock reads {zones.spoken(now, UTC)}"
    if now < datetime(_RELEASE_YEAR, 1, 1, tzinfo=UTC).timestamp():
        return failed("clock.time", f"{reads}, before this tickwell was made.", f"Set it, or {_SET_IT}.")
    if stamped_at is not None and stamped_at > now + _TOLERANCE_S:
        message = f"{reads}, which is {_span(stamped_at - now)} behind a change that this device made."
        return warning("clock.time", message, f"If it is wrong, {_SET_IT}. If it was ahead then, this will pass.")
    return ok("clock.time", f"{reads}.")


def zone() -> Check:
    try:
        return ok("clock.zone", f"The time zone is {zones.canonical(zones.local_name())}.")
    except Refusal as refusal:
        return warning("clock.zone", "Phrases such as 9am need --tz here.", refusal.message)


def against(peer_name: str, offset_s: float) -> Check:
    if abs(offset_s) <= _TOLERANCE_S:
        return ok("clock.peer", f"The clock of {peer_name} agrees with this one ({offset_s:+.1f} s).")
    message = f"The clock of {peer_name} is {_span(offset_s)} {'ahead of' if offset_s > 0 else 'behind'} this one."
    return warning("clock.peer", message, f"On the device that is wrong, {_SET_IT}.")


def newest_stamp(snapshot: Snapshot) -> float | None:
    """Returns the latest time at which this device stamped a change.

    Only recent changes count, so that a clock that once ran ahead is forgiven in time.
    """
    own = "SELECT writer FROM writers WHERE last_seq IS NOT NULL"
    writers = {f"{writer:016x}"[-WRITER_DIGITS:] for (writer,) in snapshot.sql.execute(own)}
    statement = f"SELECT id, deleted, doc, state FROM records WHERE writer IN ({own}) ORDER BY seq DESC LIMIT ?"
    records = (rows.decode(*row) for row in snapshot.sql.execute(statement, (_RECENT_CHANGES,)))
    return max(filter(None, (_stamped_at(record, writers) for record in records)), default=None)


def _stamped_at(record: Record, writers: Collection[str]) -> float | None:
    """Returns when this device last stamped a record, if that shows its clock.

    A stamp just past another device's may have been pushed there by it, and says nothing of this clock.
    """
    stamps = [stamp for stamp in (record.deleted or "", *record.stamps.values()) if len(stamp) == STAMP_DIGITS]
    ours = max((stamp_time(stamp) for stamp in stamps if stamp[-WRITER_DIGITS:] in writers), default=0)
    theirs = max((stamp_time(stamp) for stamp in stamps if stamp[-WRITER_DIGITS:] not in writers), default=0)
    return ours if ours > theirs + 1 else None


def _span(seconds: float) -> str:
    return zones.distance(abs(seconds)).removeprefix("in ")
