"""Finds the times at which a space's reminders will fire, soonest first.

Only as many records are read as a calendar can hold events. The board's index gives them in order.
"""

import heapq
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

from tickwell import limits
from tickwell.records import datasets
from tickwell.records.triggers import exceptions, status, trigger
from tickwell.records.triggers.definition import Definition
from tickwell.records.triggers.kinds import Cron, Interval, Once
from tickwell.records.triggers.reminder import REMIND
from tickwell.scheduler.timetable import zone_to_move_to
from tickwell_spaces.record import Record
from tickwell_spaces.snapshot import Snapshot

_DAY_S = 86_400

# CROSS JOIN keeps the board as the outer loop.
_REMINDERS = """CROSS JOIN records ON records.id = board.id AND records.dataset = (
                    SELECT dataset FROM datasets WHERE space = :space AND object = :object_id AND name = :name)
                WHERE board.space = :space AND lower(trim(json_extract(doc, '$.program'))) = :program"""
_SWITCHED_ON = f"""SELECT board.id FROM board INDEXED BY board_by_next {_REMINDERS}
                   AND next IS NOT NULL AND (next > :now OR kind != 'once') ORDER BY next LIMIT :count"""
_RESUMING = f"""SELECT board.id FROM board {_REMINDERS}
                AND board.state = 'off' AND json_extract(doc, '$.pausedUntil') IS NOT NULL
                ORDER BY max(json_extract(doc, '$.pausedUntil'), coalesce(json_extract(doc, '$.spec.at'), 0))
                LIMIT :count"""


class Fire(NamedTuple):
    due: float
    record: Record
    occurrence: float | None = None
    """Its time in a repeat's schedule, before any jitter. None for a once."""
    is_cut: bool = False
    """Whether the repeat's next fires are left out, because it has too many."""


class Upcoming(NamedTuple):
    fires: list[Fire]
    is_cut: bool
    """Whether fires are left out, because there are too many in all."""


def find(snapshot: Snapshot, space: str, now: float) -> Upcoming:
    """Returns each reminder's next fire, however far off, and a repeat's others within `ics_days_ahead`."""
    dataset, most = datasets.on_anchor(space, datasets.TRIGGERS), limits.ics_events_max
    given = {"space": space, "object_id": dataset.object_id, "name": dataset.name}
    wanted = given | {"program": REMIND, "now": now, "count": most + 1}
    found = [snapshot.sql.execute(statement, wanted).fetchall() for statement in (_SWITCHED_ON, _RESUMING)]
    records = (snapshot.live(dataset, trigger_id) for rows in found for (trigger_id,) in rows)
    each = [_fires(snapshot, space, record, now) for record in records if record]
    fires = list(islice(heapq.merge(*each, key=lambda fire: (fire.due, fire.record.id)), most + 1))
    return Upcoming(fires[:most], is_cut=max(len(fires), *map(len, found)) > most)


def _fires(snapshot: Snapshot, space: str, record: Record, now: float) -> Iterator[Fire]:
    """Yields a reminder's fires, having made the edits that the scheduler will make to it first."""
    if (resumes_at := exceptions.resumes_at(record)) is not None:
        record = exceptions.resumed(record, resumes_at)
    defined = trigger.definition(record)
    if not isinstance(defined, Definition) or not status.is_switched_on(record, defined) or trigger.is_spent(record):
        return
    if isinstance(defined.when, Once):
        if (due := max(defined.when.at, resumes_at or 0)) > now:
            yield Fire(due, record)
    elif isinstance(defined.when, Cron | Interval):
        if isinstance(defined.when, Cron) and (tz := zone_to_move_to(snapshot, space, record, defined.when)):
            record = exceptions.moved(record, defined.when.pattern, tz, status.cursor(record), trigger.arming(record))
        yield from _repeats(record, defined, now)


def _repeats(record: Record, defined: Definition, now: float) -> Iterator[Fire]:
    series, horizon = status.series(record, defined), now + limits.ics_days_ahead * _DAY_S
    members = (trigger.is_for_all(record) and list(trigger.member_rollups(record))) or [""]
    runs_left = max(status.runs_left(record, defined, member) for member in members)
    cursor = max(status.cursor(record, member) for member in members)
    at = series.after(max(now, cursor))
    if series.jitter_s and (latest := series.latest(now)) > cursor and series.due(latest) > now:
        at = latest
    for number in count(1):
        if at is None or number > runs_left:
            return
        following = series.after(at) if number < runs_left else None
        following = following if following is not None and following <= horizon else None
        is_cut = following is not None and number >= limits.ics_repeats_max
        yield Fire(series.due(at), record, at, is_cut)
        at = None if is_cut else following
