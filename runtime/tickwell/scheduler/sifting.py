"""After a batch has failed: set aside what cannot be looked at, so that one odd record holds up no other."""

from collections.abc import Callable
from functools import partial

from tickwell.scheduler import inbox
from tickwell.scheduler.firing import Firing
from tickwell.scheduler.hearing import Hearing
from tickwell.scheduler.timetable import Timetable
from tickwell_spaces.logs import log_bug
from tickwell_spaces.transaction import MISREADINGS, Transaction


def set_aside(tx: Transaction, timetable: Timetable, hearing: Hearing, firing: Firing, count: int) -> bool:
    """Whether there was any. A trigger waits until its record changes or a device comes or goes."""
    entries = [heard for heard in inbox.due(tx.sql, tx.now, count) if _fails(tx, partial(hearing.look_at, heard))]
    for heard in entries:
        inbox.keep(tx.sql, heard, tx.now)
    due = tx.rehearse(lambda: timetable.take_due(tx.sql, tx.now, count))
    triggers = [each for each in due if _fails(tx, partial(firing.look_at, *each))]
    for space, trigger_id, _ in triggers:
        timetable.set(tx.sql, space, trigger_id, None)
    return bool(entries or triggers)


def _fails(tx: Transaction, look: Callable[[], None]) -> bool:
    try:
        tx.rehearse(look)
    except MISREADINGS as error:
        log_bug("reading a record, which is set aside", error)
        return True
    return False
